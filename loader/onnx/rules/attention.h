// Conventions that ONNX's and onnxruntime's attention operators share.
#pragma once

#include "loader/onnx/rules.h"
#include "lower/attention.h"

namespace assay::onnx {

/// For promises: kUnknown, and no waiting, if even the rank is unknown.
Dim dim_if_known(Expr x, int64_t axis);

/// A positive count.
int64_t read_heads(OnnxNode& node, std::string_view name);

/// The attribute "scale", of operators for which 0 means the default.
std::optional<double> read_nonzero_scale(OnnxNode& node);

/// Features [first, first + count) of the last axis.
Expr features_of(Expr x, Dim first, Dim count);

}  // namespace assay::onnx
