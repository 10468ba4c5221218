#include "kernels/fixed/bilinear.h"

#include <cmath>

#include "kernels/parallel.h"

namespace assay::fixed {
namespace {

struct Between {
  int64_t first;
  int64_t second;
  double weight;  // of the second
};

enum class Weights : uint8_t { real, float32, ten_bits };

struct Placement {
  bool align_corners;
  bool half_pixel;

  std::vector<Between> along(Dim input, Dim output, Weights weights) const {
    const int64_t ends = align_corners && output > 1 ? 1 : 0;
    const double ratio = static_cast<double>(input - ends) / static_cast<double>(output - ends);
    const int64_t ratio10 = (1024 * (input - ends) + (output - ends) / 2) / (output - ends);
    const float half = half_pixel ? 0.5 : 0;
    std::vector<Between> result;
    for (int64_t i = 0; i < output; ++i) {
      double at = (static_cast<double>(i) + half) * ratio - half;
      if (weights == Weights::float32)
        at = (static_cast<float>(i) + half) * static_cast<float>(ratio) - half;
      if (weights == Weights::ten_bits) {
        const int64_t raw = i * ratio10 + (half_pixel ? ratio10 / 2 - 512 : 0);
        at = static_cast<double>(raw) / 1024;
      }
      const auto cell = [&](double x) {
        return std::clamp<int64_t>(std::llround(x), 0, input - 1);
      };
      const int64_t first = cell(std::floor(at));
      result.push_back({first, cell(std::ceil(at)), at - static_cast<double>(first)});
    }
    return result;
  }
};

/// `mix` takes the four neighbours, down and then across, and the weights of the lower and right.
template <class Mix>
Tensor interpolate(const Call& call, DType dtype, Placement placement, Weights weights,
                   const Mix& mix) {
  const Tensor& x = call.in[0];
  Tensor y = Tensor::allocate(dtype, call.out[0].dims());
  if (y.size() == 0) return y;
  const std::vector<Between> rows = placement.along(x.dim(1), y.dim(1), weights);
  const std::vector<Between> columns = placement.along(x.dim(2), y.dim(2), weights);
  const int64_t channels = x.dim(3);
  const int64_t length = x.dim(2) * channels;
  parallel_for(y.dim(0) * y.dim(1), 8 * y.dim(2) * channels, [&](int64_t first, int64_t last) {
    std::vector<double> upper(length);
    std::vector<double> lower(length);
    std::vector<double> line(y.dim(2) * channels);
    for (int64_t index = first; index < last; ++index) {
      const Between& row = rows[index % y.dim(1)];
      const int64_t image = index / y.dim(1) * x.dim(1);
      x.read((image + row.first) * length, std::span(upper));
      x.read((image + row.second) * length, std::span(lower));
      auto to = line.begin();
      for (const Between& column : columns) {
        for (int64_t c = 0; c < channels; ++c) {
          const int64_t left = column.first * channels + c;
          const int64_t right = column.second * channels + c;
          *to++ = mix(std::array{upper[left], lower[left], upper[right], lower[right]}, row.weight,
                      column.weight);
        }
      }
      y.write(index * std::ssize(line), std::span<const double>(line));
    }
  });
  return y;
}

using Corners = std::array<double, 4>;

template <class Real>
Real blend(const Corners& corners, double down, double across) {
  const auto q = [&](int i) { return static_cast<Real>(corners[i]); };
  const auto v = static_cast<Real>(down);
  const auto h = static_cast<Real>(across);
  return q(0) * (1 - v) * (1 - h) + q(1) * v * (1 - h) + q(2) * (1 - v) * h + q(3) * v * h;
}

Type resized_type(Operands in) {
  const Type& x = in[0];
  require(is_integer(x.dtype) && bit_width(x.dtype) <= 16 && x.rank() == 4,
          "{} does not hold quantized images", x);
  require(is_integer(in[1].dtype), "the size {} is not integer", in[1]);
  const MaybeInts size = in[1].maybe_ints();
  require(size.size() == 2 && size[0].value_or(1) > 0 && size[1].value_or(1) > 0 && x.dim(1) != 0 &&
              x.dim(2) != 0,
          "resizing {} takes an image that is not empty, and two positive sizes", x);
  return {x.dtype, {x.dim(0), size[0].value_or(kUnknown), size[1].value_or(kUnknown), x.dim(3)}};
}

}  // namespace

Rounded resize_bilinear(bool align_corners, bool half_pixel) {
  const Placement placement{align_corners, half_pixel};
  const auto exact = [=](const Call& call, Rounding rounding) {
    const DType dtype = call.out[0].dtype;
    if (dtype == DType::u8) {
      return interpolate(call, dtype, placement, Weights::float32,
                         [](const Corners& q, double v, double h) {
                           return double{std::trunc(blend<float>(q, v, h) + 0.5F)};
                         });
    }
    return interpolate(
        call, dtype, placement, Weights::ten_bits, [&](const Corners& q, double v, double h) {
          const auto real = blend<double>(q, v, h);
          return rounding == Rounding::once ? std::floor(real + 0.5) : std::round(real);
        });
  };
  const auto ideal = [=](const Call& call) {
    // A weight of 10 or 11 bits on each axis, and a float32 coordinate.
    const double weight_error =
        0x1p-10 + kScaleError * static_cast<double>(call.in[0].dim(1) + call.in[0].dim(2));
    const auto slack = [&](const Corners& q, double, double) {
      return weight_error * (std::ranges::max(q) - std::ranges::min(q)) +
             kScaleError * std::abs(q[0]);
    };
    return Ideal{interpolate(call, DType::f64, placement, Weights::real, blend<double>),
                 interpolate(call, DType::f64, placement, Weights::real, slack)};
  };
  return {"resize_bilinear", resized_type, exact, ideal};
}

}  // namespace assay::fixed
