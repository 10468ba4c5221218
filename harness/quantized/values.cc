#include "harness/quantized/values.h"

#include <algorithm>
#include <cmath>

namespace assay {
namespace {

/// Applies `convert(element, scale, zero point)` to each element.
template <class Convert>
std::vector<double> by_channel(const Tensor& value, const SourceTensor& source, Convert convert) {
  const QuantizationParameters& parameters = source.quantization;
  const int64_t channels = std::ssize(parameters.scales);
  int64_t run = parameters.block > 0 ? parameters.block : std::max<int64_t>(value.size(), 1);
  if (channels > 1 && parameters.block == 0) {
    require(value.dim(parameters.axis) == channels, "\"{}\" is {}, but has {} scales", source.name,
            value, channels);
    run = strides_of(value.dims())[normalize_axis(parameters.axis, value.rank())];
  }
  std::vector<double> elements = value.doubles();
  for (int64_t first = 0; first < value.size(); first += run) {
    const int64_t channel = first / run % channels;
    const auto zero_point = static_cast<double>(parameters.zero_points[channel]);
    for (int64_t i = first; i < std::min(first + run, value.size()); ++i) {
      elements[i] = convert(elements[i], parameters.scales[channel], zero_point);
    }
  }
  return elements;
}

}  // namespace

Tensor real_values(const Tensor& value, const SourceTensor& source) {
  if (!source.quantization || !is_integer(value.dtype())) return value;
  const auto real = [](double q, double scale, double zero_point) {
    return (q - zero_point) * scale;
  };
  return Tensor::from_doubles(DType::f64, value.dims(), by_channel(value, source, real));
}

Tensor as_input_of(const SourceTensor& to, const Tensor& value, const SourceTensor& from) {
  const DType dtype = to.declared.dtype;
  if (dtype == value.dtype() && to.quantization == from.quantization) return value;
  const Tensor real = real_values(value, from);
  if (!is_float(real.dtype())) return value;
  if (is_float(dtype)) return Tensor::from_doubles(dtype, value.dims(), real.doubles());
  if (!to.quantization) return value;
  const double count = std::ldexp(1.0, bit_width(dtype));
  const double least = is_signed(dtype) ? -count / 2 : 0;
  const auto nearest = [&](double x, double scale, double zero_point) {
    const double steps = std::round(x / scale);
    return std::clamp((std::isnan(steps) ? 0 : steps) + zero_point, least, least + count - 1);
  };
  return Tensor::from_doubles(dtype, value.dims(), by_channel(real, to, nearest));
}

}  // namespace assay
