#include "harness/pairing/inner.h"

#include <algorithm>

#include "harness/pairing/ends.h"
#include "harness/streaming_run.h"
#include "kernels/blocks.h"

namespace assay::pairing {
namespace {

// Each tensor is compared with this many on either side of its magnitude.
constexpr int64_t kNeighbours = 32;
// Each trial runs the model.
constexpr int kMostTrials = 16;
constexpr size_t kTrialsPerTensor = 3;
// A layer norm written out takes nine nodes.
constexpr int kFurthestFromPair = 10;
// How much a difference may shrink on its way to the next pair, and still be its cause.
constexpr double kMostDamping = 1000;

struct Link {
  double distance;
  int ours;
  int theirs;
  const Sample* sample;
};

/// The tensors from which one of `ends` follows with no pair in between, the nearest to a pair
/// first.
std::vector<int> frontier(const Side& side, const std::vector<bool>& is_paired,
                          const std::vector<int>& ends) {
  const Model& model = side.model;
  std::vector<bool> leads(model.tensors.size());
  for (const int end : ends) leads[end] = true;
  for (auto node = model.nodes.rbegin(); node != model.nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, [&](int x) { return leads[x]; })) continue;
    for (const int operand : node->inputs) leads[operand] = leads[operand] || !is_paired[operand];
  }
  std::vector<int> depth(model.tensors.size());
  std::vector<int> found;
  for (const SourceNode& node : model.nodes) {
    int above = 0;
    for (const int operand : node.inputs) above = std::max(above, depth[operand]);
    for (const int result : node.outputs) {
      if (is_paired[result]) continue;
      const bool counts = side.run.sketches[result].is_distinct;
      depth[result] = above + (counts ? 1 : 0);
      if (counts && leads[result] && depth[result] <= kFurthestFromPair) found.push_back(result);
    }
  }
  std::ranges::stable_sort(found, {}, [&](int tensor) { return depth[tensor]; });
  return found;
}

class InnerPairer {
 public:
  InnerPairer(const Side& ours, const Side& theirs, Twins& twins)
      : ours_(ours),
        theirs_(theirs),
        model_(ours.model),
        other_(theirs.model),
        twins_(twins),
        is_settled_(twins.size()),
        is_taken_(other_.tensors.size()) {
    for (size_t i = 0; i < twins.size(); ++i) {
      is_settled_[i] = twins[i].tensor != kNone;
      if (is_settled_[i]) is_taken_[twins[i].tensor] = true;
    }
    // One that has no twin among their ends is missing.
    for (const int end : model_.inputs) is_settled_[end] = true;
    for (const int end : model_.outputs) is_settled_[end] = true;
    for (int tensor = 0; tensor < std::ssize(other_.tensors); ++tensor) {
      const Sketch& sketch = theirs.run.sketches[tensor];
      if (!sketch.is_distinct) continue;
      for (const Sample& sample : sketch.samples) {
        index_[sample.dims].push_back({sketch.magnitude, tensor, &sample});
      }
    }
    for (auto& [dims, list] : index_) std::ranges::stable_sort(list, {}, &Entry::magnitude);
  }

  void run(bool is_conversion) {
    const std::vector<Link> links = links_of(ours_.run);
    const bool trusts_names = !is_conversion && !names_mislead(links);
    join_namesakes(trusts_names);
    join_near(links, ours_.run);
    const std::vector<int> differing = differing_outputs(ours_.run);
    if (differing.empty()) return;
    for (std::vector<int> left = differing; !left.empty() && trials_ < kMostTrials;) {
      const std::optional<SketchedRun> resumed = resume_past_fault(left);
      if (!resumed) break;
      const std::vector<int> still = differing_outputs(*resumed);
      std::erase_if(left, [&](int output) { return std::ranges::count(still, output) == 0; });
    }
    join_related(links, differing);
  }

 private:
  struct Entry {
    double magnitude;
    int tensor;
    const Sample* sample;
  };

  bool is_free(const Link& link) const {
    return !is_settled_[link.ours] && !is_taken_[link.theirs];
  }

  bool is_near(const Link& link, const SketchedRun& run) const {
    return link.distance <
           near_for(run.sketches[link.ours].dtype, theirs_.run.sketches[link.theirs].dtype);
  }

  bool are_namesakes(const Link& link) const {
    return model_.tensors[link.ours].name == other_.tensors[link.theirs].name;
  }

  bool are_held_alike(int ours, int theirs) const {
    const DType dtype = ours_.run.sketches[ours].dtype;
    const DType their_dtype = theirs_.run.sketches[theirs].dtype;
    return (dtype == their_dtype || (dtype == DType::f32 && is_half(their_dtype))) &&
           model_.tensors[ours].quantization == other_.tensors[theirs].quantization;
  }

  void join(int ours, Twin twin) {
    is_settled_[ours] = is_taken_[twin.tensor] = true;
    twins_[ours] = std::move(twin);
  }

  void join(const Link& link) {
    const Basis basis = are_namesakes(link) ? Basis::name : Basis::values;
    join(link.ours, {link.theirs, basis, link.sample->view});
  }

  /// The closest first.
  std::vector<Link> links_of(const SketchedRun& run) const {
    std::vector<Link> links;
    for (int tensor = 0; tensor < std::ssize(run.sketches); ++tensor) {
      const Sketch& sketch = run.sketches[tensor];
      if (!sketch.is_distinct || !index_.contains(sketch.dims)) continue;
      const std::vector<Entry>& list = index_.at(sketch.dims);
      const int64_t middle =
          std::ranges::lower_bound(list, sketch.magnitude, {}, &Entry::magnitude) - list.begin();
      const int64_t end = std::min(middle + kNeighbours, std::ssize(list));
      for (int64_t i = std::max<int64_t>(middle - kNeighbours, 0); i < end; ++i) {
        const Entry& entry = list[i];
        if (!are_held_alike(tensor, entry.tensor)) continue;
        const double apart = distance(sketch, theirs_.run.sketches[entry.tensor], *entry.sample);
        if (apart < kRelated) links.push_back({apart, tensor, entry.tensor, entry.sample});
      }
    }
    std::ranges::stable_sort(links, {}, [&](const Link& link) {
      return std::pair(link.distance, !are_namesakes(link));
    });
    return links;
  }

  /// Whether the other file often gives the name of one of our tensors to another.
  bool names_mislead(const std::vector<Link>& links) const {
    std::set<int> kept;
    std::set<int> moved;
    for (const Link& link : links) {
      if (!is_near(link, ours_.run)) continue;
      if (are_namesakes(link)) kept.insert(link.theirs);
      if (model_.find_tensor(other_.tensors[link.theirs].name) != kNone) moved.insert(link.theirs);
    }
    const size_t reused = moved.size() - kept.size();
    return reused >= 2 && reused * 4 > kept.size();
  }

  /// Our tensor against its twin or namesake, in each view that gives it our sizes.
  std::vector<Link> links_between(int ours, int theirs) const {
    const Sketch& sketch = ours_.run.sketches[ours];
    std::vector<Link> links;
    for (const Sample& sample : theirs_.run.sketches[theirs].samples) {
      if (sketch.samples.empty() || sample.dims != sketch.dims) continue;
      links.push_back(
          {distance(sketch, theirs_.run.sketches[theirs], sample), ours, theirs, &sample});
    }
    std::ranges::stable_sort(links, {}, &Link::distance);
    return links;
  }

  /// Names that are not trusted still pair the tensors that have no values to go by.
  void join_namesakes(bool trusts_names) {
    const auto is_moved = [&](int input) { return !twins_[input].view.is_plain(); };
    const bool has_other_layout = std::ranges::any_of(model_.inputs, is_moved);
    for (int tensor = 0; tensor < std::ssize(twins_); ++tensor) {
      const int theirs = namesake(other_, model_.tensors[tensor].name);
      if (theirs == kNone || is_settled_[tensor] || is_taken_[theirs]) continue;
      const std::vector<Link> links = links_between(tensor, theirs);
      const Sketch& sketch = ours_.run.sketches[tensor];
      if (trusts_names) {
        // An operator that only moves elements is wrong if it moves them elsewhere.
        const bool is_laid_out_otherwise =
            !links.empty() &&
            (has_other_layout || (sketch.is_distinct && is_near(links[0], ours_.run)));
        join(tensor, {theirs, Basis::name, is_laid_out_otherwise ? links[0].sample->view : View()});
        continue;
      }
      const bool has_values =
          sketch.dtype != DType::unknown && theirs_.run.sketches[theirs].dtype != DType::unknown;
      if (!has_values && !has_other_layout && !model_.tensors[tensor].is_constant &&
          may_equal(model_.type_of(tensor).without_value(), other_.type_of(theirs))) {
        join(tensor, {theirs, Basis::name});
      }
    }
  }

  void join_near(const std::vector<Link>& links, const SketchedRun& run) {
    for (const Link& link : links) {
      if (is_free(link) && is_near(link, run)) join(link);
    }
  }

  Difference difference_at(int output, const SketchedRun& run) const {
    const Twin& twin = twins_[output];
    if (!run.outputs.contains(output) || !theirs_.run.outputs.contains(twin.tensor)) return {};
    return difference(run.outputs.at(output),
                      twin.view.to_ours(theirs_.run.outputs.at(twin.tensor)));
  }

  std::vector<int> differing_outputs(const SketchedRun& run) const {
    std::vector<int> outputs = model_.outputs;
    std::erase_if(outputs, [&](int output) {
      return !ours_.run.outputs.contains(output) ||
             !theirs_.run.outputs.contains(twins_[output].tensor) ||
             !difference_at(output, run).is_beyond_rounding;
    });
    return outputs;
  }

  Tensor their_value(int tensor) const {
    Tensor found;
    StreamingRun(other_, {tensor}).run_into(0, theirs_.inputs, [&](int, const Tensor& value) {
      found = value;
    });
    return found;
  }

  /// Pairs a tensor at which the models part, and those that agree from there on. Gives that run.
  std::optional<SketchedRun> resume_past_fault(const std::vector<int>& outputs) {
    std::vector<int> their_outputs;
    for (const int output : outputs) their_outputs.push_back(twins_[output].tensor);
    const std::vector<int> candidates = frontier(ours_, is_settled_, outputs);
    for (const int theirs : frontier(theirs_, is_taken_, their_outputs)) {
      if (!tried_.insert(theirs).second) continue;
      std::vector<Link> guesses;
      for (const int ours : candidates) {
        const std::vector<Link> links = links_between(ours, theirs);
        if (links.empty() || !are_held_alike(ours, theirs)) continue;
        guesses.push_back(links[0]);
        // Among unrelated values the closest view is chance, and the usual layout is a better bet.
        if (links[0].distance < kRelated) continue;
        guesses.back().sample = std::ranges::min(links, {}, &Link::sample).sample;
        guesses.back().distance = kRelated;
      }
      std::ranges::stable_sort(guesses, {}, &Link::distance);
      guesses.resize(std::min(guesses.size(), kTrialsPerTensor));
      const Tensor value = guesses.empty() ? Tensor() : their_value(theirs);
      for (const Link& guess : guesses) {
        if (++trials_ > kMostTrials) return std::nullopt;
        if (auto run = run_if_confirmed(guess, value, outputs)) return run;
      }
    }
    return std::nullopt;
  }

  std::optional<SketchedRun> run_if_confirmed(const Link& guess, const Tensor& value,
                                              const std::vector<int>& outputs) {
    const Tensor given =
        converted(guess.sample->view.to_ours(value), ours_.run.sketches[guess.ours].dtype);
    SketchedRun run = sketch_run_with(model_, ours_.inputs, guess.ours, given);
    std::vector<Link> links = links_of(run);
    std::erase_if(links, [&](const Link& link) {
      return link.ours == guess.ours || link.theirs == guess.theirs;
    });
    const auto is_new = [&](const Link& link) { return is_free(link) && is_near(link, run); };
    const auto is_mended = [&](int output) {
      return !difference_at(output, run).is_beyond_rounding;
    };
    if (std::ranges::none_of(links, is_new) && std::ranges::none_of(outputs, is_mended))
      return std::nullopt;
    join(guess);
    join_near(links, run);
    return run;
  }

  /// Pairs what is merely alike, if each is the other's closest and the difference shows further
  /// on. Otherwise it is more likely a step that the converter has rewritten.
  void join_related(const std::vector<Link>& links, const std::vector<int>& differing) {
    std::vector<double> shown(twins_.size());
    for (const int output : differing) {
      shown[output] = std::max(difference_at(output, ours_.run).distance, kNear);
    }
    for (auto node = model_.nodes.rbegin(); node != model_.nodes.rend(); ++node) {
      double most = 0;
      for (const int result : node->outputs) {
        const int theirs = twins_[result].tensor;
        const bool is_inner = theirs != kNone && !ours_.run.outputs.contains(result);
        const std::vector<Link> own =
            is_inner ? links_between(result, theirs) : std::vector<Link>();
        most =
            std::max(most, own.empty() ? shown[result] : std::min(shown[result], own[0].distance));
      }
      for (const int operand : node->inputs) shown[operand] = std::max(shown[operand], most);
    }
    std::set<int> ours_seen;
    std::set<int> theirs_seen;
    for (const Link& link : links) {
      const bool is_our_best = ours_seen.insert(link.ours).second;
      const bool is_their_best = theirs_seen.insert(link.theirs).second;
      if (is_our_best && is_their_best && is_free(link) &&
          link.distance < kMostDamping * shown[link.ours]) {
        join(link);
      }
    }
  }

  const Side& ours_;
  const Side& theirs_;
  const Model& model_;
  const Model& other_;
  Twins& twins_;
  std::vector<bool> is_settled_;              // by our tensor
  std::vector<bool> is_taken_;                // by theirs
  std::map<Dims, std::vector<Entry>> index_;  // their samples, by our sizes and then magnitude
  std::set<int> tried_;
  int trials_ = 0;
};

}  // namespace

void pair_inner(const Side& ours, const Side& theirs, bool is_conversion, Twins& twins) {
  InnerPairer(ours, theirs, twins).run(is_conversion);
}

}  // namespace assay::pairing
