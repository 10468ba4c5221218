#include "compare/region_judge.h"

#include <algorithm>
#include <cmath>

#include "compare/last_convolutions.h"
#include "compare/steps.h"
#include "interpreter/shadow.h"

namespace assay {
namespace {

struct Round {
  int shadows;
  int probe_pairs;
  bool careful;
};

// Three shadows call up to 9% of honest scalar results wrong, and 32 call none of 240,000. The
// first rounds leave out the noise that is dear to find, so careful rounds start afresh.
constexpr Round kRounds[] = {{1, 0, false}, {1, 0, false}, {1, 0, false}, {3, 1, true},
                             {5, 0, true},  {8, 1, true},  {16, 2, true}};
constexpr size_t kFirstLookRounds = 3;

// A probe and its mirror image reach both sides of any kink or step within this many sigmas.
constexpr double kProbeAmplitude = 6;

// Five careful samples understate a spread eight times over in about one element of 4,000, so this
// many elements that far out cannot be chance. A step can still surprise: one flip moves them all.
constexpr int64_t kFarOutBeyondChance = 16;

constexpr double kCoarseResolution = 1e-3;

std::string name_of(const ShadowOptions& shadow) {
  std::string name = fmt::format("shadow {} {} {} {} {} {} ", shadow.precision.name(),
                                 shadow.precision.narrows_float64, shadow.seed, shadow.amplitude,
                                 shadow.careful, shadow.keeps_rounding);
  if (shadow.direct == nullptr) return name;
  for (const bool is_direct : *shadow.direct) name += is_direct ? '1' : '0';
  return name;
}

}  // namespace

bool all_agree(const std::vector<Score>& scores) {
  return std::all_of(scores.begin(), scores.end(), [](const Score& one) { return one.agrees(); });
}

bool is_coarse(const std::vector<Score>& scores) {
  return std::ranges::any_of(scores, [](const Score& one) {
    return one.resolution > kCoarseResolution || one.left_out > 0;
  });
}

RegionJudge::RegionJudge(const Graph& graph, Region region, Tensors inputs,
                         const Criteria& criteria, const std::vector<bool>* direct,
                         CarriedState state, RunMemory memory)
    : graph_(graph),
      region_(std::move(region)),
      inputs_(std::move(inputs)),
      criteria_(criteria),
      direct_(direct),
      state_(std::move(state)),
      memory_(std::move(memory)) {
  truth_ = recall("truth", [&] {
    Tensors results = run_.run(graph_, region_, inputs_);
    has_run_ = true;
    results.push_back(run_.sightings());
    return results;
  });
  run_.set_sightings(truth_.back());
  truth_.pop_back();
}

Tensors RegionJudge::recall(const std::string& name,
                            const std::function<Tensors()>& compute) const {
  return memory_ ? memory_(name, compute) : compute();
}

Tensors RegionJudge::run_shadow(const ShadowOptions& options) {
  Shadow shadow(options, &walked_);
  Tensors inputs = inputs_;
  state_.disturb(options, region_, inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool is_tap = graph_.values[region_.inputs[i]].producer != kNone;
    if (is_tap) inputs[i] = shadow.unrounded(inputs[i], i);
  }
  try {
    return shadow.run(graph_, region_, std::move(inputs));
  } catch (const Error&) {
    // Noise changed a size or an index into something that cannot run: this shadow says nothing.
    return {};
  }
}

void RegionJudge::add_shadow(uint64_t seed, double amplitude, bool careful) {
  const ShadowOptions options{criteria_.precision,           seed, amplitude, careful, direct_,
                              criteria_.is_rounding_demanded};
  const Tensors results =
      recall(memory_ ? name_of(options) : "", [&] { return run_shadow(options); });
  for (size_t i = 0; i < results.size(); ++i) spreads_[i].add(results[i], std::abs(amplitude) > 1);
}

void RegionJudge::use_precision(const Precision& precision) {
  criteria_.precision = precision;
  spreads_.clear();
  walked_.clear();
  rounds_ = seeds_ = 0;
}

bool RegionJudge::sharpen() {
  if (rounds_ == std::size(kRounds) || criteria_.tolerance) return false;
  if (rounds_ == 0 || rounds_ == kFirstLookRounds) {
    spreads_ = std::vector<Spread>(truth_.begin(), truth_.end());
  }
  const Round& round = kRounds[rounds_++];
  for (int i = 0; i < round.shadows; ++i) add_shadow(++seeds_, 1, round.careful);
  for (int i = 0; i < round.probe_pairs; ++i) {
    add_shadow(++seeds_, kProbeAmplitude, round.careful);
    add_shadow(seeds_, -kProbeAmplitude, round.careful);
  }
  return true;
}

void RegionJudge::sharpen_fully() {
  rounds_ = std::max(rounds_, kFirstLookRounds);
  const bool has_noise = run_.saw_arithmetic() || run_.saw_step() || state_.reaches(region_) ||
                         criteria_.precision != Precision();
  for (bool more = sharpen(); more && has_noise;) more = sharpen();
  walked_.clear();
}

Envelope RegionJudge::envelope(size_t result) const {
  Envelope envelope = spreads_[result].envelope(run_.saw_inner_step());
  envelope.is_rounded = run_.saw_arithmetic();
  return envelope;
}

// Careful shadows put a fast convolution's envelope at its legal root mean square. By Chebyshev's
// inequality, one element in 64 may then lie beyond 8 envelopes, as far as its legal worst.
bool RegionJudge::is_tail_of_fast_convolution(const Score& score) const {
  if (rounds_ <= kFirstLookRounds || score.wrong.empty() || score.worst > kFastWorst / kFastRms ||
      kScoreLimit * kScoreLimit * std::ssize(score.wrong) > score.checked) {
    return false;
  }
  return std::ranges::any_of(last_convolutions(graph_, region_),
                             [&](int node) { return direct_ == nullptr || !(*direct_)[node]; });
}

std::vector<Score> RegionJudge::scores(const Tensors& centres, const Tensors& got) const {
  std::vector<Score> result;
  for (size_t i = 0; i < got.size(); ++i) {
    const bool has_spread = !spreads_.empty() && describe_mismatch(truth_[i], centres[i]).empty();
    const Envelope around =
        has_spread ? envelope(i) : Envelope{.is_rounded = run_.saw_arithmetic()};
    result.push_back(score(centres[i], got[i], around, criteria_));
    if (has_spread && is_tail_of_fast_convolution(result.back())) {
      result.back().wrong.clear();
      result.back().worst *= kScoreLimit * kFastRms / kFastWorst;
    }
  }
  return result;
}

bool RegionJudge::is_settled(const std::vector<Score>& scores) const {
  // The probes have shown both sides of a step on constants, such as the quantizing of weights.
  const bool has_careful_shadows = rounds_ > kFirstLookRounds && !run_.saw_step_on_data();
  return std::all_of(scores.begin(), scores.end(), [&](const Score& one) {
    return one.wrong.empty() || (has_careful_shadows && one.far_out >= kFarOutBeyondChance &&
                                 one.far_out * 64 >= std::ssize(one.wrong));
  });
}

std::vector<Score> RegionJudge::judge_by_shadows(const Tensors& got, Effort effort) {
  if (rounds_ == 0) sharpen();
  for (;;) {
    std::vector<Score> result = scores(truth_, got);
    // Further plain shadows help only where the first was unlucky, which is in few elements, and
    // seldom reach the other side of a step.
    const auto is_close = [](const Score& one) {
      return one.wrong.size() <= 8 || one.far_out * 2 < std::ssize(one.wrong);
    };
    if (rounds_ < kFirstLookRounds &&
        (run_.saw_inner_step() || !std::all_of(result.begin(), result.end(), is_close))) {
      rounds_ = kFirstLookRounds;
    }
    const size_t careful_rounds = effort == Effort::first_look ? 0 : 1;
    const bool is_spent = effort != Effort::full && rounds_ >= kFirstLookRounds + careful_rounds;
    if (!is_settled(result) && !is_spent && sharpen()) continue;
    walked_.clear();
    return result;
  }
}

unsigned RegionJudge::matching_roundings(const Tensors& got) const {
  unsigned matches = 0;
  for (const Rounding rounding : kRoundings) {
    const Tensors results = recall(fmt::format("rounding {}", static_cast<int>(rounding)), [&] {
      return WithRounding(rounding).run(graph_, region_, inputs_);
    });
    if (std::ranges::equal(results, got, identical)) matches |= 1U << static_cast<int>(rounding);
  }
  return matches;
}

// Where the rounding lies inside, as in a recurrent cell, no one real value stands behind a result.
unsigned RegionJudge::matching_inner_roundings(const Tensors& got) const {
  const auto is_rounded = [&](const Tensor& truth) { return run_.rounded(truth); };
  if (!run_.saw_rounding() || criteria_.tolerance || std::ranges::any_of(truth_, is_rounded) ||
      (criteria_.is_rounding_demanded && !std::ranges::equal(truth_, got, identical))) {
    return 0;
  }
  return matching_roundings(got);
}

RegionJudge::Verdict RegionJudge::judge(const Tensors& got) {
  if (!std::exchange(has_run_, true)) {
    run_ = {};
    truth_ = run_.run(graph_, region_, inputs_);
  }
  Verdict verdict;
  if (const unsigned matches = matching_inner_roundings(got)) {
    for (const Tensor& one : got)
      verdict.scores.push_back({.checked = one.size(), .roundings = matches});
    return verdict;
  }
  bool needs_shadows = false;
  for (size_t i = 0; i < got.size(); ++i) {
    if (!run_.rounded(truth_[i]) && identical(truth_[i], got[i])) {
      // Unless all of it is NaN, which the first element nearly always settles.
      const bool is_number = truth_[i].size() > 0 && !std::isnan(truth_[i].at(0));
      verdict.scores.push_back(is_number ? Score{.checked = truth_[i].size()}
                                         : score(truth_[i], got[i], {}, criteria_));
      continue;
    }
    LastOperator::Verdict own = run_.judge(truth_[i], got[i], criteria_);
    verdict.is_fast = verdict.is_fast || own.is_fast;
    verdict.direct = std::max(verdict.direct, own.direct);
    verdict.has_gain = verdict.has_gain || own.has_gain;
    const bool is_complete = (run_.is_complete_for(truth_[i], criteria_.precision) ||
                              (own.has_gain && run_.rounds_only_last())) &&
                             !state_.reaches(region_);
    needs_shadows = needs_shadows || (!own.score.wrong.empty() && !is_complete);
    verdict.scores.push_back(std::move(own.score));
  }
  if (!needs_shadows) return verdict;
  Tensors doubtful = got;
  for (size_t i = 0; i < got.size(); ++i) {
    if (verdict.scores[i].agrees()) doubtful[i] = truth_[i];
  }
  std::vector<Score> by_shadows = judge_by_shadows(doubtful, Effort::full);
  for (size_t i = 0; i < got.size(); ++i) {
    if (verdict.scores[i].agrees()) continue;
    verdict.scores[i] = std::move(by_shadows[i]);
    if (run_.saw_rounding()) verdict.scores[i].roundings = 0;
  }
  return verdict;
}

}  // namespace assay
