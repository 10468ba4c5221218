// A forward Fourier transform of any length in O(n log n), with the same bits on every machine.
#pragma once

#include <cstdint>
#include <vector>

namespace assay {

/// Complex numbers with their parts apart, so that loops over them vectorize.
struct ComplexRun {
  std::vector<double> re;
  std::vector<double> im;

  void assign_zeros(int64_t count) {
    re.assign(count, 0);
    im.assign(count, 0);
  }
};

/// Radix 2 for powers of two. Other lengths become Bluestein's convolution with a chirp.
class Fft {
 public:
  explicit Fft(int64_t length);
  /// Transforms `x`, which has that length, in place.
  void transform(ComplexRun& x) const;

 private:
  void decimate_in_frequency(ComplexRun& x) const;
  void decimate_in_time(double* re, double* im) const;

  int64_t length_;
  int64_t padded_;       // a power of two
  ComplexRun twiddles_;  // those of the stage with halves of h elements start at h
  ComplexRun chirp_;
  ComplexRun chirp_spectrum_;  // in bit-reversed order, and divided by `padded_`
};

}  // namespace assay
