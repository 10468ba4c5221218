// What is generated for a model: a pick among the candidates for each open axis and for each
// input's fill, and the trial runs that settle those picks.
#pragma once

#include <string>
#include <vector>

#include "harness/inputs/fill.h"

namespace assay {

struct Recipe {
  struct Input {
    std::string name;
    Type type;
    std::vector<int> axes;  // in `sizes`
    std::vector<Fill> fills;
    /// Only the values of the trial are known to run, so every seed gets those.
    bool is_fixed = false;
  };
  std::vector<Input> inputs;
  std::vector<Dims> sizes;
  int length_axis = kNone;
  std::vector<size_t> picks;  // for each of `sizes`, then for each of `inputs`

  Tensors operator()(uint64_t seed) const;
};

/// Changes `recipe` until the reference runs on it, or throws. Then it makes open axes shorter if
/// the run is very large, and floats smaller if the outputs blow up.
void try_out(const Model& model, Recipe& recipe);

}  // namespace assay
