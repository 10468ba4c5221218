// A small model with the values of its inputs: what `op` makes, and `reduce` shrinks.
#pragma once

#include "harness/workload.h"
#include "loader/draft.h"

namespace assay {

using TensorsByName = std::map<std::string, Tensor>;

struct Specimen {
  Draft draft;
  TensorsByName inputs;
  std::string rounding;  // see `LoadOptions`

  void set_input(const std::string& name, const Tensor& value);
  /// In the order of the draft.
  NamedTensors named_inputs() const;
};

/// `inputs` follow `Model::inputs`.
Specimen specimen_of(const Workload& workload, const Tensors& inputs);

/// `name` stands for the model's path in messages.
Workload workload_of(const Specimen& specimen, const std::string& name);

/// `inputs_path` may be empty.
void save_specimen(const Specimen& specimen, const std::string& model_path,
                   const std::string& inputs_path);

/// What the reference computes for these tensors, in the first step.
Tensors true_values(const Model& model, const Tensors& inputs, const std::vector<int>& tensors);

/// Gives values for tensors, in `Model::tensors`, that the reference cannot compute.
using OtherSource = std::function<Tensors(const std::vector<int>& tensors)>;

/// The nodes of `whole` that are marked in `kept`. A tensor that a dropped node gave them gets its
/// true value: as a constant if no input reaches it, and otherwise as an input. `model` is `whole`,
/// loaded.
Specimen part_of(const Specimen& whole, const Model& model, const std::vector<bool>& kept,
                 const OtherSource& otherwise = {});

}  // namespace assay
