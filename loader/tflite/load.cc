#include "loader/tflite/load.h"

#include <algorithm>

#include "loader/model_builder.h"
#include "loader/tflite/fields.h"
#include "loader/tflite/patch.h"
#include "loader/tflite/scope.h"

namespace assay::tflite {
namespace {

/// Rules may run again at run time, so they share the ownership of this.
struct Opened {
  File file;
  Entry entry;
};

class EntryLowering {
 public:
  EntryLowering(const Site& site, bool structure_only, Model& model)
      : graph_(*site.graph),
        plan_(*site.state),
        model_(model),
        built_(model, structure_only),
        scope_(built_.builder(), site) {
    for (const int input : graph_.inputs) add_input(input);
    add_state();
    for (const OperatorInfo& node : graph_.operators) add_node(node, structure_only);
    for (int slot = 0; slot < std::ssize(model.state); ++slot) {
      model.state[slot].after = scope_.state(slot).id();
    }
    std::vector<int> outputs;
    for (const int output : graph_.outputs) {
      outputs.push_back(at_place("outputs", [&] { return source_of(output); }));
    }
    built_.finish(outputs);
  }

 private:
  SourceTensor describe(int index) {
    const TensorInfo& info = graph_.tensors[index];
    return {.name = info.name,
            .value = scope_.find(index).id(),
            .declared = info.type,
            .quantization = info.quantization};
  }

  /// The position in `Model::tensors`. One that is not there yet must be a constant.
  int source_of(int index) {
    const int known = model_.find_tensor(graph_.tensors[index].name);
    return known != kNone ? known : built_.add_constant(describe(index));
  }

  void add_input(int index) {
    const TensorInfo& info = graph_.tensors[index];
    if (model_.find_tensor(info.name) != kNone) return;
    if (info.kind == TensorInfo::Kind::complex) return add_complex_input(index);
    if (info.kind != TensorInfo::Kind::plain) {
      unsupported("input \"{}\": its element type is not supported", info.name);
    }
    // Runtimes take an input without sizes to be a scalar.
    const Type type{info.type.dtype, info.type.shape.has_rank() ? info.type.shape : Shape(Dims())};
    scope_.define(index, built_.builder().input(type));
    SourceTensor tensor = describe(index);
    tensor.declared = type;
    if (Shape(info.saved_dims).is_known() && may_equal(type.shape, info.saved_dims)) {
      tensor.saved_dims = info.saved_dims;
    }
    built_.add_input(std::move(tensor));
  }

  /// It is given as floats, with a last axis for the real and the imaginary part.
  void add_complex_input(int index) {
    const TensorInfo& info = graph_.tensors[index];
    constexpr int8_t kComplex64 = 8;
    const bool is_single = info.table.scalar<int8_t>(tensor_field::kType) == kComplex64;
    Dims dims = info.saved_dims;
    dims.push_back(2);
    const Type type{is_single ? DType::f32 : DType::f64, dims};
    scope_.define(index, built_.builder().input(type));
    SourceTensor tensor = describe(index);
    tensor.declared = type;
    built_.add_input(std::move(tensor));
  }

  void add_state() {
    for (int slot = 0; slot < std::ssize(plan_.slots); ++slot) {
      const auto& [name, type, initial] = plan_.slots[slot];
      scope_.state(slot) = built_.builder().input(type);
      model_.state.push_back({name, initial, scope_.state(slot).id()});
    }
    for (const OperatorInfo& node : graph_.operators) {
      for (const StatePlan::Use& use : plan_.uses_of(node)) last_user_[use.slot] = &node;
    }
  }

  /// A variable tensor is a result of the last node that writes it, since a tap shows it so.
  void add_variables(const OperatorInfo& info, std::vector<SourceTensor>& results) {
    for (const StatePlan::Use& use : plan_.uses_of(info)) {
      if (use.slot == kNone || use.input == kNone || last_user_[use.slot] != &info) continue;
      results.push_back(describe(info.inputs[use.input]));
    }
  }

  void add_node(const OperatorInfo& info, bool leave_opaque) {
    // Operators have no names, so people know each by its result.
    SourceNode node{info.index, info.outputs.empty() ? "" : graph_.tensors[info.outputs[0]].name,
                    info.op};
    node.uses_state = std::ranges::any_of(
        plan_.uses_of(info), [](const StatePlan::Use& use) { return use.slot != kNone; });
    at_place(fmt::format("node #{} ({})", info.index, info.op), [&] {
      for (const int input : info.inputs) {
        if (input == kNone) continue;
        const bool is_state = plan_.slot_of(graph_.tensors[input]) != kNone;
        node.uses_state = node.uses_state || is_state;
        if (!is_state) node.inputs.push_back(source_of(input));
      }
    });
    node.unsupported = scope_.lower(info, leave_opaque);
    std::vector<SourceTensor> results;
    for (const int output : info.outputs) results.push_back(describe(output));
    if (node.unsupported.empty()) add_variables(info, results);
    built_.add_node(std::move(node), std::move(results));
    // A handle names the same resource in every run, and has no value to tap.
    for (const int output : info.outputs) {
      if (graph_.tensors[output].kind != TensorInfo::Kind::resource) continue;
      model_.tensors[source_of(output)].is_constant = true;
    }
  }

  const SubgraphInfo& graph_;
  const StatePlan& plan_;
  std::map<int, const OperatorInfo*> last_user_;  // by slot
  Model& model_;
  ModelBuilder built_;
  Scope scope_;
};

}  // namespace

LoadedModel load(const Bytes& bytes, const std::string& path, const LoadOptions& options) {
  const auto opened = std::make_shared<Opened>();
  opened->file = at_place("not a valid model", [&] { return parse_file(bytes); });
  opened->file.rounding = options.rounding;
  opened->entry = choose_entry(opened->file, options);
  const SubgraphInfo& graph = opened->entry.graph;

  LoadedModel model;
  model.path = path;
  model.format = opened->file.is_circle ? "circle" : "tflite";
  model.cut_away = opened->entry.cut_away;
  const auto plan = std::make_shared<const StatePlan>(plan_state(opened->file, graph));
  const EntryLowering lowering({FilePtr(opened, &opened->file), &graph, {}, plan},
                               options.structure_only, model);
  std::vector<int> index_of(model.tensors.size(), kNone);
  for (int index = 0; index < std::ssize(graph.tensors); ++index) {
    const int tensor = model.find_tensor(graph.tensors[index].name);
    if (tensor != kNone) index_of[tensor] = index;
  }
  for (const auto& [alias, index] : opened->entry.aliases) {
    const int tensor = model.find_tensor(graph.tensors[index].name);
    if (tensor != kNone) model.tensor_named.emplace(alias, tensor);
  }
  model.program = [opened, format = model.format,
                   index_of = std::move(index_of)](const std::vector<int>& taps) {
    std::vector<int> tapped;
    for (const int tensor : taps) {
      if (tensor < std::ssize(index_of) && index_of[tensor] != kNone)
        tapped.push_back(index_of[tensor]);
    }
    return Program{format, {{"model." + format, patched(opened->file, opened->entry, tapped)}}};
  };
  return model;
}

}  // namespace assay::tflite
