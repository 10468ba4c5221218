// Edits of an ONNX model. The weights stay where they are, in the mapped file.
#pragma once

#include "loader/load.h"
#include "loader/onnx/proto.h"

namespace assay::onnx {

/// Gives the graph the inputs and outputs of `options`, and drops what they no longer need.
/// Gives the names of the inputs that are dropped.
std::unordered_set<std::string> cut(ModelProto& model, const LoadOptions& options);

/// An AttributeProto.
std::string write_attribute(const Attribute& attribute);

/// The model as files, with the named tensors as further outputs. Without edits or taps, these are
/// the original bytes.
Program program_with_taps(const ModelProto& model, const std::vector<std::string>& taps);

}  // namespace assay::onnx
