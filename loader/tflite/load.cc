#include "loader/tflite/load.h"

#include "loader/model_builder.h"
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
        model_(model),
        built_(model, structure_only),
        scope_(built_.builder(), site) {
    for (const int input : graph_.inputs) add_input(input);
    for (const OperatorInfo& node : graph_.operators) add_node(node, structure_only);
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

  void add_node(const OperatorInfo& info, bool leave_opaque) {
    // Operators have no names, so people know each by its result.
    SourceNode node{info.index, info.outputs.empty() ? "" : graph_.tensors[info.outputs[0]].name,
                    info.op};
    at_place(fmt::format("node #{} ({})", info.index, info.op), [&] {
      for (const int input : info.inputs) {
        if (input != kNone) node.inputs.push_back(source_of(input));
      }
    });
    node.unsupported = scope_.lower(info, leave_opaque);
    std::vector<SourceTensor> results;
    for (const int output : info.outputs) results.push_back(describe(output));
    built_.add_node(std::move(node), std::move(results));
  }

  const SubgraphInfo& graph_;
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
  const EntryLowering lowering({FilePtr(opened, &opened->file), &graph}, options.structure_only,
                               model);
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
