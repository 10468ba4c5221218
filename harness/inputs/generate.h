// Seeded inputs that suit a model.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ir/model.h"

namespace assay {

/// Chooses a size for each open axis that `shapes` (NAME=1x3x8x8 or AXIS_NAME=8) does not give, and
/// a range for each input, from what the graph does with it. Where the first choice does not run on
/// the reference, it tries others. The generator gives the same bits for the same seed everywhere.
std::function<Tensors(uint64_t seed)> input_generator(const Model& model,
                                                      const std::vector<std::string>& shapes);

}  // namespace assay
