// Builds a model's source graph beside its canonical graph, for any format.
#pragma once

#include "ir/model.h"
#include "lower/builder.h"

namespace assay {

/// Each tensor comes with its name and its value in `builder()`.
class ModelBuilder {
 public:
  ModelBuilder(Model& model, bool structure_only)
      : model_(model), structure_only_(structure_only) {}

  Builder& builder() { return builder_; }

  // These give the position in `Model::tensors`.
  int add_constant(SourceTensor tensor);
  int add_input(SourceTensor tensor);
  int add_tensor(SourceTensor tensor);
  /// For the node that was lowered last, with its inputs filled in.
  void add_node(SourceNode node, std::vector<SourceTensor> results);
  void finish(const std::vector<int>& outputs);

 private:
  Model& model_;
  bool structure_only_;
  Builder builder_;
  size_t nodes_claimed_ = 0;  // of the canonical graph
};

}  // namespace assay
