// The thing under test: a backend running the model, or another file made from it.
#pragma once

#include <memory>
#include <optional>

#include "backend/backend.h"
#include "harness/pairing/pairing.h"
#include "harness/workload.h"

namespace assay {

class RecordedBackend;

/// For each tensor of `model`, that of `other` with its name, or kNone. Inputs and outputs that
/// were renamed pair by position and shape. Throws if `other` has an input that is left without a
/// pair.
std::vector<int> counterparts(const Model& model, const Model& other);

/// Callers speak of the reference's tensors; this finds their names in the file that is run.
class Subject {
 public:
  /// `against` may be empty. The workload must outlive the subject.
  Subject(std::unique_ptr<Backend> backend, const Workload& workload, const std::string& against,
          const pairing::Options& options = {});
  /// With a backend that the caller keeps for many models. If an earlier one killed its runner,
  /// another is started.
  Subject(Backend& backend, const Workload& workload, const std::string& against,
          const pairing::Options& options = {});

  /// Whether the backend can be asked for this tensor. Constants are not: runtimes fold them, and
  /// some then return garbage.
  bool can_tap(int tensor) const;

  /// Loads the program with the outputs that it ships with, and `taps`, unless it is loaded.
  void load(const std::vector<int>& taps);
  /// From now on loads make this request, and `trace` is that of the latest.
  void choose_passes(PassRequest request);
  const PassTrace& trace() const { return trace_; }
  const BackendInfo& info() const { return info_; }
  /// The backend, if it is `recorded:FILE`.
  const RecordedBackend* recorded() const { return recorded_; }

  /// Null unless the backend runs another file.
  const std::shared_ptr<const pairing::Pairing>& pairing() const { return pairing_; }

  /// Forgets the backend's state if `step` is 0. A tensor that the file lacks arrives as absent.
  void run(int step, const Tensors& inputs, const std::vector<int>& tensors,
           const Backend::Receiver& receive);
  Tensors run(int step, const Tensors& inputs, const std::vector<int>& tensors);

  /// A backend that the caller keeps is left to finish its request.
  void abort() {
    if (owned_) owned_->abort();
  }

 private:
  const LoadedModel& file() const { return pairing_ ? pairing_->other : model_; }
  Tensors as_fed(const Tensors& inputs) const;
  std::map<std::string, Dims> open_shapes(const Workload& workload) const;

  std::unique_ptr<Backend> owned_;
  Backend& backend_;
  RecordedBackend* recorded_ = nullptr;
  const LoadedModel& model_;
  std::shared_ptr<const pairing::Pairing> pairing_;
  std::vector<int> counterpart_;            // for each of the model's tensors, the file's
  std::optional<std::vector<int>> loaded_;  // the taps
  std::optional<PassRequest> passes_;
  PassTrace trace_;
  BackendInfo info_;
  bool has_run_ = false;
};

/// The backend that a model gets by default. Throws InvalidInput if its format has none.
std::string own_runtime_of(const std::string& model);
std::string own_runtime_for(std::string_view format, const std::string& model);

/// The format's own runtime if `options` names none; "reference" is assay itself. `model` is the
/// file that it will run.
std::unique_ptr<Backend> start_backend(BackendOptions options, const std::string& model);

/// "onnxruntime 1.32.0 (cpu, fp32)".
std::string to_string(const BackendInfo& info);

}  // namespace assay
