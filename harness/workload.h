// What every job starts from: a model, and the inputs of each case.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "loader/load.h"
#include "store/tensor_file.h"

namespace assay {

/// Says what a long job is doing. It may be called from any thread.
using Progress = std::function<void(const std::string&)>;

struct WorkloadOptions {
  std::string model;
  std::string signature;
  std::vector<std::string> outputs;
  /// Files or folders. Without any, inputs are generated.
  std::vector<std::string> inputs;
  /// If there are any, they stand for what `inputs` hold.
  std::vector<InputCase> cases;
  uint64_t seed = 0;
  int samples = 1;
  std::vector<std::string> shapes;  // NAME=1x3x224x224, or AXIS_NAME=128
  int steps = 0;                    // 0: as many as the files hold
  std::vector<std::string> carry;   // OUT=IN
  std::string rounding;             // see `LoadOptions`
  std::string weights;              // likewise
};

/// The options that say all this but the model, for a shell. Each follows a space.
std::string workload_arguments(const WorkloadOptions& work);

struct Case {
  std::string origin;          // "inputs.npz", "seed 0"
  std::vector<Tensors> steps;  // each in the order of `Model::inputs`
};

class Workload {
 public:
  explicit Workload(const WorkloadOptions& options);
  /// For a model that is in memory.
  Workload(LoadedModel loaded, Case only);

  LoadedModel model;
  LoadOptions cuts;
  bool is_generated;

  int case_count() const { return is_generated ? samples_ : static_cast<int>(given_.size()); }
  /// Generated cases are made on request, so that many take no more memory than one.
  Case case_at(int index) const;
  /// "input f32[1,3,224,224]" for each generated input whose file leaves a size open.
  std::vector<std::string> chosen_shapes() const;

  /// Feeds `outputs`, which follow `Model::outputs`, back into `inputs` as `--carry` says.
  void carry(const Tensors& outputs, Tensors& inputs) const;
  /// Positions among the outputs and the inputs.
  const std::vector<std::pair<size_t, size_t>>& carried() const { return carried_; }
  NamedTensors named(const Tensors& inputs) const;

 private:
  std::vector<Case> given_;
  std::function<Tensors(uint64_t seed)> generate_;
  std::vector<std::pair<size_t, size_t>> carried_;
  uint64_t seed_;
  int samples_;
  int steps_;
};

/// Throws Unsupported, naming every node that the outputs need and that assay cannot compute.
void require_supported(const Model& model);

/// The nodes that the outputs depend on, in this step or a later one.
std::vector<bool> needed_nodes(const Model& model);

}  // namespace assay
