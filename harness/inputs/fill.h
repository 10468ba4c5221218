// The ways in which a generated input is filled.
#pragma once

#include <vector>

#include "harness/inputs/uses.h"

namespace assay {

struct Fill {
  enum class Kind : uint8_t {
    bell,      // mean 0 and standard deviation `high`
    uniform,   // in [low, high]
    mask,      // ones, then some zeros at the end of each row
    counting,  // low, low + 1, ...
    sizes,     // ones, then `low`: a shape that keeps every element if that is -1
    length,    // the open size of the sequences
    wav,       // a file with a second of noise
  };
  Kind kind = Kind::bell;
  double low = 0;
  double high = 0;
};

/// The fills to try for an input, the likeliest first.
std::vector<Fill> fills_for(const SourceTensor& input, const InputUses& uses);

Tensor filled(DType dtype, const Dims& dims, const Fill& fill, Dim length, uint64_t seed);

}  // namespace assay
