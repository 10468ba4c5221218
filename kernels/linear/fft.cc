#include "kernels/linear/fft.h"

#include <bit>
#include <numbers>
#include <utility>

#include "kernels/vector_math.h"

namespace assay {
namespace {

/// exp(-2πi·k/period) for each k in [0, period). Quarter turns are exact.
ComplexRun roots_of_unity(const std::vector<int64_t>& ks, int64_t period) {
  ComplexRun roots;
  roots.assign_zeros(std::ssize(ks));
  for (size_t i = 0; i < ks.size(); ++i) {
    roots.im[i] = std::numbers::pi / 2 * static_cast<double>(4 * ks[i] % period) /
                  static_cast<double>(period);
  }
  vm::apply(vm::Function::cos, roots.im, roots.re);
  vm::apply(vm::Function::sin, roots.im, roots.im);
  for (size_t i = 0; i < ks.size(); ++i) {
    roots.im[i] = -roots.im[i];
    for (int64_t quarter = 0; quarter < 4 * ks[i] / period; ++quarter) {
      roots.im[i] = -std::exchange(roots.re[i], roots.im[i]);
    }
  }
  return roots;
}

void multiply_runs(ComplexRun& x, const ComplexRun& by) {
  for (size_t i = 0; i < by.re.size(); ++i) {
    const double re = x.re[i] * by.re[i] - x.im[i] * by.im[i];
    x.im[i] = x.re[i] * by.im[i] + x.im[i] * by.re[i];
    x.re[i] = re;
  }
}

void reverse_bits(ComplexRun& x) {
  const size_t count = x.re.size();
  for (size_t i = 1, j = 0; i < count; ++i) {
    size_t bit = count / 2;
    for (; (j & bit) != 0; bit /= 2) j ^= bit;
    j |= bit;
    if (i < j) {
      std::swap(x.re[i], x.re[j]);
      std::swap(x.im[i], x.im[j]);
    }
  }
}

}  // namespace

Fft::Fft(int64_t length) : length_(length), padded_(length) {
  if (!std::has_single_bit<uint64_t>(length)) {
    padded_ = static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * length - 1));
  }
  std::vector<int64_t> ks{0};
  for (int64_t half = 1; half < padded_; half *= 2) {
    for (int64_t k = 0; k < half; ++k) ks.push_back(k * (padded_ / 2 / half));
  }
  twiddles_ = roots_of_unity(ks, padded_);
  if (padded_ == length) return;

  // The square is reduced as an integer: as an angle, it would lose digits.
  ks.resize(length);
  for (int64_t k = 0; k < length; ++k) ks[k] = k * k % (2 * length);
  chirp_ = roots_of_unity(ks, 2 * length);
  chirp_spectrum_.assign_zeros(padded_);
  for (int64_t k = 1 - length; k < length; ++k) {
    const int64_t place = (k + padded_) % padded_;
    chirp_spectrum_.re[place] = chirp_.re[std::abs(k)] / static_cast<double>(padded_);
    chirp_spectrum_.im[place] = -chirp_.im[std::abs(k)] / static_cast<double>(padded_);
  }
  decimate_in_frequency(chirp_spectrum_);
}

/// From natural to bit-reversed order.
void Fft::decimate_in_frequency(ComplexRun& x) const {
  for (int64_t half = padded_ / 2; half > 0; half /= 2) {
    const double* c = &twiddles_.re[half];
    const double* s = &twiddles_.im[half];
    for (int64_t first = 0; first < padded_; first += 2 * half) {
      double* re = &x.re[first];
      double* im = &x.im[first];
#pragma GCC ivdep
      for (int64_t k = 0; k < half; ++k) {
        const double a = re[k] - re[k + half];
        const double b = im[k] - im[k + half];
        re[k] += re[k + half];
        im[k] += im[k + half];
        re[k + half] = a * c[k] - b * s[k];
        im[k + half] = a * s[k] + b * c[k];
      }
    }
  }
}

/// From bit-reversed to natural order.
void Fft::decimate_in_time(double* re, double* im) const {
  for (int64_t half = 1; half < padded_; half *= 2) {
    const double* c = &twiddles_.re[half];
    const double* s = &twiddles_.im[half];
    for (int64_t first = 0; first < padded_; first += 2 * half) {
#pragma GCC ivdep
      for (int64_t k = 0; k < half; ++k) {
        const int64_t i = first + k;
        const double a = re[i + half] * c[k] - im[i + half] * s[k];
        const double b = re[i + half] * s[k] + im[i + half] * c[k];
        re[i + half] = re[i] - a;
        im[i + half] = im[i] - b;
        re[i] += a;
        im[i] += b;
      }
    }
  }
}

void Fft::transform(ComplexRun& x) const {
  if (padded_ == length_) {
    decimate_in_frequency(x);
    return reverse_bits(x);
  }
  multiply_runs(x, chirp_);
  x.re.resize(padded_);
  x.im.resize(padded_);
  decimate_in_frequency(x);
  multiply_runs(x, chirp_spectrum_);
  decimate_in_time(x.im.data(), x.re.data());  // with the parts swapped, this is the inverse
  x.re.resize(length_);
  x.im.resize(length_);
  multiply_runs(x, chirp_);
}

}  // namespace assay
