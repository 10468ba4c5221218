// Products, and what else slides a window over an image.
#include "lower/linear.h"

#include "kernels/linear/det.h"
#include "kernels/linear/matmul.h"
#include "kernels/reduction/pool.h"
#include "loader/graphdef/rules.h"
#include "lower/einsum.h"
#include "lower/normalization.h"
#include "lower/signal.h"

namespace assay::graphdef {
namespace {

/// A window for every axis, since the attributes speak of the batch and the channels too.
Windows windows_of(TfNode& node, const Dims& sizes, const Dims& strides, const Dims& dilations) {
  const size_t rank = sizes.size();
  enum Kind : uint8_t { kValid, kSame, kExplicit };
  const Kind kind =
      node.choice<Kind>("padding", {{"VALID", kValid}, {"SAME", kSame}, {"EXPLICIT", kExplicit}});
  Dims pads = node.integers("explicit_paddings", Dims());
  if (kind != kExplicit) pads.assign(2 * rank, 0);
  require(strides.size() == rank && dilations.size() == rank && pads.size() == 2 * rank,
          "its strides, dilations and paddings must be those of {} axes", rank);
  Windows windows;
  for (size_t axis = 0; axis < rank; ++axis) {
    windows.push_back({sizes[axis], strides[axis], dilations[axis], pads[2 * axis],
                       pads[2 * axis + 1], kind == kSame ? Padding::same_upper : Padding::given});
  }
  return windows;
}

template <class PerAxis>
PerAxis spatial(const PerAxis& all, bool channels_last) {
  return {all.begin() + (channels_last ? 1 : 2), all.end() - (channels_last ? 1 : 0)};
}

/// Without its groups.
Conv convolution_of(TfNode& node, int rank) {
  node.ignore({"use_cudnn_on_gpu"});
  node.choice<int>("filter_format", {{"HWIO", 0}});
  node.promise(0, Shape::of_rank(rank));
  const bool channels_last = node.has_channels_last();
  const Windows all = windows_of(node, Dims(rank, kUnknown), node.integers("strides"),
                                 node.integers("dilations", Dims(rank, 1)));
  for (const Window& window : {all[0], all[channels_last ? rank - 1 : 1]}) {
    require(window.stride == 1 && window.dilation == 1 && window.before == 0 && window.after == 0,
            "it can stride, dilate and pad only the spatial axes");
  }
  return {spatial(all, channels_last), 1, channels_last, FilterLayout::hwio};
}

Expr convolve(TfNode& node, int rank, Expr filter, Expr bias = {}) {
  Conv op = convolution_of(node, rank);
  const Expr x = node.input(0);
  // Only the groups can make it wait, and the next layer need not wait too.
  if (filter.shape().has_rank() && filter.rank() == rank) {
    Dims dims(rank, kUnknown);
    dims[op.channels_last ? rank - 1 : 1] = filter.dim(-1);
    node.promise(0, dims);
  }
  const Dim channels = x.known_dim(op.channels_last ? -1 : 1);
  op.groups = std::max<Dim>(channels / std::max<Dim>(filter.known_dim(-2), 1), 1);
  return node.builder().emit(op, bias ? Exprs{x, filter, bias} : Exprs{x, filter});
}

/// From [height, width, channels, multiplier] to a filter with a group for each channel.
Expr depthwise_filter(Expr filter) { return unsqueeze(merge_axes(filter, 2, 4), {2}); }

/// Operands: the result's shape, of which the batch is often unknown, a filter and the data.
TfRule transposed_convolution(int rank) {
  return [rank](TfNode& node) {
    const Conv forward = convolution_of(node, rank);
    const Expr filter = node.input(1);
    const MaybeInts shape = node.input(0).type().maybe_ints();
    const bool is_whole = std::ssize(shape) == rank;
    require(is_whole || std::ssize(shape) == rank - 2, "{} is not the shape of its result",
            node.input(0).type());
    Dims space;
    for (const auto& size : is_whole ? spatial(shape, forward.channels_last) : shape) {
      if (!size) throw NotYetKnown();
      space.push_back(*size);
    }
    ConvTranspose op =
        transposed_to(space, forward.windows, node.input(2), filter, forward.channels_last);
    if (is_whole) {
      const auto channels = shape[forward.channels_last ? rank - 1 : 1];
      if (!channels) throw NotYetKnown();
      op.groups = std::max<Dim>(*channels / std::max<Dim>(filter.known_dim(-2), 1), 1);
    }
    return node.builder().emit(op, {node.input(2), filter});
  };
}

Expr matrix_product(TfNode& node, Expr bias = {}) {
  node.ignore({"grad_a", "grad_b"});
  const MatMul op{node.flag("transpose_a"), node.flag("transpose_b")};
  const Expr a = node.input(0);
  const Expr b = node.input(1);
  const auto matrix = [](Expr x) {
    require(may_equal(x.shape(), Shape::of_rank(2)), "{} is not a matrix", x.type());
    return x.shape().has_rank() ? x : reshape(x, {size_of(x, 0), size_of(x, 1)});
  };
  return node.builder().emit(
      op, bias ? Exprs{matrix(a), matrix(b), bias} : Exprs{matrix(a), matrix(b)});
}

Expr batch_matmul(TfNode& node) {
  node.ignore({"grad_x", "grad_y"});
  const auto operand = [&](int i) { return convert(node.input(i), node.output_dtype()); };
  return node.builder().emit(MatMul{node.flag("adj_x"), node.flag("adj_y")},
                             {operand(0), operand(1)});
}

/// What Grappler makes of a product and the nodes after it, whose operands follow its own two.
TfRule fused(const std::function<Expr(TfNode&, Expr bias)>& product) {
  return [product](TfNode& node) {
    node.ignore({"num_args", "num_host_args", "leakyrelu_alpha"});
    const double epsilon = node.real("epsilon", 1e-4);
    const Names ops = node.texts("fused_ops");
    const bool has_bias = !ops.empty() && ops[0] == "BiasAdd";
    int next = 2;
    Expr y = product(node, has_bias ? node.input(next++) : Expr());
    for (const std::string& op : std::span(ops).subspan(has_bias ? 1 : 0)) {
      if (op == "Add") {
        y = y + node.input(next++);
      } else if (op == "FusedBatchNorm" && node.has_channels_last()) {
        y = batch_normalize(y, node.input(next), node.input(next + 1), node.input(next + 2),
                            node.input(next + 3), epsilon);
        next += 4;
      } else {
        y = fused_activation(node, op, y);
      }
    }
    return y;
  };
}

Pool pool_of(TfNode& node, Pooling pooling) {
  node.ignore({"data_format"});  // the attributes are in the order of the axes
  const bool has_operands = node.input_count() == 3;
  node.keeping_rank();
  const Dims sizes = has_operands ? node.constant_integers(1) : node.integers("ksize");
  const Dims strides = has_operands ? node.constant_integers(2) : node.integers("strides");
  for (const Dim size : sizes) require(size > 0, "its window has the size {}", size);
  return {pooling, windows_of(node, sizes, strides, Dims(sizes.size(), 1))};
}

TfRule pooling_rule(Pooling pooling) {
  return [pooling](TfNode& node) {
    return node.builder().emit(pool_of(node, pooling), {node.input(0)});
  };
}

Exprs max_pool_with_argmax(TfNode& node) {
  const Expr x = node.input(0);
  Pool op = pool_of(node, Pooling::max);
  op.with_positions = true;
  Exprs found = node.builder().emit_all(make_op(op), {x});
  if (node.flag("include_batch_in_index")) return found;
  return {found[0], found[1] % (size_of(x, 1) * size_of(x, 2) * size_of(x, 3))};
}

Expr image_patches(TfNode& node) {
  node.promise(0, Shape::of_rank(4));
  const Windows windows =
      windows_of(node, node.integers("ksizes"), node.integers("strides"), node.integers("rates"));
  Expr x = node.input(0);
  require(windows.size() == 4 && x.rank() == 4, "{} is not an image", x.type());
  for (const int axis : {2, 1}) {
    require(windows[axis].size > 0, "its window has the size {}", windows[axis].size);
    windows[axis].count(x.known_dim(axis));
    const Window window = windows[axis].placed(x.dim(axis));
    const auto number = [&](Dim value) {
      return node.builder().constant(Tensor::from_ints(DType::i64, {}, {value}));
    };
    x = cut_frames(pad(x, axis, number(window.before), number(window.after)), axis,
                   number(window.size), number(window.stride), window.dilation);
  }
  return merge_axes(transpose(x, {0, 1, 3, 2, 4, 5}), 3, 6);
}

}  // namespace

void add_linear_rules(Rules& rules) {
  const auto conv_2d = [](TfNode& node, Expr bias) {
    return convolve(node, 4, node.input(1), bias);
  };
  const auto depthwise = [](TfNode& node, Expr bias) {
    return convolve(node, 4, depthwise_filter(node.input(1)), bias);
  };
  rules.add("Conv2D", [=](TfNode& node) { return conv_2d(node, {}); });
  rules.add("Conv3D", [](TfNode& node) { return convolve(node, 5, node.input(1)); });
  rules.add("DepthwiseConv2dNative", [=](TfNode& node) { return depthwise(node, {}); });
  rules.add("Conv2DBackpropInput", transposed_convolution(4));
  rules.add("Conv3DBackpropInputV2", transposed_convolution(5));
  rules.add("MatMul", [](TfNode& node) { return matrix_product(node); });
  rules.add("BatchMatMul BatchMatMulV2 BatchMatMulV3", batch_matmul);
  rules.add("Einsum", [](TfNode& node) { return einsum(node.text("equation"), node.inputs()); });
  rules.add("MatrixDeterminant",
            [](TfNode& node) { return node.builder().emit(Det{}, {node.input(0)}); });
  rules.add("_FusedConv2D", fused(conv_2d));
  rules.add("_FusedDepthwiseConv2dNative", fused(depthwise));
  rules.add("_FusedMatMul", fused(matrix_product));

  rules.add("AvgPool AvgPool3D", pooling_rule(Pooling::average));
  rules.add("MaxPool MaxPool3D MaxPoolV2", pooling_rule(Pooling::max));
  rules.add("MaxPoolWithArgmax", max_pool_with_argmax);
  rules.add("ExtractImagePatches", image_patches);
}

}  // namespace assay::graphdef
