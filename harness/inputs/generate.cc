#include "harness/inputs/generate.h"

#include <algorithm>
#include <cctype>
#include <map>

#include "harness/inputs/given_shapes.h"
#include "harness/inputs/recipe.h"

namespace assay {
namespace {

/// Sizes to try for an open axis, the likeliest first.
Dims sizes_for(const Type& type, int axis, std::string name, const InputUses& uses) {
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  const auto mentions = [&](std::string_view word) { return name.find(word) != std::string::npos; };
  const int rank = type.rank();
  Dims sizes;
  if (mentions("batch") || (axis == 0 && rank > 1 && !mentions("seq") && !mentions("time"))) {
    sizes = {1};
  } else if (mentions("channel")) {
    sizes = {3};
  } else if (mentions("past")) {
    sizes = {0};
  } else if (rank == 4 && !mentions("seq")) {
    sizes = {axis == 1 && type.dim(3) != 3 && type.dim(3) != 1 ? 3 : 224};
  } else if (rank <= 2 && is_float(type.dtype) && (mentions("sample") || mentions("audio"))) {
    sizes = {16000};
  } else {
    sizes = {rank >= 5 ? 16 : 64};
  }
  sizes.insert(sizes.end(), uses.nearby_sizes.begin(), uses.nearby_sizes.end());
  for (const Dim size : {256, 512, 32, 8, 1, 3, 2, 16000, 576, 4}) {
    if (std::ranges::count(sizes, size) == 0 && (size <= 1024 || rank <= 3)) sizes.push_back(size);
  }
  return sizes;
}

Recipe first_recipe(const Model& model, const GivenShapes& given) {
  const std::vector<InputUses> uses = find_input_uses(model);
  Recipe recipe;
  std::map<std::string, int> axis_named;
  for (size_t i = 0; i < model.inputs.size(); ++i) {
    const SourceTensor& input = model.tensors[model.inputs[i]];
    Type type = given.applied_to(input);
    require(type.dtype != DType::unknown, "the input \"{}\" has no type: use --inputs", input.name);
    if (type.is_list() && !type.shape.has_rank()) type.shape = Shape::of_rank(1);
    // Freezing drops the version, and with it the difference between a scalar and no shape.
    if (model.format == "graphdef" && !type.shape.has_rank()) type.shape = input.saved_dims;
    require(type.shape.has_rank(), "the input \"{}\" has no shape: use --shape {}=1x3x224x224",
            input.name, input.name);
    std::vector<int> axes;
    for (int axis = 0; axis < type.rank(); ++axis) {
      const std::string name = axis < std::ssize(input.axis_names) ? input.axis_names[axis] : "";
      const auto fresh = static_cast<int>(recipe.sizes.size());
      const bool is_open = type.dim(axis) == kUnknown;
      axes.push_back(is_open && !name.empty() ? axis_named.emplace(name, fresh).first->second
                                              : fresh);
      if (axes.back() != fresh) continue;
      recipe.sizes.push_back(is_open ? sizes_for(type, axis, name, uses[i]) : Dims{type.dim(axis)});
      if (is_open && input.declared.shape.has_rank() && !input.saved_dims.empty()) {
        recipe.sizes.back().insert(recipe.sizes.back().begin(), input.saved_dims[axis]);
      }
      if (axis == 1 && recipe.length_axis == kNone) recipe.length_axis = fresh;
    }
    recipe.inputs.push_back({input.name, type, axes, fills_for(input, uses[i])});
  }
  recipe.picks.resize(recipe.sizes.size() + recipe.inputs.size());
  return recipe;
}

}  // namespace

std::function<Tensors(uint64_t seed)> input_generator(const Model& model,
                                                      const std::vector<std::string>& shapes) {
  Recipe recipe = first_recipe(model, parse_shapes(model, shapes));
  // Large floats of settled sizes cannot make a run fail, so they need no trial.
  const auto is_safe = [&](const Recipe::Input& input) {
    Dims dims;
    for (const int axis : input.axes) {
      const Dims& sizes = recipe.sizes[axis];
      if (sizes.size() > 1 && (!dims.empty() || sizes[0] != 1)) return false;
      dims.push_back(sizes[0]);
    }
    return is_float(input.type.dtype) && product(dims) > kMaxRank;
  };
  // In a shape that was guessed, the first axis need not be the batch.
  const auto is_guessed = [&](int input) {
    const SourceTensor& tensor = model.tensors[input];
    return !tensor.declared.shape.has_rank() && !tensor.saved_dims.empty();
  };
  if (!std::ranges::all_of(recipe.inputs, is_safe) ||
      std::ranges::any_of(model.inputs, is_guessed)) {
    try_out(model, recipe);
  }
  return [&model, recipe](uint64_t seed) { return draw_inputs(model, recipe, seed); };
}

}  // namespace assay
