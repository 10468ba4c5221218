#include "kernels/linear/matmul.h"

#include <cmath>
#include <cstring>

#include "ir/convert.h"
#include "ir/random.h"
#include "tests/support/ops.h"

namespace assay::test {
namespace {

/// The element of `x` at an index of the shape to which it broadcasts.
double broadcast_element(const Tensor& x, const Dims& index) {
  int64_t position = 0;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t i = index[index.size() - x.rank() + axis];
    position = position * x.dims()[axis] + (x.dims()[axis] == 1 ? 0 : i);
  }
  return x.at(position);
}

/// Compares the bits of about 300 elements, the last among them, with the definition.
testing::AssertionResult follows_matmul_definition(const MatMul& op, const Tensors& in,
                                                   const Tensor& y) {
  const int64_t depth = in[0].dim(op.transpose_a ? -2 : -1);
  const int64_t step = y.size() / std::min<int64_t>(300, 30000 / (depth + 1) + 1) | 1;
  for (int64_t i = y.size() - 1; i >= 0; i -= step) {
    const Dims index = unravel(i, y.dims());
    Dims in_a = index;
    Dims in_b = index;
    in_a.end()[op.transpose_a ? -1 : -2] = index.end()[-2];
    in_b.end()[op.transpose_b ? -2 : -1] = index.back();
    double sum = 0;
    for (int64_t k = 0; k < depth; ++k) {
      in_a.end()[op.transpose_a ? -2 : -1] = in_b.end()[op.transpose_b ? -1 : -2] = k;
      sum += broadcast_element(in[0], in_a) * broadcast_element(in[1], in_b);
    }
    if (in.size() > 2) sum += broadcast_element(in[2], index);
    if (y.at(i) != round_to(y.dtype(), sum)) {
      return testing::AssertionFailure()
             << dims_text(index) << " is " << y.at(i) << ", not " << sum;
    }
  }
  return testing::AssertionSuccess();
}

Tensor random_matrices(Dims batch, Dim rows, Dim columns, bool transpose, uint64_t seed,
                       DType dtype = DType::f32) {
  batch.insert(batch.end(), {transpose ? columns : rows, transpose ? rows : columns});
  return random_tensor(batch, seed, 0, is_float(dtype) ? 1 : 30, dtype);
}

TEST(MatMul, MultipliesByHand) {
  const Tensors in{f32({2, 3}, {1, 2, 3, 4, 5, 6}), f32({3, 1}, {1, 0, -2}), f32({2, 1}, {10, 20})};
  EXPECT_TRUE(holds(evaluate(make_op(MatMul{}), in), {2, 1}, {5, 12}));
}

TEST(MatMul, AnEmptyInnerAxisGivesTheBias) {
  const Tensors in{f32({2, 0}, {}), f32({0, 3}, {}), f32({3}, {1, 2, 3})};
  EXPECT_TRUE(holds(evaluate(make_op(MatMul{}), in), {2, 3}, {1, 2, 3, 1, 2, 3}));
}

TEST(MatMul, FollowsTheDefinitionOnRandomShapesAndTypes) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    RandomBits random(seed);
    const auto flip = [&] { return random.between(0, 1) == 1; };
    const auto size = [&] { return random.between(seed % 20 == 0 ? 0 : 1, flip() ? 4 : 40); };
    const auto dtype = [&] {
      constexpr DType kFloats[] = {DType::f32, DType::f32, DType::f32, DType::f64, DType::f16};
      return seed % 7 == 0 ? DType::i8 : kFloats[random.between(0, 4)];
    };
    const auto broadcasting = [&](Dims dims) {
      for (Dim& dim : dims) dim = flip() ? dim : 1;
      return Dims(dims.begin() + random.between(0, 1), dims.end());
    };
    const MatMul op{flip(), flip()};
    const Dim m = size();
    const Dim k = size();
    const Dim n = size();
    // One draw a statement, since compilers evaluate arguments in different orders.
    const auto operand = [&](Dim rows, Dim columns, bool transposed) {
      const Dims batch = broadcasting({2, 3});
      const DType type = dtype();
      return random_matrices(batch, rows, columns, transposed, random.next(), type);
    };
    Tensors in{operand(m, k, op.transpose_a), operand(k, n, op.transpose_b)};
    if (flip()) {
      const Dims dims = broadcasting(evaluate(make_op(op), in).dims());
      in.push_back(random_tensor(dims, seed, 0, 9, dtype()));
    }
    const Tensor y = evaluate(make_op(op), in, seed % 7 == 0 ? DType::f32 : dtype());
    ASSERT_TRUE(follows_matmul_definition(op, in, y)) << "seed " << seed;
  }
}

TEST(MatMul, GivesTheSameBitsAcrossBlocksThreadsAndInstructionSets) {
  const struct {
    const char* why;
    Dim m, k, n;
    DType a = DType::f32;
  } cases[] = {
      {"several strips, panels and parts of the depth", 27, 300, 53},
      {"true doubles must not be fused", 27, 300, 53, DType::f64},
      {"sums wait between loads, in two bands of rows", 270, 2100, 9},
      {"several blocks of columns", 11, 20, 900},
      {"a row vector", 1, 700, 130},
      {"a column vector", 130, 700, 1},
  };
  for (const auto& c : cases) {
    for (const MatMul op : {MatMul{false, false}, MatMul{true, true}}) {
      const Tensors in{random_matrices({}, c.m, c.k, op.transpose_a, 1, c.a),
                       random_matrices({}, c.k, c.n, op.transpose_b, 2), random_tensor({c.n}, 3)};
      const auto compute = [&] { return evaluate(make_op(op), in, DType::f64); };
      EXPECT_TRUE(follows_matmul_definition(op, in, compute())) << c.why;
      EXPECT_TRUE(same_bits_everywhere(compute)) << c.why;
    }
  }
}

TEST(MatMul, StoresOneNanWhateverItsCause) {
  const Tensors in{f32({2, 2}, {-NAN, HUGE_VAL, 0, 1}), f32({2, 2}, {HUGE_VAL, NAN, 0, 1})};
  const auto compute = [&] { return evaluate(make_op(MatMul{}), in); };
  EXPECT_TRUE(identical(compute(), f32({2, 2}, {NAN, NAN, NAN, NAN})));
  EXPECT_TRUE(same_bits_everywhere(compute));
}

TEST(MatMul, ReadsWeightsAtAnyAddress) {
  const Tensor aligned = random_tensor({300, 300}, 1);
  const Bytes file = Bytes::of("x" + std::string(aligned.bytes().view));
  const Tensor mapped = Tensor::over(DType::f32, {300, 300}, file.part(file.view.substr(1)));
  for (const OpPtr& op : {make_op(MatMul{}), make_op(MatMul{true, true})}) {
    EXPECT_TRUE(identical(evaluate(op, {mapped, mapped}), evaluate(op, {aligned, aligned})));
  }
}

TEST(MatMul, IntegersAreExactAndWrap) {
  const struct {
    const char* why;
    DType operands, result;
    int64_t a, b, expected;  // of a·b + a·b + 1
  } cases[] = {
      {"bytes are summed in 32 bits", DType::u8, DType::i32, 255, 255, 130051},
      {"an exact sum wraps when stored", DType::i16, DType::i32, -32768, -32768, -2147483647},
      {"fp64 would lose the low bits", DType::i32, DType::i32, 2147483647, 2147483647, 3},
      {"64 bits wrap too", DType::i64, DType::i64, (int64_t{1} << 62) + 1, 2, 5},
  };
  for (const auto& c : cases) {
    const Tensor y = evaluate(make_op(MatMul{}), {Tensor::from_ints(c.operands, {1, 2}, {c.a, c.a}),
                                                  Tensor::from_ints(c.operands, {2, 1}, {c.b, c.b}),
                                                  Tensor::from_ints(DType::i32, {}, {1})});
    EXPECT_EQ(y.dtype(), c.result) << c.why;
    EXPECT_EQ(y.int_at(0), c.expected) << c.why;
  }
}

TEST(MatMul, KeepsWhatIsKnownOfTheShape) {
  const Types in{{DType::f32, {kUnknown, 1, 5, kUnknown}},
                 {DType::f16, {3, 4, kUnknown}},
                 {DType::f32, Dims{7}}};
  EXPECT_EQ(to_string(MatMul{}.infer(in)), "f64[?,3,5,7]");
}

TEST(MatMul, RefusesOperandsThatDoNotFit) {
  const Type a{DType::f32, {2, 3}};
  const Type b{DType::f32, {3, 4}};
  const std::pair<Types, const char*> cases[] = {
      {{a, a}, "inner sizes are 3 and 2"},
      {{a, {DType::f32, Dims{3}}}, "each needs two axes"},
      {{a, {DType::i8, {3, 4}}}, "cannot mix floats and integers"},
      {{a, b, b}, "the bias f32[3,4] does not broadcast to the result [2,4]"},
      {{a}, "2 or 3 operands, not 1"},
  };
  for (const auto& c : cases) EXPECT_TRUE(fails_with([&] { MatMul{}.infer(c.first); }, c.second));
}

}  // namespace
}  // namespace assay::test
