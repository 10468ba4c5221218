// The sizes that `--shape` gives: NAME=1x3x8x8 for an input, or AXIS_NAME=8 for a named axis.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/model.h"

namespace assay {

struct GivenShapes {
  std::map<std::string, Dims> of_input;
  std::map<std::string, Dim> of_axis;

  /// The type of a model input, with the sizes that are given.
  Type applied_to(const SourceTensor& input) const;
};

GivenShapes parse_shapes(const Model& model, const std::vector<std::string>& arguments);
/// The shape of each input, as `LoadOptions` takes them.
std::map<std::string, Shape> input_shapes(const Model& model,
                                          const std::vector<std::string>& arguments);

/// A Caffe or Caffe2 net takes inputs of any size, and is loaded for the sizes that it gets.
inline bool has_default_sizes(const Model& model) { return model.format.starts_with("caffe"); }

}  // namespace assay
