#include "kernels/movement/movement.h"

#include <rapidcheck.h>

#include "ir/random.h"
#include "kernels/indexing/gather.h"
#include "kernels/movement/pad.h"
#include "kernels/movement/shapes.h"
#include "tests/support/ops.h"

namespace assay {
namespace {

using namespace test;  // NOLINT(google-build-using-namespace)

TEST(Transpose, MovesEveryElementWhereItsIndexSays) {
  EXPECT_TRUE(rc::check([](uint64_t seed) {
    RandomBits random(seed);
    Dims dims(random.between(0, 4));
    for (Dim& size : dims) size = random.between(1, dims.size() < 3 ? 70 : 7);
    Dims order = axis_range(0, static_cast<int>(dims.size()));
    for (int64_t i = 1; i < std::ssize(order); ++i)
      std::swap(order[i], order[random.between(0, i)]);
    const Tensor y = evaluate(make_op(Transpose{order}), {counting(dims, DType::i16)});
    const Dims strides = strides_of(dims);
    for (int64_t i = 0; i < y.size(); ++i) {
      const Dims index = unravel(i, y.dims());
      int64_t source = 0;
      for (size_t axis = 0; axis < order.size(); ++axis)
        source += index[axis] * strides[order[axis]];
      RC_ASSERT(y.int_at(i) == source);
    }
  }));
}

TEST(Slice, ClampsLikePython) {
  const struct {
    int64_t start, end, step;
    std::vector<double> expected;
  } cases[] = {
      {1, INT64_MAX, 2, {1, 3}},
      {-2, 100, 1, {3, 4}},
      {INT64_MAX, INT64_MIN, -2, {4, 2, 0}},
      {3, 1, 1, {}},
      {4, 0, INT64_MIN, {4}},
      {0, 5, INT64_MAX, {0}},
  };
  for (const auto& c : cases) {
    const Tensor y = evaluate(make_op(Slice{{0}}), {counting({5}), i64({1}, {c.start}),
                                                    i64({1}, {c.end}), i64({1}, {c.step})});
    EXPECT_TRUE(holds(y, {std::ssize(c.expected)}, c.expected)) << c.start << ":" << c.end;
  }
}

TEST(Pad, RepeatsByEachBorderRule) {
  const struct {
    Border border;
    int64_t before, after;
    std::vector<double> expected;
  } cases[] = {
      {Border::constant, 1, -1, {9, 0, 1}},
      {Border::edge, 2, 1, {0, 0, 0, 1, 2, 2}},
      {Border::reflect, 4, 1, {0, 1, 2, 1, 0, 1, 2, 1}},
      {Border::symmetric, 2, 2, {1, 0, 0, 1, 2, 2, 1}},
      {Border::wrap, 4, 1, {2, 0, 1, 2, 0, 1, 2, 0}},
  };
  for (const auto& c : cases) {
    const Tensor y = evaluate(make_op(Pad{{0}, c.border}),
                              {counting({3}), f32({}, {9}), i64({2}, {c.before, c.after})});
    EXPECT_TRUE(holds(y, {std::ssize(c.expected)}, c.expected));
  }
}

TEST(Gather, PairsBatchAxesAndChecksIndices) {
  EXPECT_TRUE(holds(evaluate(make_op(Gather{1, 1}), {counting({2, 3}), i64({2, 2}, {2, 0, -1, 1})}),
                    {2, 2}, {2, 0, 5, 4}));
  EXPECT_TRUE(fails_with(
      [] {
        evaluate(make_op(Gather{}), {counting({3}), i64({}, {3})});
      },
      "index 3 is out of range"));
}

TEST(ShapeRules, KeepWhatIsKnown) {
  const Type open{DType::f32, {kUnknown, 3, 4}};
  EXPECT_EQ(Reshape{true}.infer(Types{open, Type::of_sizes({0, -1})}).shape, Shape({kUnknown, 12}));
  EXPECT_EQ(Reshape{}.infer(Types{open, Type::of_sizes({std::nullopt, 6})}).shape,
            Shape({kUnknown, 6}));
  const Type fill{DType::f32, Dims()};
  const Type amounts{DType::i64, {4}};
  EXPECT_EQ((Pad{{0, 2}}.infer(Types{open, fill, amounts}).shape), Shape({kUnknown, 3, kUnknown}));
  EXPECT_EQ(Concat{1}.infer(Types{open, {DType::f32, {2, 5, kUnknown}}}).shape, Shape({2, 8, 4}));
}

}  // namespace
}  // namespace assay
