// Fourier transforms, their windows, and mel filters.
#include "lower/signal.h"

#include "kernels/linear/dft.h"
#include "loader/onnx/rules.h"

namespace assay::onnx {
namespace {

Expr dft(OnnxNode& node) {
  const Expr x = node.input(0);
  Dft op{.inverse = node.flag("inverse", false), .onesided = node.flag("onesided", false)};
  if (x.shape().has_rank() && x.rank() > 0) {
    const bool keeps_sizes = !op.onesided && !node.has_input(1);
    Dims dims = keeps_sizes ? x.shape().dims() : Dims(x.rank(), kUnknown);
    dims.back() = op.inverse && op.onesided ? 1 : 2;
    node.promise(0, {x.dtype(), dims});
  }
  if (node.opset() < 20) {
    op.axis = node.integer("axis", 1);
  } else if (node.has_input(2)) {
    const Dims axis = node.constant_integers(2);
    require(axis.size() == 1, "{} is not an axis", node.input(2).type());
    op.axis = axis[0];
  }
  if (node.has_input(1)) return node.builder().emit(op, {x, node.input(1)});
  const Expr size = size_of(x, op.axis);
  return node.builder().emit(op, {x, op.inverse && op.onesided ? (size - 1.0) * 2.0 : size});
}

/// Any integer tensor of one element, as an i64 scalar.
Expr single_integer(Expr x) { return reshape(convert(x, DType::i64), {}); }

Expr stft(OnnxNode& node) {
  const Dft op{.onesided = node.flag("onesided", true)};
  node.promise(0, {node.input(0).dtype(), {kUnknown, kUnknown, kUnknown, 2}});
  // PyTorch exports a real signal without its last axis.
  const Expr signal = node.input(0).rank() == 2 ? unsqueeze(node.input(0), {2}) : node.input(0);
  require(signal.rank() == 3, "{} is not a batch of signals", signal.type());
  const Expr window = node.optional_input(2);
  const Expr step = single_integer(node.input(1));
  require(!step.is_constant() || step.constant().int_at(0) > 0, "frame_step must be positive");
  const Expr length = single_integer(node.has_input(3) ? node.input(3)
                                     : window          ? size_of(window, 0)
                                                       : size_of(signal, 1));
  Expr frames = cut_frames(signal, 1, length, step);
  if (window) frames = frames * reshape(window, {length, 1.0});
  return node.builder().emit(op, {frames, length});
}

/// Windows and mel filters are defined by float32 arithmetic, whatever type they are given in.
Expr as_single(Expr x) { return x.builder().declare(convert(x, DType::f64), DType::f32); }

Expr as_output_type(OnnxNode& node, Expr y) {
  const DType dtype = node.dtype("output_datatype", DType::f32);
  return is_float(dtype) ? node.builder().declare(y, dtype) : convert(y, dtype);
}

Expr window_rule(OnnxNode& node, double a0, double a1, double a2) {
  const Expr size = single_integer(node.input(0));
  const Expr period = as_single(node.flag("periodic", true) ? size : size - 1.0);
  return as_output_type(node, cosine_window(as_single(iota(size)), period, a0, a1, a2));
}

Expr mel_weight_matrix(OnnxNode& node) {
  const Expr bands = single_integer(node.input(0));
  const Expr length = single_integer(node.input(1));
  // Any logarithm of 1 + f/700 spaces the bands alike.
  const auto pitch = [&](int input) {
    return log(1.0 + as_single(reshape(node.input(input), {})) / 700.0);
  };
  const Expr low = pitch(3);
  const Expr step = (pitch(4) - low) / as_single(bands + 2.0);
  const Expr hertz = 700.0 * (exp(as_single(iota(bands + 2.0)) * step + low) - 1.0);
  const Expr rate = as_single(single_integer(node.input(2)));
  const Expr edges = max(unary(Function::floor, as_single(length + 1.0) * hertz / rate), 0.0);

  const Expr left = slice(edges, 0, 0.0, -2.0);
  const Expr peak = slice(edges, 0, 1.0, -1.0);
  const Expr right = slice(edges, 0, 2.0, kToTheEnd);
  const Expr bin = unsqueeze(as_single(iota(length / 2.0 + 1.0)), {1});
  const Expr slope = select(bin < peak, (bin - left) / max(peak - left, 1.0),
                            (right - bin) / max(right - peak, 1.0));
  return as_output_type(node, select(equal(bin, peak), 1.0, max(slope, 0.0)));
}

}  // namespace

void add_signal_rules(Rules& rules) {
  rules.add("BlackmanWindow", [](OnnxNode& node) { return window_rule(node, 0.42, 0.5, 0.08); });
  rules.add("DFT", dft);
  rules.add("HammingWindow",
            [](OnnxNode& node) { return window_rule(node, 25.0 / 46, 21.0 / 46, 0); });
  rules.add("HannWindow", [](OnnxNode& node) { return window_rule(node, 0.5, 0.5, 0); });
  rules.add("MelWeightMatrix", mel_weight_matrix);
  rules.add("STFT", stft);
}

}  // namespace assay::onnx
