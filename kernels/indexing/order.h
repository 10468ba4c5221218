// One order on the elements of every type, for the operators that rank them.
#pragma once

#include <functional>
#include <span>

#include "kernels/reduction/rows.h"

namespace assay {

/// Integers that compare as the elements from `first` on do. Both zeros get one key, and every NaN
/// the largest. Keys of strings tell only whether they are equal.
void read_keys(const Tensor& x, int64_t first, std::span<int64_t> keys);

/// Calls `work` on several threads with the keys of some whole rows, which must not be empty.
/// `descending` gives the largest element the smallest key.
void for_each_key_chunk(const Rows& rows, bool descending,
                        const std::function<void(int64_t first_row, std::span<int64_t>)>& work);

/// Marks, in a tensor of `dims`, whatever comes from a row of `x` along `axis` that holds a NaN.
/// `dims` are those of `x`, but for that axis. No tensor if `x` has no NaN.
Tensor rows_with_nan(const Tensor& x, int64_t axis, const Dims& dims);

}  // namespace assay
