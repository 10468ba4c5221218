#include "harness/golden/bounds_check.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "compare/bounds.h"
#include "harness/explain/numbers.h"
#include "harness/json.h"
#include "harness/recorded/recording.h"

namespace assay {
namespace {

/// One recorded tensor, in one step of one case.
struct BoundedResult {
  const GoldenVector* vector = nullptr;
  const GoldenOutput* expected = nullptr;
  Tensor got;
  Score score;
  Verdict verdict = Verdict::agrees;

  double points() const { return score.mismatch.empty() ? score.worst : HUGE_VAL; }

  std::string line() const {
    using diagnosis::element_text;
    const Tensor& truth = expected->value;
    std::string text = fmt::format("  {}  {}  ", printable(expected->name), truth);
    if (!score.mismatch.empty()) {
      return text + fmt::format("{} in case {}, step {}\n", score.mismatch, vector->case_index,
                                vector->step);
    }
    if (score.wrong.empty()) {
      text += fmt::format("within its bounds   max error {:.2g}", score.max_abs_error);
      return text + (verdict == Verdict::agrees ? "\n" : ", but the bounds show little\n");
    }
    const bool is_worst = std::ranges::binary_search(score.wrong, score.worst_at);
    const int64_t at = is_worst ? score.worst_at : score.wrong[0];
    return text + fmt::format(
                      "{} of {} out of bounds in case {}, step {}\n    {}: got {}, true {}, bounds "
                      "{} to {}\n",
                      with_commas(std::ssize(score.wrong)),
                      count_of(flattened(truth).size(), "element"), vector->case_index,
                      vector->step, diagnosis::index_text(truth, at), element_text(got, at),
                      element_text(truth, at), element_text(expected->low, at),
                      element_text(expected->high, at));
  }
};

RecordingPlan plan_of(const Golden& golden) {
  RecordingPlan plan;
  for (const GoldenInput& input : golden.vectors[0].inputs) plan.inputs.push_back(input.name);
  for (const GoldenOutput& output : golden.vectors[0].outputs) plan.outputs.push_back(output.name);
  for (const GoldenVector& vector : golden.vectors) {
    plan.steps.resize(vector.case_index + 1);
    plan.steps.back() = vector.step + 1;
    for (const GoldenInput& input : vector.inputs) plan.names[input.name] = input.name;
    for (const GoldenOutput& output : vector.outputs) plan.names[output.name] = output.name;
  }
  return plan;
}

class BoundsCheck {
 public:
  BoundsCheck(const CheckOptions& options, const Golden& golden)
      : options_(options), golden_(golden), recording_(options.results, plan_of(golden)) {
    for (const GoldenVector& vector : golden.vectors) {
      vector.layer ? judge_layer(vector) : judge_model(vector);
    }
    require(!options.layers || !checked_layers_.empty(),
            "{}: it has no tensor with the name of a layer's result", options.results);
  }

  BoundsVerdict finish() const {
    return {{static_cast<int>(verdict()), text(), json()}, wrong_.size()};
  }

 private:
  BoundedResult judged(const GoldenVector& vector, const GoldenOutput& output) const {
    BoundedResult result{&vector, &output};
    result.got = recording_.result(vector.case_index, vector.step, output.name,
                                   [&](bool) { return Type::of(output.value).without_value(); });
    result.score = score_by_bounds({output.value, output.low, output.high}, result.got);
    const Score& score = result.score;
    const bool is_empty = flattened(output.value).size() == 0;
    const bool is_sharp = output.drifts ? identical(result.got, output.value)
                                        : is_empty || (score.checked > 0 && score.resolution < 1);
    if (!is_sharp) result.verdict = Verdict::inconclusive;
    if (!score.agrees()) result.verdict = Verdict::wrong;
    return result;
  }

  void judge_model(const GoldenVector& vector) {
    exact_.clear();
    for (const GoldenInput& input : vector.inputs) {
      if (vector.step == 0) recording_.require_input(vector.case_index, 0, input.name, input.value);
      if (vector.step == 0 || golden_.about.carry.empty()) exact_.insert(input.name);
    }
    if (options_.layers) return;
    // A case that agrees outweighs one that shows nothing. But quantized values that are exact in
    // only some cases are so by chance.
    const auto badness = [](const BoundedResult& one) {
      const int unknown = one.expected->drifts ? 1 : -1;
      const int rank = one.verdict == Verdict::wrong    ? 2
                       : one.verdict == Verdict::agrees ? 0
                                                        : unknown;
      return std::pair(rank, one.points());
    };
    outputs_.resize(std::max(outputs_.size(), vector.outputs.size()));
    for (size_t i = 0; i < vector.outputs.size(); ++i) {
      BoundedResult result = judged(vector, vector.outputs[i]);
      if (outputs_[i].vector == nullptr || badness(result) > badness(outputs_[i])) {
        outputs_[i] = std::move(result);
      }
    }
  }

  /// A layer's bounds hold only on its stored inputs, which a run of the whole model has until it
  /// first rounds otherwise.
  void judge_layer(const GoldenVector& vector) {
    const bool has_its_inputs = std::ranges::all_of(vector.inputs, [&](const GoldenInput& input) {
      return input.is_constant || exact_.contains(input.name);
    });
    if (!options_.layers && !has_its_inputs) return;
    const std::string& key = vector.outputs.empty() ? vector.layer->name : vector.outputs[0].name;
    for (const GoldenOutput& output : vector.outputs) {
      if (!recording_.has(output.name)) continue;
      BoundedResult result = judged(vector, output);
      if (!result.got && !options_.layers) continue;
      if (identical(result.got, output.value)) exact_.insert(output.name);
      checked_layers_.insert(key);
      has_sharp_layer_ = has_sharp_layer_ || result.verdict == Verdict::agrees;
      if (result.verdict == Verdict::wrong && blamed_.insert(key).second) {
        wrong_.push_back(std::move(result));
      }
    }
  }

  Verdict verdict() const {
    const auto any_output = [&](Verdict verdict) {
      return std::ranges::count(outputs_, verdict, &BoundedResult::verdict) > 0;
    };
    if (!wrong_.empty() || any_output(Verdict::wrong)) return Verdict::wrong;
    const bool agrees =
        options_.layers ? has_sharp_layer_ : any_output(Verdict::agrees) && !drifts();
    return agrees ? Verdict::agrees : Verdict::inconclusive;
  }

  bool drifts() const {
    return std::ranges::any_of(outputs_, [](const BoundedResult& one) {
      return one.expected->drifts && one.verdict == Verdict::inconclusive;
    });
  }

  std::vector<std::string> notes() const {
    std::vector<std::string> notes{
        options_.layers ? "judged by the stored bounds of each layer, on its stored inputs"
        : golden_.about.files.empty()
            ? "judged by the stored bounds, as the golden file has no model; --model gives the "
              "full verdict"
            : "judged by the stored bounds"};
    if (drifts()) {
      notes.emplace_back(
          "honest roundings drift this far apart: check each layer on its stored inputs, or inner "
          "tensors with the model");
    }
    std::ranges::copy(recording_.notes(), std::back_inserter(notes));
    return notes;
  }

  static std::string layer_text(const BoundedResult& result) {
    const GoldenLayer& layer = result.vector->layer.value();
    return printable(to_string(SourceNode{layer.index, layer.name, layer.op}));
  }

  std::string text() const {
    constexpr size_t kMostListed = 12;
    std::string text = fmt::format(
        "{}  {}\n\n", headline(verdict()),
        printable(fmt::format("{} against {} ({}, {}), {}", options_.results, options_.golden,
                              golden_.about.model, golden_.about.precision,
                              count_of(golden_.vectors.back().case_index + 1, "case"))));
    std::vector<BoundedResult> listed = outputs_;
    std::stable_partition(listed.begin(), listed.end(),
                          [](auto& one) { return one.verdict == Verdict::wrong; });
    for (size_t i = 0; i < std::min(listed.size(), kMostListed); ++i) text += listed[i].line();
    if (!listed.empty()) text += "\n";
    for (size_t i = 0; i < std::min(wrong_.size(), kMostListed); ++i) {
      text += i == 0 ? fmt::format("  first wrong node: {}\n  {}", bold(layer_text(wrong_[i])),
                                   wrong_[i].line())
                     : fmt::format("  also wrong: {}\n", layer_text(wrong_[i]));
    }
    if (!checked_layers_.empty()) {
      text += fmt::format("  {} checked\n", count_of(std::ssize(checked_layers_), "layer"));
    }
    for (const std::string& note : notes()) text += fmt::format("  note: {}\n", printable(note));
    return text;
  }

  std::string json() const {
    const auto with_score = [](Json entry, const BoundedResult& result) {
      entry["case"] = result.vector->case_index;
      entry["step"] = result.vector->step;
      entry["score"] = number_json(result.points());
      entry["max_abs_error"] = result.score.max_abs_error;
      entry["wrong_elements"] = result.score.wrong.size();
      if (!result.score.mismatch.empty()) entry["mismatch"] = result.score.mismatch;
      return entry;
    };
    Json outputs = Json::array();
    double resolution = 0;
    for (const BoundedResult& result : outputs_) {
      Json entry = tensor_json(result.expected->name, Type::of(result.expected->value));
      entry["verdict"] = to_string(result.verdict);
      entry["left_out"] = result.score.left_out;
      outputs.push_back(with_score(entry, result));
      resolution = std::max(resolution, result.score.resolution);
    }
    Json wrong = Json::array();
    for (const BoundedResult& result : wrong_) {
      const GoldenLayer& layer = result.vector->layer.value();
      const Json entry{{"index", layer.index},
                       {"node", layer.name.empty() ? fmt::format("#{}", layer.index) : layer.name},
                       {"op", layer.op},
                       {"tensors", Json::array({result.expected->name})}};
      wrong.push_back(with_score(entry, result));
    }
    return dump({{"verdict", to_string(verdict())},
                 {"model", golden_.about.model},
                 {"cases", golden_.vectors.back().case_index + 1},
                 {"outputs", outputs},
                 {"first_wrong", wrong.empty() ? Json() : wrong[0]},
                 {"wrong", wrong},
                 {"passes", Json::array()},
                 {"nodes_checked", checked_layers_.size()},
                 {"resolution", number_json(resolution)},
                 {"notes", notes()},
                 {"judged_by", "bounds"}});
  }

  const CheckOptions& options_;
  const Golden& golden_;
  Recording recording_;
  std::vector<BoundedResult> outputs_;  // the worst of each
  std::vector<BoundedResult> wrong_;    // each layer once
  std::set<std::string> exact_;         // the tensors of this step that equal the stored ones
  // Layers, by their first result.
  std::set<std::string> checked_layers_;
  std::set<std::string> blamed_;
  bool has_sharp_layer_ = false;
};

}  // namespace

BoundsVerdict check_by_bounds(const CheckOptions& options, const Golden& golden) {
  return BoundsCheck(options, golden).finish();
}

}  // namespace assay
