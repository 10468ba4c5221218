// Opens a model file of any format that assay reads.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <unordered_set>
#include <vector>

#include "ir/model.h"

namespace assay {

struct LoadOptions {
  /// The tensors to compute, in place of the file's own outputs.
  std::vector<std::string> outputs;
  /// Tensors that the caller has values for. One that is inside the graph cuts it there, and
  /// becomes an input. Other names are ignored.
  std::vector<std::pair<std::string, Type>> fed;
  /// Sizes for inputs that the file leaves open, by name, so that more shapes can be inferred.
  std::map<std::string, Shape> input_shapes;
  /// For a model that only a backend will run: every node is left opaque.
  bool structure_only = false;
  /// Which entry point of a TFLite or Circle file to load. Empty for the first.
  std::string signature;
  /// The rounding profile of fixed-point operators. Empty for the format's own.
  std::string rounding;
  /// A caffemodel, or Caffe2's init net. Formats that have no second file ignore it.
  std::string weights;
};

struct LoadedModel : Model {
  /// The file for a backend, with its cuts, and with `taps` (in `tensors`) as further outputs.
  std::function<Program(const std::vector<int>& taps)> program;
  /// The file's names that the cuts left out. A value given for one is not needed, but no mistake.
  std::unordered_set<std::string> cut_away;
};

/// The format is recognised by content. Errors name the file. An operator that assay does not know
/// is no error here: see `SourceNode::unsupported`.
LoadedModel load_model(const std::string& path, const LoadOptions& options = {});

/// The operators that assay computes, sorted, under headings such as "ONNX" and "com.microsoft".
std::vector<std::pair<std::string, std::vector<std::string>>> supported_operators();

}  // namespace assay
