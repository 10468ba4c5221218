#include "harness/inputs/recipe.h"

#include <algorithm>
#include <cmath>

#include "interpreter/interpreter.h"
#include "ir/random.h"
#include "kernels/blocks.h"
#include "kernels/control/waiting.h"

namespace assay {
namespace {

constexpr int kMostTrials = 100;
constexpr int kItemsInList = 3;
constexpr int64_t kAllTheWay = INT64_MAX;
// A backend holds every tensor at once when all are tapped.
constexpr size_t kMostBytes = size_t{1} << 30;
constexpr Dim kShortestAxis = 4;
constexpr double kWildValue = 1e10;

/// One run of the reference on a recipe.
class TrialRun final : public Interpreter {
 public:
  TrialRun(const Model& model, const Recipe& recipe, size_t most_bytes = SIZE_MAX,
           uint64_t seed = 0)
      : most_bytes_(most_bytes) {
    try {
      Tensors inputs = recipe(seed, seed);
      std::ranges::copy(initial_state(model), std::back_inserter(inputs));
      const Tensors outputs = run(model.graph, std::move(inputs));
      is_wild = !std::ranges::all_of(outputs, is_tame);
      progress = kAllTheWay;
    } catch (const InvalidInput& error) {
      why_not = error.what();
    } catch (const Unsupported& error) {
      why_not = error.what();
      if (met_opaque_) progress = kAllTheWay;
    }
  }

  int64_t progress = 0;  // in nodes
  std::string why_not;
  bool is_too_large = false;
  bool is_wild = false;

 private:
  static bool is_tame(const Tensor& output) {
    const auto is_small = [](const RealBlocks& blocks) {
      return std::ranges::all_of(blocks.in[0], [](double x) { return std::abs(x) < kWildValue; });
    };
    return output.is_list() || !is_float(output.dtype()) ||
           all_blocks({&output, 1}, output.dims(), is_small);
  }

  Tensors evaluate(const Graph& graph, int index, Tensors& operands) override {
    const Node& node = graph.nodes[index];
    met_opaque_ = node.op->as<Opaque>() != nullptr;
    ++depth_;
    Tensors results = Interpreter::evaluate(graph, index, operands);
    ++progress;
    if (--depth_ > 0 || node.on_constants) return results;
    for (const Tensor& result : results) bytes_ += result.byte_size();
    is_too_large = bytes_ > most_bytes_;
    if (is_too_large) unsupported("the run is too large");
    return results;
  }

  size_t most_bytes_;
  size_t bytes_ = 0;
  int depth_ = 0;
  bool met_opaque_ = false;
};

/// Makes every long open axis four times shorter. False if there is none.
bool shorten(Recipe& recipe) {
  bool changed = false;
  for (size_t axis = 0; axis < recipe.sizes.size(); ++axis) {
    Dims& sizes = recipe.sizes[axis];
    const Dim size = sizes[recipe.picks[axis]];
    if (sizes.size() == 1 || size < 4 * kShortestAxis) continue;
    recipe.picks[axis] = sizes.size();
    sizes.push_back(size / 4);
    changed = true;
  }
  return changed;
}

/// Changes one pick at a time, and keeps each change with which the reference gets further.
void search_picks(const Model& model, Recipe& recipe, const TrialRun& first) {
  const auto candidates = [&](size_t choice) {
    const size_t axes = recipe.sizes.size();
    return choice < axes ? recipe.sizes[choice].size() : recipe.inputs[choice - axes].fills.size();
  };
  int64_t best = first.progress;
  int trials = 0;
  for (bool improved = true; improved && best != kAllTheWay;) {
    improved = false;
    for (size_t choice = recipe.picks.size(); choice-- > 0;) {
      for (size_t pick = 0; pick < candidates(choice); ++pick) {
        if (pick == recipe.picks[choice] || best == kAllTheWay || ++trials > kMostTrials) continue;
        const size_t before = std::exchange(recipe.picks[choice], pick);
        const int64_t progress = TrialRun(model, recipe).progress;
        if (progress <= best) recipe.picks[choice] = before;
        improved = improved || progress > best;
        best = std::max(best, progress);
      }
    }
  }
  require(best == kAllTheWay,
          "found no inputs that it runs on; give them with --inputs, or their sizes with --shape. "
          "The first try stopped at {}",
          first.why_not);
}

/// Ten times smaller floats, if they keep the outputs in a sane range.
void calm(const Model& model, Recipe& recipe) {
  Recipe calmer = recipe;
  for (Recipe::Input& input : calmer.inputs) {
    if (input.fills[0].kind == Fill::Kind::bell) input.fills[0].high /= 10;
  }
  const TrialRun trial(model, calmer);
  if (trial.progress == kAllTheWay && !trial.is_wild) recipe = calmer;
}

}  // namespace

Tensors Recipe::operator()(uint64_t seed, uint64_t fixed_seed) const {
  const Dim length = length_axis == kNone ? 1 : sizes[length_axis][picks[length_axis]];
  Tensors tensors;
  for (const Input& input : inputs) {
    Dims dims;
    for (const int axis : input.axes) dims.push_back(sizes[axis][picks[axis]]);
    const Fill& fill = input.fills[picks[sizes.size() + tensors.size()]];
    const Form form = input.type.form;
    const bool is_sequence = form == Form::list || form == Form::optional_list;
    const uint64_t own_seed = derive_seed(input.is_fixed ? fixed_seed : seed, input.name);
    Tensors items(is_sequence ? kItemsInList : 1);
    for (size_t i = 0; i < items.size(); ++i) {
      items[i] = filled(input.type.dtype, dims, fill, length, derive_seed(own_seed, i));
    }
    Tensor value = is_sequence ? Tensor::list(input.type.dtype, items) : items[0];
    if (value.form() != form) value = Tensor::list(input.type.dtype, {value}, form);
    tensors.push_back(value);
  }
  return tensors;
}

Tensors draw_inputs(const Model& model, const Recipe& recipe, uint64_t seed) {
  Tensors safe = recipe(seed);
  if (seed == 0 || std::ranges::none_of(recipe.inputs, &Recipe::Input::is_fixed)) return safe;
  Tensors varied = recipe(seed, seed);
  const bool is_worth_it = !std::ranges::equal(safe, varied, identical) &&
                           TrialRun(model, recipe, kMostBytes, seed).why_not.empty();
  return is_worth_it ? varied : safe;
}

void try_out(const Model& model, Recipe& recipe) {
  for (Recipe::Input& input : recipe.inputs) {
    const Type& type = input.type;
    input.is_fixed = is_integer(type.dtype) && bit_width(type.dtype) > 16 &&
                     type.shape.is_known() && type.rank() <= 1 && product(type.dims()) <= kMaxRank;
  }
  for (;;) {
    Recipe shorter = recipe;
    const bool can_shorten = shorten(shorter);
    const TrialRun trial(model, recipe, can_shorten ? kMostBytes : SIZE_MAX);
    if (trial.is_too_large) {
      recipe = shorter;
      continue;
    }
    if (trial.progress != kAllTheWay) search_picks(model, recipe, trial);
    if (trial.is_wild) calm(model, recipe);
    return;
  }
}

}  // namespace assay
