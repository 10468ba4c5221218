// Bounds what one compressed or sparse file may unpack to.
#pragma once

#include <algorithm>
#include <cstdint>

#include "ir/error.h"

namespace assay {

class ExpansionLimit {
 public:
  explicit ExpansionLimit(uint64_t bytes) : limit_(bytes) {}

  // Zeros deflate a thousandfold, so a ratio alone would refuse honest files.
  static ExpansionLimit for_file(uint64_t file_bytes) {
    return ExpansionLimit(std::max<uint64_t>(4ULL << 30, 100 * file_bytes));
  }

  /// Call it before unpacking.
  void take(uint64_t bytes) {
    if (bytes > limit_ - taken_) {
      unsupported("the file unpacks to more than the limit of {} MB; save it without compression",
                  limit_ >> 20);
    }
    taken_ += bytes;
  }

 private:
  uint64_t limit_;
  uint64_t taken_ = 0;
};

}  // namespace assay
