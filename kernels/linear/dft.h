// The discrete Fourier transform.
#pragma once

#include "ir/op.h"

namespace assay {

/// Operands: x, whose last axis holds a real number or a real and an imaginary part, and the length
/// to which x is cut or padded with zeros along `axis`. An inverse is divided by that length.
struct Dft {
  static constexpr std::string_view kName = "dft";
  int64_t axis = -2;
  bool inverse = false;
  /// The spectrum holds only bins 0 to length / 2. The inverse of such a spectrum is real.
  bool onesided = false;

  std::string attributes() const;
  static Traits traits() { return {.arithmetic = true}; }
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
  Tensor noise(const Call& call, const Tensor& y, const Noise& target) const;
  Tensor undefined(const Call& call, const Tensor& y) const;
};

}  // namespace assay
