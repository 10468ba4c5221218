// A net as Caffe and Caffe2 have it: steps in order, which read and overwrite named blobs.
#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "loader/load.h"

namespace assay::blobs {

/// A single value is a list of one.
struct Attribute {
  std::string name;
  Dims integers;
  Tensor reals;  // f32, if there are any
  std::vector<std::string> texts;
};

/// From little-endian bytes. Absent if there are none.
Tensor floats_from(std::string bytes);

struct Step {
  int index = 0;
  std::string name;
  std::string op;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  int weight_count = 0;  // the last inputs, which a Caffe layer holds itself
  std::vector<Attribute> attributes;
  /// How the integers of each input, and of the first output, stand for real numbers.
  std::vector<QuantizationParameters> input_steps;
  QuantizationParameters output_steps;
  Bytes encoded;

  const Attribute* find(std::string_view attribute) const;
  /// `encoded`, with the names that the step has now in the fields of these numbers, and without
  /// the fields `left_out`.
  std::string encode(uint32_t input_field, uint32_t output_field, const Dims& left_out = {}) const;
};

/// `node #3 "conv1" (Convolution)`, for errors.
std::string place_of(const Step& step);

using Names = std::unordered_set<std::string>;

struct Input {
  std::string name;
  Type type;
};

struct Net {
  std::vector<Input> inputs;
  NamedTensors constants;
  std::vector<Step> steps;
  std::vector<std::string> outputs;
  std::unordered_map<std::string, QuantizationParameters> quantization;
  /// The names that mean here what they mean in the file once it has run.
  Names final_names;
  bool is_edited = false;

  /// Whether the file as it stands gives the outputs and `taps`.
  bool file_serves(const std::vector<std::string>& taps) const;
};

/// Gives each value of a blob a name of its own. An input or a constant keeps the blob's name, and
/// otherwise an output does, or else the blob's first value as the steps in place leave it. The
/// others are "blob@N" after the step that writes them. Without outputs, the net gets the values
/// that no step reads; `only_first` counts just each step's first.
void name_values(Net& net, bool only_first);

/// Applies the outputs, the fed tensors and the sizes of `options`. Gives the inputs left out.
Names cut(Net& net, const LoadOptions& options);

}  // namespace assay::blobs
