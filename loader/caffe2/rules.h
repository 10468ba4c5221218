// The registry of Caffe2's operators, and what their families share. Each file in rules/ adds one.
#pragma once

#include "kernels/reduction/pool.h"
#include "loader/blobs/formulas.h"

namespace assay::caffe2 {

using namespace blobs;  // NOLINT(google-build-using-namespace)

const Rules& rules();

void add_detection_rules(Rules& rules);
void add_elementwise_rules(Rules& rules);
void add_image_rules(Rules& rules);
void add_int8_rules(Rules& rules);
void add_linear_rules(Rules& rules);
void add_movement_rules(Rules& rules);
void add_normalization_rules(Rules& rules);
void add_reduction_rules(Rules& rules);
void add_segment_rules(Rules& rules);

inline bool has_channels_last(BlobNode& node) {
  return node.choice<bool>("order",
                           {{"NCHW", false}, {"nchw", false}, {"NHWC", true}, {"nhwc", true}});
}
inline int64_t channel_axis(BlobNode& node) { return has_channels_last(node) ? -1 : 1; }
/// A vector, made to broadcast along the channels of the first input.
inline Expr per_channel(BlobNode& node, Expr vector) {
  return along_axis(vector, channel_axis(node), node.input(0).rank());
}
inline Dims spatial_axes(BlobNode& node) {
  const int last = has_channels_last(node) ? 1 : 0;
  return axis_range(2 - last, node.input(0).rank() - last);
}

/// Those before each spatial axis, then those after.
Dims read_pads(BlobNode& node, size_t axes);

// By the node's arguments, on floats or on integers. `bias` may be empty.
Expr convolution(BlobNode& node, Expr x, Expr filter, Expr bias);
Expr transposed_convolution(BlobNode& node, Expr x, Expr filter, Expr bias);
Expr fully_connected(BlobNode& node, Expr x, Expr weights, Expr bias);
/// On every axis of the first input.
Windows pool_windows(BlobNode& node);
Dim cells_in(const Windows& windows);

}  // namespace assay::caffe2
