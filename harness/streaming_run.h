// Runs a model on the reference, and hands over each source tensor as soon as it is computed, so
// that none is held for the end.
#pragma once

#include <functional>
#include <unordered_map>

#include "interpreter/interpreter.h"
#include "ir/model.h"

namespace assay {

class StreamingRun final : public Interpreter {
 public:
  using Sink = std::function<void(int tensor, const Tensor& value)>;

  /// The model must outlive the run.
  StreamingRun(const Model& model, const std::vector<int>& wanted);

  /// Forgets the model's state if `step` is 0.
  void run_into(int step, Tensors inputs, const Sink& sink);

 private:
  Tensors evaluate(const Graph& graph, int node, Tensors& operands) override;

  const Model& model_;
  std::vector<int> tensor_of_;
  ValueIds ready_;
  Region region_;
  Tensors state_;
  std::unordered_map<ValueId, size_t> slot_of_;  // of each next state
  const Sink* sink_ = nullptr;
};

}  // namespace assay
