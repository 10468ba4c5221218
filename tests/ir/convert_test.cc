#include "ir/convert.h"

#include <cmath>

#include "tests/support/ops.h"

namespace assay {
namespace {

TEST(Narrow, RoundsOnceToNearestEven) {
  const struct {
    const char* why;
    DType to;
    double x, expected;
  } cases[] = {
      {"a tie goes to the even neighbour", DType::f16, 2049, 2048},
      {"the next tie goes up", DType::f16, 2051, 2052},
      {"float32 would turn this into a tie", DType::f16, 2049 + 0x1p-20, 2050},
      {"half the smallest subnormal ties with zero", DType::f16, 0x1p-25, 0},
      {"a subnormal survives", DType::f16, 0x3p-24, 0x3p-24},
      {"the tie above the largest value overflows", DType::f16, 65520, HUGE_VAL},
      {"eight bits of significand", DType::bf16, 259, 260},
      {"448 has an even significand, so its tie stays", DType::f8e4m3fn, 464, 448},
      {"the bias is one more without infinities", DType::f8e4m3fnuz, 0x1p-10, 0x1p-10},
      {"this format has infinities", DType::f8e5m2, -1e6, -HUGE_VAL},
      {"float4 can only saturate", DType::f4e2m1, 100, 6},
      {"float4's one subnormal", DType::f4e2m1, 0.4, 0.5},
      {"a bare exponent rounds half up", DType::f8e8m0, 3, 4},
      {"and down below that", DType::f8e8m0, 2.9, 2},
      {"integers truncate", DType::i32, -2.9, -2},
      {"four bits wrap", DType::i4, 9, -7},
      {"a fraction is true", DType::boolean, 0.25, 1},
      {"the top half of u64", DType::u64, 0x1.8p63, 0x1.8p63},
  };
  for (const auto& c : cases) EXPECT_EQ(round_to(c.to, c.x), c.expected) << c.why;
  EXPECT_TRUE(std::isnan(round_to(DType::f8e4m3fn, 465)));
  EXPECT_FALSE(std::signbit(round_to(DType::f8e5m2fnuz, -0.0)));
}

TEST(Narrow, EveryFiniteCodeSurvivesARoundTrip) {
  for (const DType type : {DType::f16, DType::bf16, DType::f8e4m3fn, DType::f8e4m3fnuz,
                           DType::f8e5m2, DType::f8e5m2fnuz, DType::f8e8m0, DType::f4e2m1}) {
    double largest = 0;
    for (uint32_t code = 0; code < 1U << bit_width(type); ++code) {
      double value = 0;
      uint32_t again = 0;
      widen(type, reinterpret_cast<const std::byte*>(&code), std::span(&value, 1));
      if (!std::isfinite(value)) continue;
      narrow(std::span<const double>(&value, 1), type, reinterpret_cast<std::byte*>(&again));
      ASSERT_EQ(again, code) << to_string(type);
      largest = std::max(largest, value);
    }
    EXPECT_EQ(largest, highest(type)) << to_string(type);
  }
}

TEST(Narrow, ALargeIntegerIsNotRoundedTwice) {
  // Just above a float32 tie, by less than a double can hold.
  const int64_t x = (int64_t{1} << 60) + (int64_t{1} << 36) + 1;
  EXPECT_EQ(Tensor::from_ints(DType::f32, {}, {x}).at(0), 0x1p60 + 0x1p37);
}

TEST(Tensor, RefusesSizesThatNoMachineHolds) {
  EXPECT_TRUE(test::fails_with([] { Tensor::allocate(DType::f32, {1 << 25, 1 << 25}); }, "MB"));
  EXPECT_TRUE(test::fails_with(
      [] {
        Tensor::allocate(DType::f32, {0, 1LL << 40, 1LL << 40});
      },
      "overflow"));
}

TEST(Shape, BroadcastKeepsWhatIsKnown) {
  EXPECT_EQ(broadcast({kUnknown, 1, kUnknown}, {4, 3, 1}), Shape({4, 3, kUnknown}));
  EXPECT_EQ(broadcast({1}, {2, kUnknown}), Shape({2, kUnknown}));
  EXPECT_FALSE(broadcast(Shape(), {2}).has_rank());
  EXPECT_TRUE(test::fails_with([] { broadcast({2, 3}, {4}); }, "[2,3] with [4]"));
}

}  // namespace
}  // namespace assay
