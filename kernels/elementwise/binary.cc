#include "kernels/elementwise/binary.h"

#include <algorithm>
#include <cmath>

#include "kernels/blocks.h"
#include "kernels/elementwise/exact.h"
#include "kernels/elementwise/floats.h"
#include "kernels/vector_math.h"

namespace assay {
namespace {

using Unsigned = uint64_t;

template <vm::Operation kOperation>
void vectorized(const RealBlocks& blocks) {
  vm::apply(kOperation, blocks.in[0], blocks.in[1], blocks.out);
}

template <double (*kFunction)(double, double)>
void each_real(const RealBlocks& blocks) {
  std::transform(blocks.in[0].begin(), blocks.in[0].end(), blocks.in[1].begin(), blocks.out.begin(),
                 kFunction);
}

void real_power(const RealBlocks& blocks) {
  const auto exponents = blocks.in[1];
  if (std::all_of(exponents.begin(), exponents.end(), [](double b) { return b == 2; })) {
    return vm::apply(vm::Operation::multiply, blocks.in[0], blocks.in[0], blocks.out);
  }
  vectorized<vm::Operation::pow>(blocks);
}

double real_floor_divide(double a, double b) { return std::floor(a / b); }
double real_remainder(double a, double b) {
  return std::fmod(a, b);
}  // exact, so the same anywhere
double real_floor_remainder(double a, double b) {
  const double rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}
double real_prelu(double a, double b) { return a * (a < 0 ? b : 1); }

// Division by zero gives 0, and is marked as undefined.
Unsigned whole_quotient(int64_t a, int64_t b, DType type) {
  if (b == 0) return 0;
  if (!is_signed(type)) return static_cast<Unsigned>(a) / static_cast<Unsigned>(b);
  return b == -1 ? 0 - static_cast<Unsigned>(a) : a / b;
}
Unsigned whole_remainder(int64_t a, int64_t b, DType type) {
  return b == 0 ? 0 : a - whole_quotient(a, b, type) * b;
}
Unsigned whole_floor_quotient(int64_t a, int64_t b, DType type) {
  const bool rounded_up = is_signed(type) && (a < 0) != (b < 0) && whole_remainder(a, b, type) != 0;
  return whole_quotient(a, b, type) - (rounded_up ? 1 : 0);
}
Unsigned whole_floor_remainder(int64_t a, int64_t b, DType type) {
  return b == 0 ? 0 : a - whole_floor_quotient(a, b, type) * b;
}
Unsigned whole_power(int64_t a, int64_t b, DType type) {
  if (b < 0 && is_signed(type) && a != 1 && a != -1) return 0;
  Unsigned result = 1;
  for (Unsigned base = a, exponent = b; exponent != 0; base *= base, exponent >>= 1) {
    if ((exponent & 1) != 0) result *= base;
  }
  return result;
}
bool whole_less(int64_t a, int64_t b, DType type) {
  return type == DType::u64 ? static_cast<Unsigned>(a) < static_cast<Unsigned>(b) : a < b;
}
Unsigned whole_shift_right(int64_t a, int64_t b, DType type) {
  if (is_signed(type)) return a >> std::min<Unsigned>(b, 63);
  return static_cast<Unsigned>(b) < 64 ? static_cast<Unsigned>(a) >> b : 0;
}

template <auto kFunction>
void each_whole(const IntegerBlocks& blocks, DType type) {
  for (size_t i = 0; i < blocks.out.size(); ++i) {
    blocks.out[i] = static_cast<int64_t>(kFunction(blocks.in[0][i], blocks.in[1][i], type));
  }
}

enum class NoiseKind : uint8_t { none, sum, product, quotient, power, library };

struct BinaryRow {
  Operation operation;
  std::string_view name;
  void (*real)(const RealBlocks&);
  NoiseKind rounding;
  void (*integer)(const IntegerBlocks&, DType);
};

// clang-format off
constexpr BinaryRow kBinaryRows[] = {
  {Operation::add, "add", vectorized<vm::Operation::add>, NoiseKind::sum,
   each_whole<[](Unsigned a, Unsigned b, DType) { return a + b; }>},
  {Operation::subtract, "subtract", vectorized<vm::Operation::subtract>, NoiseKind::sum,
   each_whole<[](Unsigned a, Unsigned b, DType) { return a - b; }>},
  {Operation::multiply, "multiply", vectorized<vm::Operation::multiply>, NoiseKind::product,
   each_whole<[](Unsigned a, Unsigned b, DType) { return a * b; }>},
  {Operation::divide, "divide", vectorized<vm::Operation::divide>, NoiseKind::quotient, each_whole<whole_quotient>},
  {Operation::floor_divide, "floor_divide", each_real<real_floor_divide>, NoiseKind::none, each_whole<whole_floor_quotient>},
  {Operation::remainder, "remainder", each_real<real_remainder>, NoiseKind::none, each_whole<whole_remainder>},
  {Operation::floor_remainder, "floor_remainder", each_real<real_floor_remainder>, NoiseKind::product,
   each_whole<whole_floor_remainder>},
  {Operation::pow, "pow", real_power, NoiseKind::power, each_whole<whole_power>},
  {Operation::atan2, "atan2", vectorized<vm::Operation::atan2>, NoiseKind::library, nullptr},
  {Operation::max, "max", vectorized<vm::Operation::max>, NoiseKind::none,
   each_whole<[](int64_t a, int64_t b, DType t) { return whole_less(a, b, t) ? b : a; }>},
  {Operation::min, "min", vectorized<vm::Operation::min>, NoiseKind::none,
   each_whole<[](int64_t a, int64_t b, DType t) { return whole_less(b, a, t) ? b : a; }>},
  {Operation::prelu, "prelu", each_real<real_prelu>, NoiseKind::product,
   each_whole<[](int64_t a, Unsigned b, DType t) { return a * (whole_less(a, 0, t) ? b : 1); }>},
  {Operation::bit_and, "and", nullptr, NoiseKind::none, each_whole<[](int64_t a, int64_t b, DType) { return a & b; }>},
  {Operation::bit_or, "or", nullptr, NoiseKind::none, each_whole<[](int64_t a, int64_t b, DType) { return a | b; }>},
  {Operation::bit_xor, "xor", nullptr, NoiseKind::none, each_whole<[](int64_t a, int64_t b, DType) { return a ^ b; }>},
  {Operation::shift_left, "shift_left", nullptr, NoiseKind::none,
   each_whole<[](Unsigned a, Unsigned b, DType) { return b < 64 ? a << b : 0; }>},
  {Operation::shift_right, "shift_right", nullptr, NoiseKind::none, each_whole<whole_shift_right>},
};
// clang-format on

constexpr bool binary_rows_follow_the_enum() {
  for (size_t i = 0; i < std::size(kBinaryRows); ++i) {
    if (static_cast<size_t>(kBinaryRows[i].operation) != i) return false;
  }
  return kBinaryRows[std::size(kBinaryRows) - 1].operation == Operation::shift_right;
}
static_assert(binary_rows_follow_the_enum());

const BinaryRow& row_of(const Binary& op) { return kBinaryRows[static_cast<size_t>(op.operation)]; }

std::optional<vm::Operation> as_plain(Operation operation) {
  if (operation == Operation::add) return vm::Operation::add;
  if (operation == Operation::subtract) return vm::Operation::subtract;
  if (operation == Operation::multiply) return vm::Operation::multiply;
  if (operation == Operation::divide) return vm::Operation::divide;
  if (operation == Operation::max) return vm::Operation::max;
  if (operation == Operation::min) return vm::Operation::min;
  return std::nullopt;
}

bool divides(Operation operation) {
  return operation >= Operation::divide && operation <= Operation::floor_remainder;
}

void require_same_kind(const Type& a, const Type& b) {
  require(a.dtype == b.dtype || (is_float(a.dtype) && is_float(b.dtype)),
          "the operands {} and {} have different types", a, b);
}

bool all_powers_of_two(const Tensor& x, bool or_zero = false) {
  return all_blocks({&x, 1}, x.dims(), [&](const RealBlocks& blocks) {
    return std::all_of(blocks.in[0].begin(), blocks.in[0].end(), [&](double value) {
      int exponent = 0;
      return std::abs(std::frexp(value, &exponent)) == 0.5 || (or_zero && value == 0);
    });
  });
}

/// Whether a scale that is folded into the terms could round them. It cannot in (1 - mask)·-3e38,
/// where any noise at all would drown the scores that the result is added to.
bool scaling_rounds_terms(const Call& call, const Noise& target) {
  return target.then_scaled &&
         !(all_powers_of_two(call.in[0], true) && all_powers_of_two(call.in[1], true));
}

void multiply_add_block(const RealBlocks& blocks) {
  const bool is_centred = !blocks.in[3].empty();
  if (is_centred) vm::apply(vm::Operation::subtract, blocks.in[0], blocks.in[3], blocks.out);
  vm::multiply_add(is_centred ? blocks.out : blocks.in[0], blocks.in[1], blocks.in[2], blocks.out);
}

}  // namespace

std::string Binary::attributes() const { return std::string(row_of(*this).name); }

Traits Binary::traits() const {
  return {.arithmetic = true,
          .elementwise = true,
          .step = divides(operation) && operation != Operation::divide};
}

Type Binary::infer(Operands in) const {
  require_same_kind(in[0], in[1]);
  const BinaryRow& row = row_of(*this);
  const DType type = in[0].dtype;
  require(is_float(type) ? row.real != nullptr : type != DType::string && row.integer != nullptr,
          "{} is not defined on {}", row.name, in[0]);
  return {compute_type(type), broadcast(in[0].shape, in[1].shape)};
}

Tensor Binary::eval(const Call& call) const {
  const Type& y = call.out[0];
  const BinaryRow& row = row_of(*this);
  if (const auto plain = as_plain(operation)) {
    if (Tensor result = in_float32(*plain, call.in[0], call.in[1], y)) return result;
  }
  if (is_float(y.dtype)) return map_reals(call.in, y.dtype, y.dims(), row.real);
  return map_integers(call.in, y.dtype, y.dims(),
                      [&](const IntegerBlocks& blocks) { row.integer(blocks, y.dtype); });
}

Tensor Binary::noise(const Call& call, const Tensor& y, const Noise& target) const {
  const BinaryRow& row = row_of(*this);
  const double u = target.store;
  const auto relative_to_result = [&](double roundoffs) {
    return map_elements(
        DType::f64, [&](double result) { return roundoffs * u * std::abs(result); }, y);
  };
  switch (row.rounding) {
    case NoiseKind::none:
      return {};
    case NoiseKind::sum:
      // Relative to the terms, not the sum: compilers reorder sums, and fold a later scale into
      // the terms, which then round before they cancel.
      if (!scaling_rounds_terms(call, target) && all_exact(call, target, row.real)) return {};
      return map_elements(
          DType::f64, [u](double a, double b, double) { return u * (std::abs(a) + std::abs(b)); },
          call.in[0], call.in[1], y);
    case NoiseKind::product:
      return all_exact(call, target, row.real) ? Tensor() : relative_to_result(1);
    case NoiseKind::quotient:
      // Runtimes multiply by the reciprocal, which is exact only for a power of two.
      if ((target.on_constants || all_powers_of_two(call.in[1])) &&
          all_exact(call, target, row.real)) {
        return {};
      }
      return relative_to_result(1);
    case NoiseKind::power:
      // exp(b·ln a) rounds its exponent, which is ln y. The binade of y bounds that logarithm.
      if (target.on_constants && all_exact(call, target, row.real)) return {};
      return map_elements(
          DType::f64,
          [u](double result) {
            int binade = 0;
            std::frexp(result, &binade);
            return u * std::abs(result) * (2 + 0.7 * std::abs(binade - 0.5));
          },
          y);
    case NoiseKind::library:
      return relative_to_result(2);
  }
  return {};
}

Tensor Binary::undefined(const Call& call, const Tensor& y) const {
  if (operation == Operation::max || operation == Operation::min) return nan_mask(y);
  if (is_float(y.dtype())) return {};
  const bool shifts = operation == Operation::shift_left || operation == Operation::shift_right;
  if (!shifts && !divides(operation) && operation != Operation::pow) return {};
  const auto is_open = [&](double a, double b, double) {
    if (shifts) return b < 0 || b >= bit_width(y.dtype());
    if (operation != Operation::pow) return b == 0 || (b == -1 && a == lowest(y.dtype()));
    // Runtimes take an integer power in floating point, and cast the result.
    return std::abs(vm::apply(vm::Operation::pow, a, b)) > std::min(highest(y.dtype()), 0x1p53);
  };
  return unless_empty(map_elements(DType::boolean, is_open, call.in[0], call.in[1], y));
}

Type MultiplyAdd::infer(Operands in) {
  Shape shape = Dims();
  for (const Type& operand : in) {
    require(is_float(operand.dtype), "{} is not a float", operand);
    shape = broadcast(shape, operand.shape);
  }
  return {DType::f64, shape};
}

Tensor MultiplyAdd::eval(const Call& call) {
  return map_reals(call.in, call.out[0].dtype, call.out[0].dims(), multiply_add_block);
}

Tensor MultiplyAdd::noise(const Call& call, const Tensor& y, const Noise& target) {
  if (call.in.size() == 4) {
    // a·b and m·b each round, and so does the division by a root that gave b.
    return map_reals(call.in, DType::f64, y.dims(), [u = target.store](const RealBlocks& blocks) {
      const auto& [a, b, c, m] = blocks.in;
      for (size_t i = 0; i < blocks.out.size(); ++i) {
        blocks.out[i] =
            u * (2 * (std::abs(a[i]) + std::abs(m[i])) * std::abs(b[i]) + std::abs(c[i]));
      }
    });
  }
  if (!target.then_scaled && all_exact(call, target, multiply_add_block) &&
      all_exact(call, target, vectorized<vm::Operation::multiply>)) {
    return {};
  }
  // The rules of a product and a sum, with y - c for the product.
  const auto sigma = [u = target.store](double c, double result) {
    return u * (1.5 * std::abs(result - c) + std::abs(c));
  };
  return map_elements(DType::f64, sigma, call.in[2], y);
}

std::string Compare::attributes() const {
  constexpr const char* kNames[] = {"equal", "not_equal", "less", "less_equal"};
  return kNames[static_cast<size_t>(relation)];
}

Type Compare::infer(Operands in) const {
  require_same_kind(in[0], in[1]);
  require(in[0].dtype != DType::string || relation <= Relation::not_equal, "strings have no order");
  return {DType::boolean, broadcast(in[0].shape, in[1].shape)};
}

Tensor Compare::eval(const Call& call) const {
  const bool if_less = relation != Relation::equal;
  const bool if_equal = relation == Relation::equal || relation == Relation::less_equal;
  const bool otherwise = relation == Relation::not_equal;
  const DType type = call.in[0].dtype();
  const auto compare = [&](const auto& blocks, auto less) {
    for (size_t i = 0; i < blocks.out.size(); ++i) {
      const auto a = blocks.in[0][i];
      const auto b = blocks.in[1][i];
      blocks.out[i] = less(a, b) ? if_less : (a == b ? if_equal : otherwise);
    }
  };
  const Dims& dims = call.out[0].dims();
  if (is_float(type)) {
    return map_reals(call.in, DType::boolean, dims,
                     [&](const RealBlocks& blocks) { compare(blocks, std::less<>()); });
  }
  return map_integers(call.in, DType::boolean, dims, [&](const IntegerBlocks& blocks) {
    compare(blocks, [&](int64_t a, int64_t b) { return whole_less(a, b, type); });
  });
}

}  // namespace assay
