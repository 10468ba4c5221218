// Where in a tensor the wrong elements lie.
#pragma once

#include "harness/explain/trace.h"

namespace assay::diagnosis {

struct Pattern {
  /// "all in channel 11", "all on the border; 3 are NaN, the first at [0,2]". It may be empty.
  std::string text;
  /// For each axis, the index that every wrong element has, or kNone.
  Dims shared;
};

/// `wrong` is sorted and not empty. `channel_axis` may be kNone.
Pattern pattern_of(const Tensor& got, const std::vector<int64_t>& wrong, int channel_axis);

/// "all where x is above 88.7", if an operand's value tells the wrong elements from the rest.
std::string operand_pattern(const Trace& trace, const std::vector<int64_t>& wrong);

}  // namespace assay::diagnosis
