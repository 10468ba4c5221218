// The conventions that Caffe2 took over from Caffe.
#pragma once

#include "kernels/window.h"
#include "loader/blobs/node.h"

namespace assay::blobs {

inline double number(int64_t value) { return static_cast<double>(value); }

/// A pooling window whose count is rounded up. A last window that would start outside the input is
/// dropped only if `is_padded`; otherwise it stays, and is empty.
Window rounded_up(Window window, bool is_padded);

/// `b`, given trailing axes so that its first lies along `axis` of `x`.
Expr aligned_with(Expr x, int64_t axis, Expr b);
/// The axes of `x` from `first` on.
Dims axes_from(Expr x, int64_t first);
/// Those axes as one.
Expr flattened_from(Expr x, int64_t first);

/// `dense`, for an `x` that may be a single vector.
Expr dense_rows(Expr x, Expr weights, Expr bias);

/// All the node's inputs, combined in order.
Expr fold(const BlobNode& node, Operation operation);
Expr repeat_along(Expr x, int64_t axis, int64_t times);
/// Deals the channels of each group out to all groups.
Expr shuffle_channels(Expr x, int64_t axis, int64_t groups);
/// Copies the nearest cell below, for scales of the two `axes`.
Expr enlarge(const BlobNode& node, Expr x, const Dims& axes, const std::vector<double>& scales);

/// The number of images in a batch, for a rule that goes through them one by one.
Dim image_count(Expr batch);

}  // namespace assay::blobs
