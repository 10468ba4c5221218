// `recorded:FILE`: a backend that runs nothing, and gives the tensors that a file has.
#pragma once

#include "backend/backend.h"
#include "harness/recorded/recording.h"
#include "harness/workload.h"

namespace assay {

constexpr std::string_view kRecordedPrefix = "recorded:";

class RecordedBackend final : public Backend {
 public:
  explicit RecordedBackend(const BackendOptions& options);

  /// Opens the recording, whose names are those of `file`. Both must outlive the runs.
  void bind(const Workload& workload, const Model& file);
  const Recording& recording() const { return recording_.value(); }
  /// False if the model has inner tensors, and the recording none of them.
  bool shows_nodes() const { return shows_nodes_; }
  /// Chooses what `run` gives. A case is known by its first inputs.
  void seek(int step, const Tensors& inputs);

  BackendInfo load(const Program& /*program*/) override { return info_; }
  void run(const NamedTensors& inputs, const std::vector<std::string>& outputs,
           const Receiver& receive) override;
  void reset() override {}
  void abort() override {}

 private:
  /// Runs the reference for the sizes that only a run can tell.
  std::vector<Type> types_on(const NamedTensors& inputs,
                             const std::vector<std::string>& names) const;

  BackendInfo info_;
  const Workload* workload_ = nullptr;
  const Model* file_ = nullptr;
  std::optional<Recording> recording_;
  bool shows_nodes_ = true;
  int case_ = -1;
  int step_ = 0;
};

}  // namespace assay
