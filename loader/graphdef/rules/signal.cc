// Audio and spectra. A complex tensor is held with a last axis for its two parts.
#include "lower/signal.h"

#include <bit>
#include <numbers>

#include "kernels/host/wav.h"
#include "kernels/linear/dft.h"
#include "loader/graphdef/rules.h"
#include "lower/linear.h"
#include "lower/pieces.h"

namespace assay::graphdef {
namespace {

constexpr int64_t kMostTableRows = 1 << 24;

Expr whole_number(Builder& builder, int64_t value) {
  return builder.constant(Tensor::from_ints(DType::i64, {}, {value}));
}

/// TensorFlow works out its tables in float64.
Expr counting(Expr count) { return convert(iota(count), DType::f64); }

int64_t table_size(TfNode& node, const char* name, std::optional<int64_t> otherwise = {}) {
  const int64_t size = node.integer(name, otherwise);
  require(size >= 1 && size <= kMostTableRows, "{} cannot be {}", name, size);
  return size;
}

/// Missing samples are zeros, and missing channels repeat the last.
Exprs decode_wav(TfNode& node) {
  Builder& builder = node.builder();
  Exprs results = builder.emit_all(make_op(DecodeWav{}), {node.input(0)});
  Expr& audio = results[0];
  if (const int64_t channels = node.integer("desired_channels", -1); channels != -1) {
    audio = gather(audio, min(iota(whole_number(builder, channels)), size_of(audio, 1) - 1.0), 1);
  }
  if (const int64_t wanted = node.integer("desired_samples", -1); wanted != -1) {
    const Expr samples = whole_number(builder, wanted);
    audio = reshape(pad(audio, 0, 0.0, samples - size_of(audio, 0)), {samples, size_of(audio, 1)});
  }
  return results;
}

/// From [samples, channels] to [channels, frames, bins], with a Hann window.
Expr audio_spectrogram(TfNode& node) {
  Builder& builder = node.builder();
  const int64_t size = table_size(node, "window_size");
  const Expr length = whole_number(builder, size);
  const Expr frames = cut_frames(transpose(node.input(0), {1, 0}), 1, length,
                                 whole_number(builder, table_size(node, "stride")));
  const Expr window = cosine_window(counting(length), convert(length, DType::f64), 0.5, 0.5);
  const auto padded = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(size)));
  const Expr spectrum = builder.emit(
      Dft{.onesided = true}, {unsqueeze(frames * window, {-1}), whole_number(builder, padded)});
  const Expr power = squared_magnitude(pick(spectrum, -1, 0), pick(spectrum, -1, 1));
  return node.flag("magnitude_squared") ? power : sqrt(power);
}

/// [bins, bands]: triangles that lie evenly on the mel scale, between two frequencies.
Expr mel_bands(TfNode& node, Expr bins, Expr bands) {
  // Any logarithm of 1 + f/700 spaces the bands alike.
  const auto pitch = [](Expr hertz) { return unary(Function::log1p, hertz / 700.0); };
  const auto limit = [&](const char* name, double otherwise) {
    return node.builder().constant(Tensor::scalar(DType::f64, node.real(name, otherwise)));
  };
  const Expr low = limit("lower_frequency_limit", 20);
  const Expr high = limit("upper_frequency_limit", 4000);
  const Expr bin = unsqueeze(counting(bins), {1});
  const Expr bin_width = convert(node.input(1), DType::f64) * 0.5 / convert(bins - 1.0, DType::f64);
  const Expr spacing = (pitch(high) - pitch(low)) / convert(bands + 1.0, DType::f64);
  const Expr band = (pitch(bin * bin_width) - pitch(low)) / spacing - 1.0;
  const Expr is_heard = (bin >= unary(Function::floor, low / bin_width + 1.5)) &
                        (bin <= unary(Function::floor, high / bin_width));
  return select(is_heard, max(1.0 - abs(band - counting(bands)), 0.0), 0.0);
}

/// The cosine transform of the logarithms of a power spectrum's magnitudes in mel bands.
Expr mfcc(TfNode& node) {
  constexpr double kQuietest = 1e-12;
  node.promise(0, Shape::of_rank(3));
  const Expr power = node.input(0);
  const int64_t count = table_size(node, "filterbank_channel_count", 40);
  const Expr bands = whole_number(node.builder(), count);
  const Expr kept = whole_number(node.builder(), table_size(node, "dct_coefficient_count", 13));
  const Expr loudness =
      log(max(matmul(sqrt(power), mel_bands(node, size_of(power, 2), bands)), kQuietest));
  const Expr size = convert(bands, DType::f64);
  const Expr angle =
      unsqueeze(counting(bands) + 0.5, {1}) * counting(kept) * (std::numbers::pi / size);
  return matmul(loudness, unary(Function::cos, angle) * sqrt(2.0 / size));
}

Expr complex_part(TfNode& node, int part) {
  require(may_equal(node.input(0).dim(-1), 2), "{} is not complex", node.input(0).type());
  return pick(node.input(0), -1, part);
}

}  // namespace

void add_signal_rules(Rules& rules) {
  rules.add("AudioSpectrogram", audio_spectrogram);
  rules.add("DecodeWav", decode_wav);
  rules.add("Mfcc", mfcc);
  const auto add = [&](std::string_view op, const TfRule& rule) {
    rules.add(op, rule, Serves::anything);
  };
  add("Real", [](TfNode& node) { return complex_part(node, 0); });
  add("Imag", [](TfNode& node) { return complex_part(node, 1); });
  add("ComplexAbs", [](TfNode& node) {
    return sqrt(squared_magnitude(complex_part(node, 0), complex_part(node, 1)));
  });
  add("Complex", [](TfNode& node) {
    const Expr real = broadcast(node.input(0), shape_of(node.input(1)));
    return stack({real, broadcast(node.input(1), shape_of(real))}, -1);
  });
  add("RFFT", [](TfNode& node) {
    return node.builder().emit(Dft{.onesided = true},
                               {unsqueeze(node.input(0), {-1}), reshape(node.input(1), {})});
  });
  add("IRFFT", [](TfNode& node) {
    const Dft op{.inverse = true, .onesided = true};
    return squeeze(node.builder().emit(op, {node.input(0), reshape(node.input(1), {})}), {-1});
  });
}

}  // namespace assay::graphdef
