#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "kernels/fixed/arithmetic.h"
#include "kernels/linear/matmul.h"
#include "kernels/vector_math.h"

namespace assay {
namespace {

TEST(FixedPoint, MultipliersRoundAsEachKernelDoes) {
  const struct {
    const char* why;
    int64_t x;
    double by;
    int64_t twice, once;
  } cases[] = {
      {"1.25 becomes 1.5 on the way", 5, 0.25, 2, 1},
      {"the first rounding takes a tie up", -5, 0.25, -1, -1},
      {"the second takes it away from zero", -6, 0.25, -2, -1},
      {"a multiplier above 1 shifts left first", 3, 1.5, 5, 5},
      {"a tiny multiplier is zero", INT32_MAX, 0x1p-40, 0, 0},
  };
  for (const auto& c : cases) {
    EXPECT_EQ(fixed::scale_twice(c.x, fixed::multiplier_of(c.by)), c.twice) << c.why;
    EXPECT_EQ(fixed::scale_once(c.x, fixed::multiplier_of(c.by)), c.once) << c.why;
  }
  // 16 bits of 1/3 are 21845 / 65536.
  EXPECT_EQ(fixed::scale_wide(3 << 16, fixed::multiplier_of(1.0 / 3)), 3 * 21845);
}

// The slack of the 16-bit curves rests on these bounds.
TEST(FixedPoint, SixteenBitCurvesStayWithinTheirStatedErrors) {
  for (const int integer_bits : {3, 4}) {
    double logistic_error = 0;
    double tanh_error = 0;
    for (int q = INT16_MIN; q <= INT16_MAX; ++q) {
      const double x = std::ldexp(q, integer_bits - 15);
      const auto error = [](int64_t got, double real) {
        return std::abs(static_cast<double>(got) - 32768 * real);
      };
      logistic_error = std::max(
          logistic_error, error(fixed::logistic(q, integer_bits, 16), 1 / (1 + std::exp(-x))));
      tanh_error = std::max(tanh_error, error(fixed::tanh(q, integer_bits, 16), std::tanh(x)));
    }
    EXPECT_LE(logistic_error, 7.5);
    EXPECT_LE(tanh_error, 13.5);
  }
}

TEST(FixedPoint, IntegerSumsWrapUnlessTheBiasIsWide) {
  const Tensor a = Tensor::from_ints(DType::i16, {5, 5}, Dims(25, 30000));
  for (const auto& [bias, expected] :
       {std::pair<DType, int64_t>{DType::i32, 4'500'000'007 - (int64_t{1} << 32)},
        {DType::i64, 4'500'000'007}}) {
    const Tensors in{a, a, Tensor::from_ints(bias, {}, {7})};
    const Type out = MatMul().infer(Types{Type::of(a), Type::of(a), Type::of(in[2])});
    EXPECT_EQ(MatMul().eval({in, {&out, 1}}).ints(), Dims(25, expected));
  }
}

TEST(VectorLoad, WidensEveryFloat16AsTheGeneralRoutineDoes) {
  Tensor all = Tensor::allocate(DType::f16, {65536});
  const auto codes = all.as_mutable<uint16_t>();
  std::iota(codes.begin(), codes.end(), 0);
  Tensor fast = Tensor::allocate(DType::f64, all.dims());
  for (int64_t first = 0; first < all.size(); first += 64) {
    vm::load(all, first, fast.as_mutable<double>().subspan(first, 64));
  }
  EXPECT_TRUE(identical(fast, Tensor::from_doubles(DType::f64, all.dims(), all.doubles())));
}

}  // namespace
}  // namespace assay
