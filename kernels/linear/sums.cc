#include "kernels/linear/sums.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "kernels/parallel.h"

namespace assay::linear {
namespace {

double largest_magnitude(const Tensor& x) {
  if (bit_width(x.dtype()) <= 16) return std::max(-lowest(x.dtype()), highest(x.dtype()));
  double largest = 0;
  std::array<double, 512> block;
  for (int64_t first = 0; first < x.size(); first += block.size()) {
    const auto values = std::span(block).first(std::min<int64_t>(block.size(), x.size() - first));
    x.read(first, values);
    for (const double value : values) largest = std::max(largest, std::abs(value));
  }
  return largest;
}

/// `Tensor::at`, without its calls for the type that walks spend their time on.
double element(const Tensor& x, int64_t position) {
  if (x.dtype() != DType::f32) return x.at(position);
  float value = 0;
  std::memcpy(&value, x.data() + position * sizeof value, sizeof value);
  return value;
}

}  // namespace

Terms terms_of(std::span<const Tensor> in, const Factors& factors) {
  Terms terms{.bias = in.size() > 2 ? in[2].at(factors.bias) : 0};
  terms.products.reserve(factors.pairs.size());
  for (const auto& [a, b] : factors.pairs) {
    terms.products.push_back(element(in[0], a) * element(in[1], b));
  }
  return terms;
}

DType sum_type(Operands in) {
  require(in.size() == 2 || in.size() == 3, "a product takes 2 or 3 operands, not {}", in.size());
  for (const Type& operand : in) {
    if (operand.dtype == DType::unknown) throw NotYetKnown();
    require(!operand.is_list() && (is_float(operand.dtype) || is_integer(operand.dtype)),
            "a product takes tensors of numbers, not {}", operand);
    require(is_float(operand.dtype) == is_float(in[0].dtype),
            "a product cannot mix floats and integers: {} and {}", in[0], operand);
  }
  if (is_float(in[0].dtype)) return DType::f64;
  if (in.size() > 2 && in[2].dtype == DType::i64) return DType::i64;
  const DType wider = bit_width(in[1].dtype) > bit_width(in[0].dtype) ? in[1].dtype : in[0].dtype;
  return bit_width(wider) <= 16 ? DType::i32 : wider;
}

bool needs_wrapping_sums(std::span<const Tensor> in, int64_t depth) {
  if (is_float(in[0].dtype())) return false;
  const double products = largest_magnitude(in[0]) * largest_magnitude(in[1]);
  const double bias = in.size() > 2 ? largest_magnitude(in[2]) : 0;
  // One bit is spare for the rounding of this bound, and one for wrapping in a vector.
  return static_cast<double>(depth) * products + bias >= 0x1p50;
}

Tensor wrapping_sums(const Call& call, const FactorsOf& factors_of) {
  Tensor y = call.allocate();
  const auto bits = [&](int operand, int64_t position) {
    return static_cast<uint64_t>(call.in[operand].int_at(position));
  };
  parallel_for(y.size(), 1024, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      const Factors factors = factors_of(i, TermOrder::channels_first);
      uint64_t sum = call.in.size() > 2 ? bits(2, factors.bias) : 0;
      for (const auto& [a, b] : factors.pairs) sum += bits(0, a) * bits(1, b);
      const auto wrapped = static_cast<int64_t>(sum);
      y.write(i, std::span(&wrapped, 1));
    }
  });
  return y;
}

}  // namespace assay::linear
