// What a model does with an input, which tells what values make sense for it.
#pragma once

#include <vector>

#include "ir/model.h"

namespace assay {

struct InputUses {
  /// It indexes an axis of this size (the smallest, if several).
  Dim index_bound = kUnknown;
  /// It is a count, or meets a root, logarithm or division before anything could change its sign.
  bool must_be_positive = false;
  /// By its name, it says which positions count.
  bool is_mask = false;
  /// It is decoded as a WAV file.
  bool is_wav = false;
  /// It is tested for equality with these.
  std::vector<double> compared_with;
  /// The sizes of the weights that it meets first: one of them may be its own.
  Dims nearby_sizes;
};

/// One for each of `model.inputs`.
std::vector<InputUses> find_input_uses(const Model& model);

}  // namespace assay
