#include "kernels/linear/dft.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/blocks.h"
#include "kernels/linear/fft.h"
#include "kernels/parallel.h"
#include "kernels/reduction/rows.h"
#include "kernels/vector_math.h"

namespace assay {
namespace {

constexpr Dim kLongestTransform = Dim{1} << 26;

/// Cuts or pads a row of x to the `length` numbers that are transformed.
void read_signal(const Dft& op, std::span<const double> row, Dim parts, Dim length,
                 ComplexRun& signal) {
  const bool is_half_spectrum = op.inverse && op.onesided;
  signal.assign_zeros(length);
  const Dim count = std::min(std::ssize(row) / parts, is_half_spectrum ? length / 2 + 1 : length);
  for (int64_t k = 0; k < count; ++k) {
    signal.re[k] = row[k * parts];
    if (parts == 2) signal.im[k] = row[k * parts + 1];
    if (!is_half_spectrum) continue;
    const int64_t mirror = (length - k) % length;
    signal.re[mirror] = signal.re[k];
    signal.im[mirror] = mirror == k ? 0 : -signal.im[k];
  }
}

/// A tensor like the result, from `change`, which rewrites each signal in place.
Tensor map_signals(const Dft& op, const Call& call, DType dtype,
                   const std::function<void(ComplexRun&)>& change) {
  const Tensor& x = call.in[0];
  const Dims& dims = call.out[0].dims();
  const Dim length = call.in[1].int_at(0);
  const int axis = normalize_axis(op.axis, x.rank());
  const Rows rows(x, {axis, x.rank() - 1});
  Dims ordered = dims;
  ordered.erase(ordered.begin() + axis);
  ordered.insert(ordered.end() - 1, dims[axis]);
  Tensor y = Tensor::allocate(dtype, ordered);
  const Dim parts = dims.back();
  const Dim results = dims[axis] * parts;
  parallel_for(y.size() / results, 32 * length, [&](int64_t first, int64_t last) {
    std::vector<double> from(x.dim(axis) * x.dim(-1));
    std::vector<double> to(results);
    ComplexRun signal;
    for (int64_t row = first; row < last; ++row) {
      vm::load(rows.elements(), row * std::ssize(from), from);
      read_signal(op, from, x.dim(-1), length, signal);
      change(signal);
      for (int64_t k = 0; k < dims[axis]; ++k) {
        to[k * parts] = signal.re[k];
        if (parts == 2) to[k * parts + 1] = signal.im[k];
      }
      vm::store(to, y, row * results);
    }
  });
  return rows.restore(y);
}

void transform_signal(const Fft& fft, bool inverse, ComplexRun& signal) {
  if (!inverse) return fft.transform(signal);
  signal.re.swap(signal.im);
  fft.transform(signal);
  signal.re.swap(signal.im);
  const auto length = static_cast<double>(signal.re.size());
  for (double& value : signal.re) value /= length;
  for (double& value : signal.im) value /= length;
}

double squared_magnitude(const ComplexRun& x, size_t k) {
  return x.re[k] * x.re[k] + x.im[k] * x.im[k];
}

void fill_signal(double value, ComplexRun& signal) {
  vm::fill(value, signal.re);
  vm::fill(value, signal.im);
}

}  // namespace

std::string Dft::attributes() const {
  return fmt::format("axis={}{}{}", axis, inverse ? ", inverse" : "", onesided ? ", onesided" : "");
}

Type Dft::infer(Operands in) const {
  const Type& x = in[0];
  require(is_float(x.dtype), "{} is not a float", x);
  require(is_integer(in[1].dtype) && (!in[1].shape.is_known() || product(in[1].dims()) == 1),
          "{} is not a length", in[1]);
  Dim length = kUnknown;
  if (in[1].is_constant()) {
    length = in[1].value.int_at(0);
    require(length > 0, "a transform cannot have a length of {}", length);
    if (length > kLongestTransform) {
      unsupported("transforms of more than {} points are not supported", kLongestTransform);
    }
  }
  if (!x.shape.has_rank()) return {DType::f64};
  const int along = normalize_axis(axis, x.rank());
  require(along < x.rank() - 1 && (may_equal(x.dim(-1), 1) || x.dim(-1) == 2),
          "{} has no real or complex signals on axis {}", x, axis);
  Dims dims = x.dims();
  dims[along] = onesided && !inverse && length != kUnknown ? length / 2 + 1 : length;
  dims.back() = onesided && inverse ? 1 : 2;
  return {DType::f64, dims};
}

Tensor Dft::eval(const Call& call) const {
  if (Tensor empty = call.allocate(); empty.size() == 0) return empty;
  const Fft fft(call.in[1].int_at(0));
  return map_signals(*this, call, call.out[0].dtype,
                     [&](ComplexRun& signal) { transform_signal(fft, inverse, signal); });
}

Tensor Dft::noise(const Call& call, const Tensor&, const Noise& target) const {
  const Dim length = call.in[1].int_at(0);
  const Fft fft(length);
  // Each stage of a fast transform adds a roundoff of the typical result; a direct sum adds those
  // of its partial sums. A tone's partial results are as large as its peak, and the errors of their
  // twiddles, whose float32 angles reach π, land in other bins too.
  const double of_typical =
      target.store * std::sqrt(static_cast<double>(std::bit_width<uint64_t>(length))) +
      target.accumulate * std::sqrt(static_cast<double>(length) / 12);
  return map_signals(*this, call, DType::f64, [&](ComplexRun& signal) {
    transform_signal(fft, inverse, signal);
    double total = 0;
    double peak = 0;
    for (int64_t k = 0; k < length; ++k) {
      total += squared_magnitude(signal, k);
      peak = std::max(peak, squared_magnitude(signal, k));
    }
    const double typical = std::sqrt(total / static_cast<double>(length));
    fill_signal(of_typical * typical + target.store * 1.5 * std::sqrt(peak), signal);
  });
}

Tensor Dft::undefined(const Call& call, const Tensor& y) const {
  if (!nan_mask(y)) return {};
  // Which results of such a signal are NaN and which infinite depends on the algorithm.
  return unless_empty(map_signals(*this, call, DType::boolean, [](ComplexRun& signal) {
    double total = 0;
    for (size_t k = 0; k < signal.re.size(); ++k) total += squared_magnitude(signal, k);
    fill_signal(std::isfinite(total) ? 0 : 1, signal);
  }));
}

}  // namespace assay
