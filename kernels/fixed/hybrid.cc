#include "kernels/fixed/hybrid.h"

#include "kernels/blocks.h"
#include "kernels/parallel.h"

namespace assay {
namespace {

Tensor product_of(const Op& product, const Tensor& x, const Tensor& weights) {
  const Types out = product.infer(std::array{Type::of(x), Type::of(weights)});
  return product.eval({std::array{x, weights}, out})[0];
}

struct Activations {
  Tensor centred;  // i16: quantized, less the zero point
  Tensor steps;    // f32, with size 1 along the axes of a group
};

std::pair<float, float> range_with_zero(std::span<const float> group) {
  float low = 0;
  float high = 0;
  for (const float value : group) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
  return {low, high};
}

/// Gives the step.
float quantize_group(std::span<const float> x, bool asymmetric, int16_t* centred) {
  const auto [low, high] = range_with_zero(x);
  float step = 1;
  float inverse = 1;
  int64_t zero_point = 0;
  if (low != high && asymmetric) {
    const double exact_step = (double{high} - low) / 255;
    const bool low_is_nearer = 128 - low / exact_step < 127 + high / exact_step;
    const double zero = low_is_nearer ? -128 - low / exact_step : 127 - high / exact_step;
    zero_point = fixed::saturate(nearest_away(zero), 8);
    step = static_cast<float>(exact_step);
    inverse = 1 / step;
  } else if (low != high) {
    step = std::max(-low, high) / 127;
    inverse = 127 / std::max(-low, high);
  }
  for (size_t i = 0; i < x.size(); ++i) {
    const int64_t q = nearest_away(static_cast<float>(zero_point) + x[i] * inverse);
    centred[i] = static_cast<int16_t>(fixed::saturate(q, 8) - zero_point);
  }
  return step;
}

Activations quantize_activations(const Tensor& x, const Hybrid& how, bool asymmetric) {
  const int first_shared = how.by_rows ? x.rank() - 1 : 1;
  const int64_t length = product(x.dims(), first_shared);
  Dims groups = x.dims();
  std::fill(groups.begin() + first_shared, groups.end(), 1);
  Activations result{Tensor::allocate(DType::i16, x.dims()), Tensor::allocate(DType::f32, groups)};
  parallel_for(result.steps.size(), 8 * length, [&](int64_t first, int64_t last) {
    for (int64_t group = first; group < last; ++group) {
      result.steps.as_mutable<float>()[group] =
          quantize_group(x.as<float>().subspan(group * length, length), asymmetric,
                         result.centred.as_mutable<int16_t>().data() + group * length);
    }
  });
  return result;
}

/// Calls `visit(position, step, scale, bias)` for each element of the result.
template <class Visit>
void for_each_result(const Hybrid& how, const Call& call, const Tensor& steps, const Visit& visit) {
  const Dims& dims = call.out[0].dims();
  if (product(dims) == 0) return;
  const int64_t channels = dims.back();
  const int64_t rows = product(dims) / channels;
  Dims each_row = dims;
  each_row.back() = 1;
  const Tensor row_steps = map_reals(
      {&steps, 1}, DType::f32, each_row,
      [](const RealBlocks& blocks) { std::ranges::copy(blocks.in[0], blocks.out.begin()); });
  const std::vector<double> bias =
      call.in.size() > 2 ? call.in[2].doubles() : std::vector<double>(channels);
  const size_t scale_stride = how.scales.size() > 1 ? 1 : 0;
  parallel_for(rows, 4 * channels, [&](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) {
      const float step = row_steps.as<float>()[row];
      for (int64_t c = 0; c < channels; ++c) {
        visit(row * channels + c, step, how.scales[c * scale_stride], static_cast<float>(bias[c]));
      }
    }
  });
}

Tensor hybrid_exactly(const Hybrid& how, const Call& call) {
  const Activations x =
      quantize_activations(converted(call.in[0], DType::f32), how, how.asymmetric);
  const Tensor data = is_float(call.in[1].dtype()) ? converted(x.centred, DType::f32) : x.centred;
  const Tensor sums = converted(product_of(*how.product, data, call.in[1]), DType::f32);
  Tensor y = call.allocate();
  const float* from = sums.as<float>().data();
  float* to = y.as_mutable<float>().data();
  for_each_result(how, call, x.steps, [&](int64_t at, float step, float scale, float bias) {
    const float sum = from[at];
    const float scaled = how.scales_in_turn ? sum * scale * step : sum * (scale * step);
    to[at] = std::clamp(scaled + bias, how.low, how.high);
  });
  return y;
}

/// The product with the activations as they are. On any 8-bit grid that spans them each is off by
/// at most half of the symmetric step, and a zero by nothing. Those errors add up at random, or in
/// step where activations repeat, and never to more than all of them at their worst.
Ideal hybrid_ideally(const Hybrid& how, const Call& call) {
  const Tensor x = converted(call.in[0], DType::f32);
  const auto mapped = [](const Tensor& tensor, double (*function)(double)) {
    return map_elements(DType::f32, function, tensor);
  };
  const Tensor weights = converted(call.in[1], DType::f32);
  const Tensor present = mapped(x, [](double value) { return value != 0 ? 1.0 : 0.0; });
  const Tensor sums = product_of(*how.product, x, weights);
  const Tensor totals = product_of(*how.product, present, weights);
  const Tensor sizes =
      product_of(*how.product, present, mapped(weights, [](double w) { return std::abs(w); }));
  const Tensor squares =
      product_of(*how.product, present, mapped(weights, [](double w) { return w * w; }));

  Ideal ideal{Tensor::allocate(DType::f64, sums.dims()), Tensor::allocate(DType::f64, sums.dims())};
  const Tensor steps = quantize_activations(x, how, false).steps;
  for_each_result(how, call, steps, [&](int64_t at, double step, double scale, double bias) {
    const double real = sums.as<double>()[at] * scale;
    const double at_random = kSigmasInSlack * std::sqrt(squares.as<double>()[at] / 12);
    const double in_step = std::abs(totals.as<double>()[at]) / 2;
    const double errors = std::min(std::hypot(at_random, in_step), sizes.as<double>()[at] / 2);
    ideal.real.as_mutable<double>()[at] = std::clamp<double>(real + bias, how.low, how.high);
    ideal.slack.as_mutable<double>()[at] =
        errors * step * std::abs(scale) + 4 * kScaleError * (std::abs(real) + std::abs(bias));
  });
  return ideal;
}

Type hybrid_type(const Hybrid& how, Operands in) {
  require(in[0].dtype == DType::f32 && (in[1].dtype == DType::f32 || bit_width(in[1].dtype) <= 16),
          "a hybrid product takes float32 and quantized weights, not {} and {}", in[0], in[1]);
  const Type x{is_float(in[1].dtype) ? DType::f32 : DType::i16, in[0].shape};
  const Shape shape = how.product->infer(std::array{x, in[1]})[0].shape;
  if (!shape.has_rank()) return {DType::f32};
  const Dim count = std::ssize(how.scales);
  require(count == 1 || (count > 0 && may_equal(count, shape.dim(-1))),
          "{} scales do not fit the weights {}", count, in[1]);
  if (in.size() > 2 && in[2].shape.is_known()) {
    require(is_float(in[2].dtype) && may_equal(product(in[2].dims()), shape.dim(-1)),
            "the bias {} does not fit the weights {}", in[2], in[1]);
  }
  return {DType::f32, shape};
}

}  // namespace

Rounded hybrid_product(const Hybrid& how) {
  return {"hybrid", [how](Operands in) { return hybrid_type(how, in); },
          [how](const Call& call, Rounding) { return hybrid_exactly(how, call); },
          [how](const Call& call) { return hybrid_ideally(how, call); }};
}

}  // namespace assay
