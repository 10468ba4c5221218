#include "harness/live_backends.h"

#include <algorithm>

#include "harness/subject.h"

namespace assay {
namespace {

constexpr size_t kMostLiveBackends = 16;
constexpr int kStartsBeforeResting = 4;
/// So that waiting for a dead board takes at most about a tenth of the time.
constexpr int kRestPerWait = 10;

}  // namespace

LiveBackends::Live& LiveBackends::find(const BackendOptions& options) {
  const std::string key = fmt::format("{}\n{}\n{}\n{}\n{}", options.spec, options.python,
                                      options.via, options.precision, options.timeout_seconds);
  if (const auto found = std::ranges::find(live_, key, &Live::key); found != live_.end()) {
    live_.splice(live_.begin(), live_, found);
  } else {
    if (live_.size() == kMostLiveBackends) live_.pop_back();
    live_.push_front({key, start_backend(options, "")});
  }
  return live_.front();
}

Backend& LiveBackends::get(const BackendOptions& options) { return *find(options).backend; }

BackendOffer LiveBackends::offer(const BackendOptions& options) {
  Live& live = find(options);
  const Clock::time_point started = Clock::now();
  if (live.failed_starts >= kStartsBeforeResting && started < live.next_try) {
    throw BackendFailure(live.failure);
  }
  try {
    live.backend->revive();
    BackendOffer offer = live.backend->offer();
    live.failed_starts = 0;
    return offer;
  } catch (const BackendFailure& failure) {
    ++live.failed_starts;
    live.failure = failure.what();
    live.next_try = Clock::now() + (Clock::now() - started) * kRestPerWait;
    throw;
  }
}

}  // namespace assay
