#include "harness/pairing/pairing.h"

#include <algorithm>
#include <cmath>

#include "harness/pairing/ends.h"
#include "harness/pairing/inner.h"
#include "harness/quantized/values.h"
#include "harness/report.h"
#include "kernels/blocks.h"
#include "loader/format.h"

namespace assay::pairing {
namespace {

// Every order of this many inputs is tried.
constexpr size_t kMostInputsShuffled = 4;

bool is_lite(const std::string& format) {
  return format == "tflite" || format == "circle" || format == "nnpackage";
}

/// `value` in another integer type, if that changes no element.
Tensor as_integers(const Tensor& value, DType dtype) {
  if (!is_integer(value.dtype()) || !is_integer(dtype)) return value;
  const Tensor typed = converted(value, dtype);
  return typed.doubles() == value.doubles() ? typed : value;
}

Dims without_ones(Dims dims) {
  std::erase(dims, 1);
  return dims;
}

/// The workload's cuts, in the other file's names.
LoadOptions their_cuts(const Workload& workload, const std::string& path, const Options& options,
                       const Mappings& mappings, bool is_conversion) {
  LoadOptions cuts = workload.cuts;
  if (!options.weights.empty()) cuts.weights = options.weights;
  if (is_conversion) cuts.signature.clear();
  const auto translate = [&](std::string& name) {
    const auto mapping = std::ranges::find(mappings, name, &Mapping::ours);
    if (mapping != mappings.end()) name = mapping->theirs;
  };
  std::ranges::for_each(cuts.outputs, translate);
  for (auto& fed : cuts.fed) translate(fed.first);
  if (!is_conversion) return cuts;
  // An input of its own is no cut, and may have another layout.
  cuts.input_shapes.clear();
  if (cuts.fed.empty()) return cuts;
  const LoadedModel uncut =
      load_model(path, {.outputs = cuts.outputs, .structure_only = true, .weights = cuts.weights});
  std::erase_if(cuts.fed, [&](const auto& fed) {
    return std::ranges::count(uncut.inputs, uncut.find_tensor(fed.first)) > 0;
  });
  return cuts;
}

/// Whether each of their tensors is one of ours by name, from the same operator.
bool names_settle(const Model& model, const Model& other) {
  const auto has_namesake = [&](int theirs, const std::vector<int>& ends) {
    return std::ranges::count(ends, model.find_tensor(other.tensors[theirs].name)) > 0;
  };
  for (const int input : other.inputs) {
    if (!has_namesake(input, model.inputs)) return false;
    const Type& ours = model.tensors[model.find_tensor(other.tensors[input].name)].declared;
    if (!may_equal(ours.shape, other.tensors[input].declared.shape)) return false;
  }
  for (const SourceTensor& theirs : other.tensors) {
    if (theirs.producer == kNone || theirs.is_constant) continue;
    const int ours = model.find_tensor(theirs.name);
    if (ours == kNone || model.tensors[ours].producer == kNone) return false;
    const SourceNode& node = model.nodes[model.tensors[ours].producer];
    const SourceNode& their_node = other.nodes[theirs.producer];
    if (node.op != their_node.op) return false;
    // Renumbering keeps the names and the operators, but not what feeds them.
    for (const int operand : their_node.inputs) {
      const SourceTensor& read = other.tensors[operand];
      if (!read.is_constant && std::ranges::count(node.inputs, model.find_tensor(read.name)) == 0)
        return false;
    }
  }
  return std::ranges::all_of(other.outputs, [&](int x) { return has_namesake(x, model.outputs); });
}

class Pairer {
 public:
  Pairer(const Model& model, Tensors inputs, Pairing& pairing)
      : model_(model), pairing_(pairing), other_(pairing.other), ours_{model, std::move(inputs)} {}

  /// Each twin gets the first view that fits.
  void pair_inputs() {
    Twins& twins = pairing_.twins;
    Ends ends{model_, model_.inputs};
    for (const Tensor& input : ours_.inputs) ends.types.push_back(Type::of(input));
    pair_ends(ends, declared_ends(other_, other_.inputs), twins);
    require_fed(model_, other_, twins);
    for (size_t i = 0; i < model_.inputs.size(); ++i) {
      Twin& twin = twins[model_.inputs[i]];
      const bool is_open = twin.tensor != kNone && twin.view.is_plain();
      layouts_.push_back(is_open ? views_of_input(i, twin) : std::vector{twin.view});
      twin.view = layouts_.back()[0];
    }
  }

  void pair_the_rest(bool ends_only) {
    ours_.run = sketch_run(model_, ours_.inputs);
    sizes_ = sizes_in(ours_.run);
    const Twins given = pairing_.twins;
    std::optional<Attempt> best = attempt(given);
    for (size_t choice = 1; choice < 3 && best->distance > kNear; ++choice) {
      Twins twins = given;
      bool is_new = false;
      for (size_t i = 0; i < layouts_.size(); ++i) {
        if (choice >= layouts_[i].size()) continue;
        twins[model_.inputs[i]].view = layouts_[i][choice];
        is_new = true;
      }
      if (!is_new) break;
      Attempt next = attempt(twins);
      const bool only_it_runs = best->theirs.run.has_failed && !next.theirs.run.has_failed;
      if (only_it_runs || next.distance < best->distance / 2) best.emplace(std::move(next));
    }
    if (best->distance > kNear * 10) {
      refuse_shuffled_outputs(*best);
      refuse_shuffled_inputs(*best);
    }
    pairing_.twins = best->twins;
    if (!ends_only) pair_inner(ours_, best->theirs, pairing_.is_conversion, pairing_.twins);
  }

 private:
  struct Attempt {
    Twins twins;
    Side theirs;
    double distance = 0;  // of the furthest output
  };

  std::vector<View> views_of_input(size_t i, const Twin& twin) const {
    const Tensor& value = ours_.inputs[i];
    if (!value || value.is_list()) return {View()};
    const SourceTensor& input = other_.tensors[twin.tensor];
    const Shape& shape = input.declared.shape;
    std::vector<View> views = channel_views(value.dims(), shape);
    if (views.empty() && other_.format == "caffe" && shape.rank() > 1) {
      Dims channels(shape.rank(), kUnknown);  // its other sizes are only a default
      channels[1] = shape.dim(1);
      views = channel_views(value.dims(), channels);
    }
    if (views.empty() && shape.is_known() &&
        without_ones(shape.dims()) == without_ones(value.dims())) {
      views.push_back({{}, View::Sizes{value.dims(), shape.dims()}});
    }
    require(!views.empty() || (!pairing_.is_conversion && twin.basis == Basis::name),
            "{}: its input \"{}\" takes {}, but \"{}\" is {}", other_.path, input.name,
            input.declared, model_.tensors[model_.inputs[i]].name, value);
    if (views.empty() || (!pairing_.is_conversion && views[0].is_plain())) return {View()};
    return views;
  }

  static Ends outputs_of(const Side& side) {
    Ends ends = declared_ends(side.model, side.model.outputs);
    for (size_t i = 0; i < ends.tensors.size(); ++i) {
      const auto value = side.run.outputs.find(ends.tensors[i]);
      if (value != side.run.outputs.end()) ends.types[i] = Type::of(value->second);
    }
    return ends;
  }

  /// An optimizer that drops a last Transpose is wrong, so outputs change their layout only in
  /// another format, or with the inputs. If it fits as it is, only with the inputs.
  std::vector<View> views_of_output(const Shape& ours, const Shape& theirs, Basis basis,
                                    bool has_moved_input) const {
    std::vector<View> views = channel_views(ours, theirs);
    const bool is_mapped = basis == Basis::map;
    if (views.empty() && is_mapped && ours.is_known() && theirs.is_known() &&
        product(ours.dims()) == product(theirs.dims())) {
      return all_views(ours.dims(), theirs.dims());
    }
    if (views.empty()) return {View()};
    const bool may_move =
        has_moved_input || (!views[0].is_plain() && (pairing_.is_conversion || is_mapped));
    return may_move ? views : std::vector{View()};
  }

  /// Picks the closest of the views. Zero if either model has no value.
  double choose_view(int output, Twin& twin, const std::vector<View>& views,
                     const Side& theirs) const {
    twin.view = views[0];
    if (!ours_.run.outputs.contains(output)) return 0;
    if (!theirs.run.outputs.contains(twin.tensor)) return theirs.run.has_failed ? 1 : 0;
    double least = HUGE_VAL;
    for (const View& view : views) {
      const Tensor value = view.to_ours(theirs.run.outputs.at(twin.tensor));
      const double apart = difference(ours_.run.outputs.at(output), value).distance;
      if (apart >= least / 2) continue;
      least = apart;
      twin.view = view;
    }
    return least;
  }

  Attempt attempt(const Twins& twins) const {
    Attempt made{twins, {other_, their_inputs(model_, other_, twins, ours_.inputs)}};
    made.theirs.run = sketch_run(other_, made.theirs.inputs, &sizes_);
    const Ends ours = outputs_of(ours_);
    const Ends theirs = outputs_of(made.theirs);
    pair_ends(ours, theirs, made.twins);
    const auto is_moved = [&](int input) { return !twins[input].view.order.empty(); };
    const bool has_moved_input = std::ranges::any_of(model_.inputs, is_moved);
    for (int tensor = 0; tensor < std::ssize(twins); ++tensor) {
      Twin& twin = made.twins[tensor];
      if (twin.tensor == kNone || model_.tensors[tensor].producer == kNone) continue;
      std::vector<View> views{twin.view};
      if (twin.view.is_plain()) {
        views = views_of_output(shape_in(ours_, tensor), shape_in(made.theirs, twin.tensor),
                                twin.basis, has_moved_input);
      }
      made.distance = std::max(made.distance, choose_view(tensor, twin, views, made.theirs));
    }
    return made;
  }

  static Shape shape_in(const Side& side, int tensor) {
    const Sketch& sketch = side.run.sketches[tensor];
    return sketch.dtype == DType::unknown ? side.model.type_of(tensor).shape : Shape(sketch.dims);
  }

  static std::vector<int> by_position(const std::vector<int>& ends, const Twins& twins) {
    std::vector<int> found = ends;
    std::erase_if(found, [&](int end) { return twins[end].basis != Basis::position; });
    return found;
  }

  /// Whether the converter has reordered its ends or mixed them up, only the user knows.
  [[noreturn]] void refuse(std::string_view role, const std::vector<int>& ends,
                           const Twins& better) const {
    std::string flags;
    for (const int end : ends) {
      flags += " --map " +
               shell_word(model_.tensors[end].name + "=" + other_.tensors[better[end].tensor].name);
    }
    invalid(
        "{}: the pairing is ambiguous: its {} have other names, and their values agree only in "
        "another order; if that order is intended, add{}",
        other_.path, role, flags);
  }

  void refuse_shuffled_outputs(const Attempt& found) const {
    const std::vector<int> ends = by_position(model_.outputs, found.twins);
    Twins better = found.twins;
    std::vector<int> moved;
    for (const int output : ends) {
      if (!ours_.run.outputs.contains(output)) continue;
      const auto agrees_with = [&](int rival) {
        Twin twin = found.twins[rival];
        return found.theirs.run.outputs.contains(twin.tensor) &&
               choose_view(output, twin, {twin.view}, found.theirs) < kNear;
      };
      const auto rival = std::ranges::find_if(ends, agrees_with);
      if (agrees_with(output) || rival == ends.end()) continue;
      better[output] = found.twins[*rival];
      moved.push_back(output);
    }
    if (moved.size() > 1) refuse("outputs", moved, better);
  }

  void refuse_shuffled_inputs(const Attempt& found) const {
    const std::vector<int> ends = by_position(model_.inputs, found.twins);
    const auto type_of = [&](int input) {
      const Sketch& sketch = ours_.run.sketches[input];
      return std::pair(sketch.dtype, sketch.dims);
    };
    std::vector<int> order = ends;
    std::ranges::sort(order);
    do {
      if (order == ends || !std::ranges::equal(order, ends, {}, type_of, type_of)) continue;
      Twins twins = found.twins;
      for (size_t i = 0; i < ends.size(); ++i) twins[ends[i]] = found.twins[order[i]];
      if (attempt(twins).distance < kNear) refuse("inputs", ends, twins);
    } while (ends.size() <= kMostInputsShuffled && std::ranges::next_permutation(order).found);
  }

  const Model& model_;
  Pairing& pairing_;
  const Model& other_;
  Side ours_;
  SizesSeen sizes_;
  std::vector<std::vector<View>> layouts_;  // by input
};

}  // namespace

std::string arguments_of(const Options& options) {
  std::string words;
  if (!options.weights.empty()) words += " --other-weights " + shell_word(options.weights);
  for (const std::string& pair : options.map) words += " --map " + shell_word(pair);
  return words;
}

Pairing pair_with(const Workload& workload, const std::string& path, const Options& options,
                  bool needs_types) {
  const Model& model = workload.model;
  const Format format = format_of(path);
  require(options.weights.empty() || takes_weights(format),
          "--other-weights: {} is not a Caffe or Caffe2 net, so it has no second file", path);
  const std::string family = assay::to_string(format);
  const bool is_conversion = family != model.format && !(is_lite(family) && is_lite(model.format));
  const Mappings mappings = parse_mappings(model, options.map);
  LoadOptions cuts = their_cuts(workload, path, options, mappings, is_conversion);
  cuts.structure_only = !needs_types;
  Pairing pairing{load_model(path, cuts), {}, is_conversion};
  if (!is_conversion && mappings.empty() && names_settle(model, pairing.other)) {
    for (const int tensor : by_name_and_place(model, pairing.other))
      pairing.twins.push_back({tensor});
    return pairing;
  }

  const auto lower = [&] {
    cuts.structure_only = false;
    try {
      pairing.other = load_model(path, cuts);
    } catch (const InternalError&) {
      throw;
    } catch (const Error&) {
      // A backend may run what assay cannot lower. Then names and shapes must do.
    }
    pairing.twins = mapped_twins(model, pairing.other, mappings);
  };
  lower();
  const Tensors inputs = workload.case_at(0).steps[0];
  if (takes_weights(format) && is_conversion) {
    // These nets take their types and sizes from what they are fed.
    Pairer(model, inputs, pairing).pair_inputs();
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Twin& twin = pairing.twins[model.inputs[i]];
      if (twin.tensor == kNone || !inputs[i]) continue;
      const SourceTensor& input = pairing.other.tensors[twin.tensor];
      const Type type = Type::of(twin.view.to_theirs(inputs[i])).without_value();
      if (input.declared.shape.is_known() && may_equal(input.declared, type)) continue;
      cuts.fed.emplace_back(input.name,
                            Type{type.dtype, format == Format::caffe2 ? Shape() : type.shape});
    }
    lower();
  }
  Pairer pairer(model, inputs, pairing);
  pairer.pair_inputs();
  pairer.pair_the_rest(options.ends_only);
  return pairing;
}

Tensors their_inputs(const Model& model, const Model& other, const Twins& twins,
                     const Tensors& inputs) {
  Tensors values;
  for (const int input : other.inputs) {
    const auto ours =
        std::ranges::find(model.inputs, input, [&](int x) { return twins[x].tensor; });
    Tensor value = inputs[ours - model.inputs.begin()];
    const SourceTensor& target = other.tensors[input];
    const bool is_held_otherwise =
        model.format != other.format || !target.quantization != !model.tensors[*ours].quantization;
    if (value && !value.is_list() && is_held_otherwise) {
      value = as_input_of(target, value, model.tensors[*ours]);
      value = as_integers(value, target.declared.dtype);
    }
    values.push_back(twins[*ours].view.to_theirs(value));
  }
  return values;
}

Tensor in_our_terms(const Model& model, const Pairing& pairing, int tensor, const Tensor& value) {
  if (!value || value.is_list()) return value;
  const View& view = pairing.twins[tensor].view;
  const bool is_inner = std::ranges::count(model.outputs, tensor) == 0;
  if (is_inner && !view.applies_to(value)) return {};
  const Tensor ours = view.to_ours(value);
  const DType dtype = model.type_of(tensor).dtype;
  // A copy of the model may hold in half precision what the model holds in float32.
  if (is_inner && is_half(ours.dtype()) && dtype == DType::f32) return converted(ours, dtype);
  const bool is_index = pairing.is_conversion && !model.tensors[tensor].quantization;
  return is_index && ours.dtype() != dtype ? as_integers(ours, dtype) : ours;
}

}  // namespace assay::pairing
