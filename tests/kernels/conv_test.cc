// Convolution and its transpose against their definitions, in every layout.
#include "kernels/linear/conv.h"

#include <cmath>

#include "ir/convert.h"
#include "ir/random.h"
#include "kernels/linear/conv_transpose.h"
#include "tests/support/ops.h"

namespace assay::test {
namespace {

/// Axis i of the result is axis order[i] of `x`.
Tensor with_axes(const Tensor& x, const Dims& order) {
  const Dims strides = strides_of(x.dims());
  Dims dims;
  Dims positions{0};
  for (const int64_t axis : order) {
    dims.push_back(x.dim(axis));
    Dims longer;
    for (const int64_t outer : positions) {
      for (int64_t i = 0; i < dims.back(); ++i) longer.push_back(outer + i * strides[axis]);
    }
    positions = std::move(longer);
  }
  std::vector<double> values;
  for (const int64_t position : positions) values.push_back(x.at(position));
  return Tensor::from_doubles(x.dtype(), dims, values);
}

Tensor second_axis_last(const Tensor& x) {
  Dims order = axis_range(1, x.rank());
  order[0] = 0;
  order.push_back(1);
  return with_axes(x, order);
}

/// Whether `op` on rearranged operands gives `y`, rearranged, and likewise for its noise.
template <class Convolution>
testing::AssertionResult same_in_layout(Convolution op, Tensors in, Tensor y, bool channels_last,
                                        FilterLayout filter) {
  const auto noise = [&] {
    return op.noise({in, Types{{y.dtype(), y.dims()}}}, y, {.then_scaled = true});
  };
  const bool has_noise = is_float(y.dtype()) && y.size() > 0;
  Tensor sigma = has_noise ? noise() : y;
  op.channels_last = channels_last;
  op.filter = filter;
  if (channels_last) {
    for (Tensor* x : {in.data(), &y, &sigma}) *x = second_axis_last(*x);
  }
  if (filter == FilterLayout::ohwi) in[1] = second_axis_last(in[1]);
  if (filter == FilterLayout::hwio) {
    Dims order = axis_range(2, in[1].rank());
    order.insert(order.end(), {1, 0});
    in[1] = with_axes(in[1], order);
  }
  if (!identical(evaluate(make_op(op), in, y.dtype()), y)) {
    return testing::AssertionFailure() << "other bits with " << op.attributes();
  }
  return has_noise ? holds(noise(), y.dims(), sigma.doubles(), 1e-15) : testing::AssertionSuccess();
}

/// One element of a channels-first convolution with given padding, or of its transpose.
double defined_element(const Windows& windows, int64_t groups, bool transposed, const Tensors& in,
                       const Dims& index) {
  const Tensor& x = in[0];
  const Tensor& w = in[1];
  const Dims space(x.dims().begin() + 2, x.dims().end());
  const Dims window(w.dims().begin() + 2, w.dims().end());
  const int64_t inputs = x.dim(1) / groups;
  const int64_t outputs = transposed ? w.dim(1) : w.dim(0) / groups;
  const int64_t first = index[1] / outputs * inputs;
  const int64_t taps = product(window);
  const int64_t pixels = product(space);
  Dims met(taps);  // the pixel that each tap meets, or -1
  for (int64_t tap = 0; tap < taps; ++tap) {
    const Dims offset = unravel(tap, window);
    for (size_t axis = 0; axis < space.size() && met[tap] >= 0; ++axis) {
      const Window& v = windows[axis];
      const int64_t shift = offset[axis] * v.dilation - v.before;
      int64_t i = index[axis + 2] * v.stride + shift;
      if (transposed) {
        i = (index[axis + 2] - shift) % v.stride == 0 ? (index[axis + 2] - shift) / v.stride : -1;
      }
      met[tap] = i < 0 || i >= space[axis] ? -1 : met[tap] * space[axis] + i;
    }
  }
  const auto term = [&](int64_t c, int64_t tap) {
    const int64_t filter =
        transposed ? (first + c) * outputs + index[1] % outputs : index[1] * inputs + c;
    if (met[tap] < 0) return 0.0;
    return x.at((index[0] * x.dim(1) + first + c) * pixels + met[tap]) * w.at(filter * taps + tap);
  };
  double sum = 0;
  for (int64_t i = 0; !transposed && i < inputs * taps; ++i) sum += term(i / taps, i % taps);
  for (int64_t tap = 0; transposed && tap < taps; ++tap) {
    double of_tap = 0;
    for (int64_t c = 0; c < inputs; ++c) of_tap += term(c, tap);
    sum += of_tap;
  }
  return in.size() > 2 ? sum + in[2].at(index[1]) : sum;
}

/// Compares about 150 elements, the last among them, and the sum of their terms.
template <class Convolution>
testing::AssertionResult follows_conv_definition(const Convolution& op, const Tensors& in,
                                                 const Tensor& y) {
  const Types out{{y.dtype(), y.dims()}};
  for (int64_t i = y.size() - 1; i >= 0; i -= y.size() / 150 | 1) {
    const Dims index = unravel(i, y.dims());
    const double sum = defined_element(op.windows, op.groups,
                                       std::is_same_v<Convolution, ConvTranspose>, in, index);
    const Terms terms = op.terms({in, out}, i);
    double of_terms = terms.bias;
    for (const double term : terms.products) of_terms += term;
    if (y.at(i) != round_to(y.dtype(), sum) || std::abs(of_terms - sum) > 1e-9) {
      return testing::AssertionFailure() << dims_text(index) << " is " << y.at(i)
                                         << " with terms of " << of_terms << ", not " << sum;
    }
  }
  return testing::AssertionSuccess();
}

template <class Convolution>
void check_random_convolution(uint64_t seed) {
  constexpr bool kTransposed = std::is_same_v<Convolution, ConvTranspose>;
  RandomBits random(seed);
  const auto mostly = [&](int64_t usual, int64_t most) {
    return random.between(0, 2) > 0 ? usual : random.between(usual, most);
  };
  const bool depthwise = seed % 8 == 1;
  Convolution op{.groups = depthwise ? random.between(7, 40) : mostly(1, 9)};
  const int64_t inputs = depthwise        ? 1
                         : seed % 37 == 0 ? 0
                                          : random.between(1, op.groups > 1 ? 2 : 9);
  const int64_t outputs = depthwise ? 1 : random.between(1, op.groups > 1 ? 2 : 12);
  Dims x{mostly(1, 2), inputs * op.groups};
  Dims w = kTransposed ? Dims{inputs * op.groups, outputs} : Dims{outputs * op.groups, inputs};
  const int64_t axes = random.between(1, 3);
  for (int64_t axis = 0; axis < axes; ++axis) {
    const Window window{random.between(1, 3), mostly(1, 3), mostly(1, 4), mostly(0, 2),
                        mostly(0, 2)};
    op.windows.push_back(seed % 5 == 0 ? Window() : window);
    w.push_back(op.windows.back().size);
    x.push_back((kTransposed ? 3 : window.span() - 1) + random.between(1, 27 / axes / axes));
    if constexpr (kTransposed) op.output_padding.push_back(mostly(0, 2));
  }
  constexpr DType kTypes[] = {DType::f32, DType::f32, DType::f32,
                              DType::f64, DType::f16, DType::i8};
  const DType dtype = kTypes[random.between(0, 5)];
  const double deviation = is_float(dtype) ? 1 : 30;
  Tensors in{random_tensor(x, random.next(), 0, deviation, dtype),
             random_tensor(w, random.next(), 0, deviation, dtype)};
  if (seed % 3 > 0) in.push_back(random_tensor({outputs * op.groups}, seed, 0, deviation, dtype));
  const Tensor y = evaluate(make_op(op), in, seed % 2 == 0 ? DType::f64 : dtype);
  ASSERT_TRUE(follows_conv_definition(op, in, y)) << "seed " << seed;
  const bool channels_last = random.between(0, 2) > 0;
  const auto filter = static_cast<FilterLayout>(random.between(0, 2));
  ASSERT_TRUE(same_in_layout(op, in, y, channels_last, filter)) << "seed " << seed;
}

TEST(Conv, CorrelatesByHand) {
  const Conv op{{{.size = kUnknown, .stride = 2, .before = 1, .after = 1}}};
  const Tensors in{f32({1, 1, 5}, {1, 2, 3, 4, 5}), f32({1, 1, 3}, {100, 10, 1}), f32({1}, {0.5})};
  EXPECT_TRUE(holds(evaluate(make_op(op), in), {1, 1, 3}, {12.5, 234.5, 450.5}));
}

TEST(Conv, SamePaddingPutsTheOddCellWhereItSays) {
  const Tensors in{f32({1, 1, 3}, {1, 2, 3}), f32({1, 1, 2}, {10, 1})};
  const auto same = [&](Padding padding) {
    return evaluate(make_op(Conv{{{.size = 2, .padding = padding}}}), in);
  };
  EXPECT_TRUE(holds(same(Padding::same_upper), {1, 1, 3}, {12, 23, 30}));
  EXPECT_TRUE(holds(same(Padding::same_lower), {1, 1, 3}, {1, 12, 23}));
}

TEST(Conv, FollowsTheDefinitionOnRandomShapesTypesAndLayouts) {
  for (uint64_t seed = 0; seed < 200; ++seed) check_random_convolution<Conv>(seed);
}

TEST(Conv, GivesTheSameBitsAcrossBlocksThreadsAndInstructionSets) {
  const Window padded{.size = 3, .before = 1, .after = 1};
  const Window strided{.size = 3, .stride = 2, .before = 1, .after = 1};
  const Window sparse{.size = 3, .dilation = 1 << 20, .before = 1 << 20, .after = 1 << 20};
  const struct {
    const char* why;
    Conv op;
    Dims x, w;
  } cases[] = {
      {"an unfolded last axis, in several boxes", {{padded, padded}}, {1, 3, 70, 9}, {43, 3, 3, 3}},
      {"channels staged in several loads", {{padded, padded}}, {1, 330, 14, 14}, {3, 330, 3, 3}},
      {"boxes within a row", {{{.size = 40, .stride = 2}}}, {1, 1, 4000}, {2, 1, 40}},
      {"a stride as long as the window", {{{.size = 32, .stride = 32}}}, {1, 2, 999}, {5, 2, 32}},
      {"more taps than a strip is deep", {{{.size = 300}}}, {1, 2, 340}, {3, 2, 300}},
      {"depthwise", {{padded, padded}, 19}, {2, 19, 11, 13}, {19, 1, 3, 3}},
      {"depthwise with a stride", {{strided, strided}, 70}, {1, 70, 14, 21}, {70, 1, 3, 3}},
      {"depthwise on large maps", {{padded, padded}, 8}, {1, 8, 40, 45}, {8, 1, 3, 3}},
      {"a huge dilation stages only its taps", {{sparse, sparse}}, {1, 2, 5, 6}, {3, 2, 3, 3}},
  };
  for (const auto& c : cases) {
    const Tensors in{random_tensor(c.x, 1), random_tensor(c.w, 2), random_tensor({c.w[0]}, 3)};
    const auto compute = [&] { return evaluate(make_op(c.op), in, DType::f64); };
    EXPECT_TRUE(follows_conv_definition(c.op, in, compute())) << c.why;
    EXPECT_TRUE(same_bits_everywhere(compute)) << c.why;
    EXPECT_TRUE(same_in_layout(c.op, in, evaluate(make_op(c.op), in), true, FilterLayout::ohwi))
        << c.why;
  }
}

TEST(Conv, PaddingTimesInfinityIsNanInEveryLayout) {
  const Conv op{{{.size = 2, .before = 1}}, 16};
  const Tensors in{random_tensor({1, 16, 2}, 1, 9),
                   f32({16, 1, 2}, std::vector<double>(32, HUGE_VAL))};
  const Tensor y = evaluate(make_op(op), in);
  EXPECT_TRUE(std::isnan(y.at(0)));
  EXPECT_EQ(y.at(1), HUGE_VAL);
  EXPECT_TRUE(same_in_layout(op, in, y, true, FilterLayout::hwio));
}

TEST(Conv, WideIntegersWrap) {
  const Tensors in{i64({1, 1, 2}, {(int64_t{1} << 62) + 1, 7}), i64({1, 1, 2}, {4, 1})};
  EXPECT_TRUE(holds(evaluate(make_op(Conv{{{.size = 2}}}), in), {1, 1, 1}, {11}));
}

TEST(Conv, KeepsWhatIsKnownOfTheShape) {
  const Conv op{{{.size = kUnknown}, {.size = 3, .stride = 2}}, 1, true};
  const Types in{{DType::f32, {kUnknown, 9, 9, kUnknown}}, {DType::f32}, {DType::f32, Dims{5}}};
  EXPECT_EQ(to_string(op.infer(in)), "f64[?,?,4,5]");
}

TEST(Conv, RefusesOperandsThatDoNotFit) {
  const Conv op{{{.size = 3}}, 2};
  const auto type = [](const Dims& dims) { return Type{DType::f32, dims}; };
  const Type x = type({1, 4, 9});
  const std::pair<Types, const char*> cases[] = {
      {{type({4, 9}), type({6, 2, 3})}, "the data needs rank 3, but it is f32[4,9]"},
      {{x, type({6, 4, 3})}, "has 4 channels, but the filter f32[6,4,3] takes 4 in each of 2"},
      {{x, type({5, 2, 3})}, "5 channels do not divide into 2 groups"},
      {{type({1, 0, 9}), type({6, 0, 1 << 30})}, "past the limit"},
      {{x, type({6, 2, 2})}, "the window has size 3, but the filter has 2"},
      {{x, type({6, 2, 3}), type({4})}, "the bias is f32[4], but there are 6 output channels"},
  };
  for (const auto& c : cases) EXPECT_TRUE(fails_with([&] { op.infer(c.first); }, c.second));
}

TEST(Conv, AllowsAFastTransformOnlyOnDenseWideWindows) {
  const auto axis = [](const Conv& op) { return op.traits().fast_channel_axis; };
  EXPECT_EQ(axis({{{.size = 1}, {.size = 3}}}), 1);
  EXPECT_EQ(axis({{{.size = 3}, {.size = 3}}, 1, true}), 3);
  EXPECT_EQ(axis({{{.size = 1}, {.size = 1}}}), -1);
  EXPECT_EQ(axis({{{.size = 3, .stride = 2}}}), -1);
  EXPECT_EQ(axis({{{.size = 3, .dilation = 2}}}), -1);
}

TEST(ConvTranspose, PlacesItsResultAsOnnxSays) {
  // Uncut, the result is 1, 10, 100 + 2, 20, 200.
  const Tensors in{f32({1, 1, 2}, {1, 2}), f32({1, 1, 3}, {1, 10, 100})};
  const auto window = [](Padding padding) { return Windows{{3, 2, 1, 0, 0, padding}}; };
  const Windows plain = window(Padding::given);
  const struct {
    const char* why;
    ConvTranspose op;
    std::vector<double> expected;
  } cases[] = {
      {"padding is cut", {{{3, 2, 1, 2, 1}}}, {102, 20}},
      {"output padding is added at the end", {plain, {1}}, {1, 10, 102, 20, 200, 0}},
      {"same_upper cuts the odd cell at the end", {window(Padding::same_upper)}, {1, 10, 102, 20}},
      {"same_lower cuts it at the start", {window(Padding::same_lower)}, {10, 102, 20, 200}},
      {"so does a smaller output size", {plain, {}, {4}}, {10, 102, 20, 200}},
      {"a larger one grows at the end", {plain, {}, {6}}, {1, 10, 102, 20, 200, 0}},
  };
  for (const auto& c : cases) {
    EXPECT_TRUE(holds(evaluate(make_op(c.op), in), {1, 1, std::ssize(c.expected)}, c.expected))
        << c.why;
  }
}

TEST(ConvTranspose, FollowsTheDefinitionOnRandomShapesTypesAndLayouts) {
  for (uint64_t seed = 0; seed < 80; ++seed) check_random_convolution<ConvTranspose>(seed);
}

TEST(ConvTranspose, KeepsItsOrderAcrossChunksThreadsAndInstructionSets) {
  const ConvTranspose op{{{.size = 5, .stride = 2}, {.size = 5, .before = 1}}};
  const Tensors in{random_tensor({1, 3, 30, 31}, 1), random_tensor({3, 12, 5, 5}, 2)};
  const auto compute = [&] { return evaluate(make_op(op), in, DType::f64); };
  EXPECT_TRUE(follows_conv_definition(op, in, compute()));
  EXPECT_TRUE(same_bits_everywhere(compute));
}

TEST(ConvTranspose, KeepsWhatIsKnownAndRefusesWhatDoesNotFit) {
  const Types in{{DType::f32, {1, 4, kUnknown}}, {DType::f32, {4, 3, 2}}};
  const Windows windows{{.size = 2}};
  EXPECT_EQ(to_string(ConvTranspose{windows, {}, {9}, 2}.infer(in)), "f64[1,6,9]");
  EXPECT_TRUE(fails_with([&] { ConvTranspose{windows, {}, {}, 3}.infer(in); }, "into 3 groups"));
  EXPECT_TRUE(fails_with([&] { ConvTranspose{windows, {0, 0}}.infer(in); }, "2 values for 1"));
  const Types small{{DType::f32, {1, 4, 1}}, in[1]};
  EXPECT_TRUE(fails_with(
      [&] {
        ConvTranspose{{{2, 1, 1, 2, 1}}}.infer(small);
      },
      "padding 2 and 1"));
}

}  // namespace
}  // namespace assay::test
