// Products and pooling. Images have their channels last.
#include "lower/linear.h"

#include "kernels/linear/matmul.h"
#include "kernels/reduction/pool.h"
#include "loader/tflite/rules.h"

namespace assay::tflite {
namespace {

/// The filter gives the size of each window.
Windows windows_of(int8_t padding, const Dims& strides, const Dims& dilations) {
  require(padding == 0 || padding == 1, "there is no kind of padding {}", padding);
  Windows windows;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    windows.push_back({.size = kUnknown,
                       .stride = strides[axis],
                       .dilation = dilations[axis],
                       .padding = padding == 0 ? Padding::same_upper : Padding::given});
  }
  return windows;
}

/// Old converters wrote an empty bias for none.
Expr bias_at(const LiteNode& node, int i) {
  const Expr bias = node.optional_input(i);
  if (!bias || bias.shape() == Shape{0}) return {};
  return bias.shape().has_rank() && bias.rank() == 1 ? bias : reshape(bias, {-1});
}

template <class Product>
Expr activated_product(const LiteNode& node, const Product& op, Expr x, Expr weights, Expr bias) {
  const Builder::Mark start = x.builder().mark();
  const Expr y = x.builder().emit(op, bias ? Exprs{x, weights, bias} : Exprs{x, weights});
  // Rounding commutes with a clamp, and the kernel stores its own type fastest.
  const bool clamps = node.activation() != Activation::none && node.activation() < Activation::tanh;
  return node.activate(clamps ? x.builder().seal({y}, start)[0] : y);
}

Expr conv_2d(LiteNode& node) {
  using namespace conv_2d_options;
  const Expr x = node.input(0);
  const Expr filter = node.input(1);
  node.promise(0, Shape::of_rank(4));
  const Windows windows =
      windows_of(node.option(kPadding), {node.option(kStrideH), node.option(kStrideW)},
                 {node.option(kDilationHFactor), node.option(kDilationWFactor)});
  const Dim groups = std::max<Dim>(x.known_dim(-1) / std::max<Dim>(filter.known_dim(-1), 1), 1);
  return activated_product(node, Conv{windows, groups, true, FilterLayout::ohwi}, x, filter,
                           bias_at(node, 2));
}

/// The depth multiplier follows from the shapes. LiteRT ignores the option too.
Expr depthwise_conv_2d(LiteNode& node) {
  using namespace depthwise_conv_2d_options;
  const Expr x = node.input(0);
  node.promise(0, Shape::of_rank(4));
  const Windows windows =
      windows_of(node.option(kPadding), {node.option(kStrideH), node.option(kStrideW)},
                 {node.option(kDilationHFactor), node.option(kDilationWFactor)});
  const Expr filter = unsqueeze(squeeze(node.input(1), {0}), {2});
  return activated_product(node, Conv{windows, x.known_dim(-1), true, FilterLayout::hwio}, x,
                           filter, bias_at(node, 2));
}

Windows windows_3d(const LiteNode& node) {
  using namespace conv_3d_options;
  return windows_of(node.option(kPadding),
                    {node.option(kStrideD), node.option(kStrideH), node.option(kStrideW)},
                    {node.option(kDilationDFactor), node.option(kDilationHFactor),
                     node.option(kDilationWFactor)});
}

Expr conv_3d(LiteNode& node) {
  return activated_product(node, Conv{windows_3d(node), 1, true, FilterLayout::hwio}, node.input(0),
                           node.input(1), bias_at(node, 2));
}

/// Operands: the result's shape, a filter, the data and a bias.
Expr transposed(LiteNode& node, Windows windows, Expr filter) {
  const auto rank = static_cast<int>(windows.size()) + 2;
  node.promise(0, Shape::of_rank(rank));
  const Expr x = node.input(2);
  const Dims shape = node.constant_integers(0);
  require(std::ssize(shape) == rank && x.rank() == rank, "it cannot make {} of {}",
          list_text(shape), x.type());
  const ConvTranspose op =
      transposed_to({shape.begin() + 1, shape.end() - 1}, std::move(windows), x, filter, true);
  return activated_product(node, op, x, filter, bias_at(node, 3));
}

Expr transpose_conv(LiteNode& node) {
  using namespace transpose_conv_options;
  return transposed(
      node,
      windows_of(node.option(kPadding), {node.option(kStrideH), node.option(kStrideW)}, {1, 1}),
      move_axis(node.input(1), 0, 2));
}

Expr fully_connected(LiteNode& node) {
  using namespace fully_connected_options;
  if (node.option(kWeightsFormat) != 0) unsupported("shuffled weights are not supported");
  const bool keeps_axes = node.option(kKeepNumDims);
  const Expr weights = node.input(1);
  require(may_equal(weights.shape(), Shape::of_rank(2)), "its weights {} are not a matrix",
          weights.type());
  const Expr x = node.input(0);
  const Expr rows = keeps_axes ? x : reshape(x, {-1, size_of(weights, 1)});
  if (rows.rank() > 1) return node.activate(dense(rows, weights, bias_at(node, 2)));
  return node.activate(squeeze(dense(unsqueeze(rows, {0}), weights, bias_at(node, 2)), {0}));
}

Expr batch_matmul(LiteNode& node) {
  using namespace batch_mat_mul_options;
  return node.builder().emit(MatMul{node.option(kAdjX), node.option(kAdjY)},
                             {node.input(0), node.input(1)});
}

Expr pooled(const LiteNode& node, Pooling pooling, Expr x) {
  using namespace pool_2d_options;
  Windows windows =
      windows_of(node.option(kPadding), {node.option(kStrideH), node.option(kStrideW)}, {1, 1});
  windows[0].size = node.option(kFilterHeight);
  windows[1].size = node.option(kFilterWidth);
  require(windows[0].size > 0 && windows[1].size > 0, "its window is empty");
  return node.builder().emit(Pool{pooling, {Window(), windows[0], windows[1], Window()}}, {x});
}

}  // namespace

void add_linear_rules(Rules& rules) {
  rules.add("BATCH_MATMUL", batch_matmul);
  rules.add("CONV_2D", conv_2d);
  rules.add("CONV_3D", conv_3d);
  rules.add("CONV_3D_TRANSPOSE",
            [](LiteNode& node) { return transposed(node, windows_3d(node), node.input(1)); });
  rules.add("DEPTHWISE_CONV_2D", depthwise_conv_2d);
  rules.add("FULLY_CONNECTED", fully_connected);
  rules.add("TRANSPOSE_CONV", transpose_conv);

  rules.add("AVERAGE_POOL_2D", [](LiteNode& node) {
    return node.activate(pooled(node, Pooling::average, node.input(0)));
  });
  rules.add("MAX_POOL_2D", [](LiteNode& node) {
    return node.activate(pooled(node, Pooling::max, node.input(0)));
  });
  rules.add("L2_POOL_2D", [](LiteNode& node) {
    return node.activate(sqrt(pooled(node, Pooling::average, node.input(0) * node.input(0))));
  });
}

}  // namespace assay::tflite
