// The source graph: a file's own nodes and tensors, on which blame, taps and cuts work. Each node
// stands for some nodes of the canonical graph, and each tensor for one of its values.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/graph.h"

namespace assay {

/// How a tensor's integers stand for real numbers: real = (integer - zero point)·scale.
struct QuantizationParameters {
  std::vector<double> scales;        // none if it is not quantized, or one for each channel
  std::vector<int64_t> zero_points;  // as many
  int axis = 0;                      // of the channels
  /// If not 0, each run of this many elements, in row-major order, has a scale of its own.
  int64_t block = 0;

  explicit operator bool() const { return !scales.empty(); }
  bool operator==(const QuantizationParameters&) const = default;
};

struct SourceTensor {
  std::string name;
  ValueId value = kNone;
  int producer = kNone;      // in `Model::nodes`
  bool is_constant = false;  // no input reaches it
  /// No runtime shows it in the form that it has here, so it is never tapped.
  bool is_private = false;
  Type declared;  // what the file says, if anything
  /// Of a model input: the file's name for each axis, or an empty string.
  std::vector<std::string> axis_names;
  /// Of a model input with open axes: the sizes that the file was saved with, if it has any.
  Dims saved_dims;
  QuantizationParameters quantization;
};

struct SourceNode {
  int index = 0;  // its position in the file: "#86"
  std::string name;
  std::string op;
  std::vector<int> inputs;  // in `Model::tensors`, without those that are left out
  std::vector<int> outputs;
  /// Why assay cannot compute this node. Empty if it can.
  std::string unsupported;
  /// Its results are random draws, which no two runtimes share.
  bool is_random = false;
  /// It reads or writes `Model::state`, which its inputs and outputs need not show.
  bool uses_state = false;
};

/// A value that the model keeps from one run to the next. Runs stay pure: it is a hidden input and
/// a hidden output of the graph, which follow the model's own.
struct StateSlot {
  std::string name;
  Tensor initial;
  ValueId before = kNone;
  ValueId after = kNone;
};

struct Model {
  std::string path;
  std::string format;  // "onnx", "tflite" or "circle"
  std::vector<SourceTensor> tensors;
  std::vector<SourceNode> nodes;  // each after those that feed it
  std::vector<int> inputs;        // in `tensors`, and in the order of `graph.inputs`
  std::vector<int> outputs;       // likewise; each only once
  std::vector<StateSlot> state;
  std::unordered_map<std::string, int> tensor_named;
  Graph graph;

  const Type& type_of(int tensor) const { return graph.values[tensors[tensor].value].type; }
  /// kNone if there is none.
  int find_tensor(const std::string& name) const {
    const auto found = tensor_named.find(name);
    return found == tensor_named.end() ? kNone : found->second;
  }
};

inline Tensors initial_state(const Model& model) {
  Tensors values;
  for (const StateSlot& slot : model.state) values.push_back(slot.initial);
  return values;
}

/// "#86 layer.3/ffn/up (MatMul)".
inline std::string to_string(const SourceNode& node) {
  return fmt::format("#{}{}{} ({})", node.index, node.name.empty() ? "" : " ", node.name, node.op);
}

}  // namespace assay
