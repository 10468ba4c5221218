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
    /// It may hold sizes, so only the values of the trial are known to run.
    bool is_fixed = false;
  };
  std::vector<Input> inputs;
  std::vector<Dims> sizes;
  int length_axis = kNone;
  std::vector<size_t> picks;  // for each of `sizes`, then for each of `inputs`

  /// Fixed inputs take their values from `fixed_seed`. The trial's is 0.
  Tensors operator()(uint64_t seed, uint64_t fixed_seed = 0) const;
};

/// Fixed inputs follow the seed too if the reference runs on that.
Tensors draw_inputs(const Model& model, const Recipe& recipe, uint64_t seed);

/// Changes `recipe` until the reference runs on it, or throws. Then it makes open axes shorter if
/// the run is very large, and floats smaller if the outputs blow up.
void try_out(const Model& model, Recipe& recipe);

}  // namespace assay
