#include "kernels/parallel.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <atomic>
#include <memory>

namespace assay {
namespace {

// About ten microseconds, which is what waking a thread costs.
constexpr int64_t kWorkPerTask = 1 << 15;

std::atomic<int> chosen_limit = 0;

}  // namespace

void set_thread_limit(int threads) {
  static std::unique_ptr<tbb::global_control> control;
  control.reset();
  chosen_limit = threads;
  if (threads > 1) {
    control = std::make_unique<tbb::global_control>(tbb::global_control::max_allowed_parallelism,
                                                    threads);
  }
}

int thread_limit() {
  const int chosen = chosen_limit;
  return chosen > 0 ? chosen : tbb::info::default_concurrency();
}

void detail::parallel_for(int64_t count, int64_t cost, const void* body,
                          void (*call)(const void*, int64_t, int64_t)) {
  if (count <= 0) return;
  const int64_t grain = std::max<int64_t>(kWorkPerTask / std::max<int64_t>(cost, 1), 1);
  if (count < 2 * grain || thread_limit() == 1) return call(body, 0, count);
  tbb::parallel_for(
      tbb::blocked_range<int64_t>(0, count, grain),
      [&](const tbb::blocked_range<int64_t>& range) { call(body, range.begin(), range.end()); });
}

}  // namespace assay
