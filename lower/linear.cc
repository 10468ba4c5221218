#include "lower/linear.h"

#include "kernels/linear/matmul.h"

namespace assay {
namespace {

Expr emit_product(const MatMul& op, Expr a, Expr b, Expr bias) {
  return a.builder().emit(op, bias ? Exprs{a, b, bias} : Exprs{a, b});
}

}  // namespace

Expr matmul(Expr a, Expr b, Expr bias) {
  require(a.rank() > 0 && b.rank() > 0, "cannot multiply {} by {}: one is a scalar", a.type(),
          b.type());
  if (a.rank() > 1 && b.rank() > 1) return emit_product({}, a, b, bias);
  Dims added;
  if (a.rank() == 1) added.push_back(-2);
  if (b.rank() == 1) added.push_back(-1);
  const Expr y = emit_product({}, a.rank() == 1 ? unsqueeze(a, {0}) : a,
                              b.rank() == 1 ? unsqueeze(b, {1}) : b, {});
  return bias ? squeeze(y, added) + bias : squeeze(y, added);
}

Expr dense(Expr x, Expr weights, Expr bias) {
  return emit_product({.transpose_b = true}, x, weights, bias);
}

ConvTranspose transposed_to(const Dims& space, Windows windows, Expr x, Expr filter,
                            bool channels_last) {
  ConvTranspose op{std::move(windows)};
  op.channels_last = channels_last;
  op.filter = FilterLayout::hwio;
  for (int axis = 0; axis < std::ssize(space); ++axis) {
    Window& window = op.windows.at(axis);
    window.size = filter.known_dim(axis);
    require(space[axis] > 0, "its result cannot have the sizes {}", list_text(space));
    window.count(space[axis]);
    window = window.placed(space[axis]);
    const Dim cells = x.known_dim(axis + (channels_last ? 1 : 2));
    const Dim whole = add_dims(multiply_dims(cells - 1, window.stride), window.span());
    const Dim spare = whole - window.before - space[axis];
    window.after = std::max<Dim>(spare, 0);
    op.output_padding.push_back(std::max<Dim>(-spare, 0));
  }
  return op;
}

}  // namespace assay
