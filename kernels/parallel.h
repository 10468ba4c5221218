// The one way in which assay uses threads. Callers split outputs, never a sum, so that the number
// of threads cannot change a result.
#pragma once

#include <cstdint>

namespace assay {

/// Bounds the threads of the whole process; 0 means one for each core.
void set_thread_limit(int threads);
int thread_limit();

namespace detail {
void parallel_for(int64_t count, int64_t cost, const void* body,
                  void (*call)(const void*, int64_t, int64_t));
}

/// Calls `body(first, last)` on ranges that cover [0, count). `cost` is the rough number of
/// simple operations for one item; work too small to repay a thread stays on the caller's.
template <class Body>
void parallel_for(int64_t count, int64_t cost, const Body& body) {
  detail::parallel_for(count, cost, &body, [](const void* erased, int64_t first, int64_t last) {
    (*static_cast<const Body*>(erased))(first, last);
  });
}

}  // namespace assay
