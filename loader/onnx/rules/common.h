// Attribute conventions that several families of ONNX operators share.
#pragma once

#include "kernels/window.h"
#include "loader/onnx/rules.h"

namespace assay::onnx {

/// The windows of the spatial axes, from strides, dilations, pads and auto_pad.
Windows read_windows(OnnxNode& node, const Dims& sizes);

/// The windows of a pool on every axis, with the channels first.
Windows pool_windows(OnnxNode& node);

/// Axes that were an attribute until they became input `position`. Nothing if they are left out.
std::optional<Dims> read_axes(OnnxNode& node, int position);

/// A convolution by the attributes of Conv. `bias` may be empty.
Expr convolution(OnnxNode& node, Expr x, Expr filter, Expr bias);

/// alpha·a·b + beta·c by the attributes of Gemm.
Expr gemm(OnnxNode& node);

}  // namespace assay::onnx
