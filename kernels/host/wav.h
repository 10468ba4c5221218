#pragma once

#include "ir/op.h"

namespace assay {

/// The operand is one string: a WAV file of 16-bit samples. Gives them as f32 [samples, channels]
/// in [-1, 1), and the i32 sample rate.
struct DecodeWav {
  static constexpr std::string_view kName = "decode_wav";

  static Types infer(Operands in);
  static Tensors eval(const Call& call);
};

}  // namespace assay
