#include "kernels/host/random.h"

#include <algorithm>
#include <numbers>
#include <numeric>
#include <random>

#include "kernels/blocks.h"
#include "kernels/movement/shapes.h"
#include "kernels/movement/strided_copy.h"
#include "kernels/vector_math.h"

namespace assay {
namespace {

// The standard fixes the bits of this engine, though not those of its distributions.
Tensor uniform_draws(std::mt19937& engine, const Dims& dims) {
  Tensor draws = Tensor::allocate(DType::f64, dims);
  for (double& draw : draws.as_mutable<double>()) {
    const uint64_t high = engine() >> 5;
    const uint64_t low = engine() >> 6;
    draw = static_cast<double>(high << 26 | low) * 0x1p-53;
  }
  return draws;
}

/// Box and Muller's transform of two uniform draws.
void normal_block(const RealBlocks& blocks) {
  std::array<double, kBlockSize> buffer;
  const vm::Out radius = std::span(buffer).first(blocks.out.size());
  for (size_t i = 0; i < radius.size(); ++i) {
    radius[i] = 1 - blocks.in[0][i];
    blocks.out[i] = 2 * std::numbers::pi * blocks.in[1][i];
  }
  vm::apply(vm::Function::log, radius, radius);
  vm::apply(vm::Function::cos, blocks.out, blocks.out);
  for (size_t i = 0; i < radius.size(); ++i) blocks.out[i] *= std::sqrt(-2 * radius[i]);
}

Tensor chosen_classes(const Tensor& draws, const Tensor& weights) {
  Tensor classes = Tensor::allocate(DType::i64, draws.dims());
  if (classes.size() == 0) return classes;
  std::vector<double> bounds(weights.dim(1));
  const Dim samples = draws.dim(1);
  for (int64_t row = 0; row < draws.dim(0); ++row) {
    weights.read(row * weights.dim(1), bounds);
    std::partial_sum(bounds.begin(), bounds.end(), bounds.begin());
    for (int64_t i = row * samples; i < (row + 1) * samples; ++i) {
      const double point = draws.as<double>()[i] * bounds.back();
      classes.as_mutable<int64_t>()[i] =
          std::upper_bound(bounds.begin(), bounds.end() - 1, point) - bounds.begin();
    }
  }
  return classes;
}

}  // namespace

std::string Random::attributes() const {
  constexpr const char* kNames[] = {"uniform", "normal", "categorical"};
  return fmt::format("{}, seed={}", kNames[static_cast<size_t>(distribution)], seed);
}

Type Random::infer(Operands in) const {
  const Shape shape = shape_from(in[0]);
  if (distribution != Distribution::categorical) return {DType::f64, shape};
  const Type& weights = in[1];
  require(is_float(weights.dtype) && may_equal(weights.shape, Shape{shape.dim(0), kUnknown}) &&
              (!weights.shape.has_rank() || weights.dim(1) != 0),
          "{} is not a matrix with the weights of at least one class", weights);
  return {DType::i64, shape};
}

Tensor Random::eval(const Call& call) const {
  std::mt19937 engine(seed);
  const Dims& dims = call.out[0].dims();
  Tensor draws = uniform_draws(engine, dims);
  if (distribution == Distribution::uniform) return draws;
  if (distribution == Distribution::categorical) return chosen_classes(draws, call.in[1]);
  return map_reals(std::array{draws, uniform_draws(engine, dims)}, DType::f64, dims, normal_block);
}

Tensor Unspecified::eval(const Call& call) {
  // A copy, since a verdict looks past an operator that hands on its operand's buffer.
  return converted(call.in[0], call.out[0].dtype).clone();
}

Tensor Unspecified::undefined(const Call&, const Tensor& y) {
  return broadcast_to(Tensor::scalar(DType::boolean, 1), y.dims());
}

}  // namespace assay
