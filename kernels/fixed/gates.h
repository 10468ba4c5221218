// The fixed-point functions inside TFLite's integer LSTM, to the bit. Operands and results are i32
// tensors; an operand is saturated to 16 bits.
#pragma once

#include "ir/op.h"

namespace assay {

/// The logistic function or tanh, from `integer_bits` before the point to a 16-bit fraction.
struct FixedGate {
  static constexpr std::string_view kName = "fixed_gate";
  bool is_tanh = false;
  int integer_bits = 3;

  std::string attributes() const;
  static Traits traits() { return {.elementwise = true}; }
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
};

/// Each row of the last axis with zero mean and unit variance, in steps of 2^-10.
struct FixedNormalize {
  static constexpr std::string_view kName = "fixed_normalize";
  int64_t variance_of_flat_rows = 1;

  static Type infer(Operands in);
  Tensor eval(const Call& call) const;
};

}  // namespace assay
