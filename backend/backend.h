// A runtime under test. It lives in another process, so a crash or a hang is a result.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "backend/passes.h"
#include "ir/tensor.h"

namespace assay {

/// The backend refused, crashed or hung. The message has the runtime's own words.
struct BackendFailure : Error {
  using Error::Error;
};

struct BackendOptions {
  std::string spec;    // NAME[:key=value,...] or exec:COMMAND
  std::string python;  // empty: ASSAY_PYTHON, or else python3
  std::string via;     // a command that the runner is started through
  std::string precision;
  double timeout_seconds = 600;  // for each request, not counting time spent by the caller
  bool installs = true;          // under scripts/assay, packages that are missing
};

struct BackendInfo {
  std::string name;
  std::string version;
  std::string device;     // what really ran the loaded model
  std::string precision;  // "fp32": what it really computes float32 tensors in
  /// Its API gives numbers as float32, and at least two axes, whatever the model declares.
  bool has_loose_types = false;
};

/// What a runner says before it has a model. Its device and precision are those that it expects.
struct BackendOffer {
  BackendInfo info;
  std::vector<std::string> formats;
  std::map<std::string, std::string> options;  // each with a line of help
  bool has_passes = false;
};

/// One thread at a time may use a backend, except for `abort`.
class Backend {
 public:
  /// Returns without waiting for the runner, which starts up meanwhile. A spec that is wrong
  /// throws InvalidInput, here or from the first request.
  static std::unique_ptr<Backend> start(const BackendOptions& options);
  virtual ~Backend() = default;

  virtual BackendOffer offer() { return {}; }

  /// In their order. None if it cannot switch them off.
  virtual std::vector<PassRun> list_passes() { return {}; }

  /// The sizes, by name, that the open inputs of later loads will have on their first run.
  virtual void expect_shapes(const std::map<std::string, Dims>& /*shapes*/) {}

  /// Replaces the loaded model.
  virtual BackendInfo load(const Program& program) = 0;
  /// As `load`, and fills `trace`, even if the compiler refuses. A backend that has no passes to
  /// list leaves it empty.
  virtual BackendInfo load_with_passes(const Program& program, const PassRequest& /*request*/,
                                       PassTrace& /*trace*/) {
    return load(program);
  }

  /// Calls `receive` for each of `outputs` in order, as its bytes arrive, so that the caller need
  /// not hold them all. An output that the backend did not give arrives as an absent tensor.
  using Receiver = std::function<void(size_t position, Tensor tensor)>;
  virtual void run(const NamedTensors& inputs, const std::vector<std::string>& outputs,
                   const Receiver& receive) = 0;

  /// Forgets the state that the model keeps between runs.
  virtual void reset() = 0;

  /// Stops the runner, so that a request in progress on another thread fails at once.
  virtual void abort() = 0;
  /// Starts the runner again if it has crashed, hung or been stopped. Then no model is loaded.
  virtual void revive() {}
};

}  // namespace assay
