// Keeps runners alive from model to model, since starting one costs more than most models do.
#pragma once

#include <chrono>
#include <list>

#include "backend/backend.h"

namespace assay {

/// For one thread.
class LiveBackends {
 public:
  /// `options` must name a backend. The result is valid until the next call. Whoever uses it calls
  /// `revive` first, as `Subject` does.
  Backend& get(const BackendOptions& options);

  /// Waits for the runner to start. Throws BackendFailure if it does not; and at once, for a while,
  /// after several such failures in a row, so that a dead board does not cost a time limit a case.
  BackendOffer offer(const BackendOptions& options);

  /// The next request starts a new runner.
  void restart(const BackendOptions& options) { get(options).abort(); }

 private:
  using Clock = std::chrono::steady_clock;
  struct Live {
    std::string key;
    std::unique_ptr<Backend> backend;
    int failed_starts = 0;
    std::string failure;
    Clock::time_point next_try;
  };

  Live& find(const BackendOptions& options);

  std::list<Live> live_;  // the most recently used first
};

}  // namespace assay
