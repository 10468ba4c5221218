#include "kernels/linear/matmul.h"

#include "kernels/linear/factors.h"
#include "kernels/linear/product.h"
#include "kernels/linear/product_noise.h"

namespace assay {
namespace {

using linear::BatchAxis;

/// The step of `x` along an axis counted from the end, which is 0 where it broadcasts.
int64_t broadcast_step(const Tensor& x, int from_end) {
  const int axis = x.rank() - from_end;
  return axis < 0 || x.dims()[axis] == 1 ? 0 : product(x.dims(), axis + 1);
}

/// The operands of a call as matrices.
struct MatMulLayout {
  linear::Product matrices;
  std::vector<BatchAxis> batch;

  MatMulLayout(const MatMul& op, const Call& call) {
    static const Tensor kNone;
    const Tensor& a = call.in[0];
    const Tensor& b = call.in[1];
    const Tensor& bias = call.in.size() > 2 ? call.in[2] : kNone;
    const Dims& dims = call.out[0].dims();
    const int rank = call.out[0].rank();
    const auto matrix = [](const Tensor& x, bool transpose) {
      const linear::Source stored = linear::source_of(x, x.dims().back(), 1);
      return transpose ? stored.transposed() : stored;
    };
    matrices = {.a = matrix(a, op.transpose_a),
                .b = matrix(b, op.transpose_b),
                .bias = linear::source_of(bias, broadcast_step(bias, 2), broadcast_step(bias, 1)),
                .rows = dims[rank - 2],
                .depth = a.dim(op.transpose_a ? -2 : -1),
                .columns = dims[rank - 1]};
    for (int axis = 0; axis < rank - 2; ++axis) {
      if (dims[axis] == 1) continue;
      batch.push_back({dims[axis], broadcast_step(a, rank - axis), broadcast_step(b, rank - axis),
                       broadcast_step(bias, rank - axis), product(dims, axis + 1)});
    }
    // Matrices that share their right operand are the rows of one product.
    while (!batch.empty() && batch.back().b == 0 &&
           batch.back().a == matrices.rows * matrices.a.row_step && !op.transpose_a &&
           batch.back().bias == matrices.rows * matrices.bias.row_step) {
      matrices.rows *= batch.back().size;
      batch.pop_back();
    }
  }

  linear::Factors operator()(int64_t element, TermOrder /*order*/ = {}) const {
    const linear::Product& m = matrices;
    const int64_t column = element % m.columns;
    const int64_t row = element / m.columns % m.rows;
    int64_t a = row * m.a.row_step;
    int64_t b = column * m.b.column_step;
    linear::Factors factors{.bias = row * m.bias.row_step + column * m.bias.column_step};
    for (const BatchAxis& axis : batch) {
      const int64_t i = element / axis.result % axis.size;
      a += i * axis.a;
      b += i * axis.b;
      factors.bias += i * axis.bias;
    }
    factors.pairs.resize(m.depth);
    for (int64_t k = 0; k < m.depth; ++k) {
      factors.pairs[k] = {a + k * m.a.column_step, b + k * m.b.row_step};
    }
    return factors;
  }
};

}  // namespace

std::string MatMul::attributes() const {
  if (transpose_a) return transpose_b ? "transpose_a, transpose_b" : "transpose_a";
  return transpose_b ? "transpose_b" : "";
}

Type MatMul::infer(Operands in) const {
  const DType dtype = linear::sum_type(in);
  const Type& a = in[0];
  const Type& b = in[1];
  if (!a.shape.has_rank() || !b.shape.has_rank()) return {dtype};
  require(a.rank() >= 2 && b.rank() >= 2, "cannot multiply {} by {}: each needs two axes", a, b);
  const Dim inner_a = a.dim(transpose_a ? -2 : -1);
  const Dim inner_b = b.dim(transpose_b ? -1 : -2);
  require(may_equal(inner_a, inner_b), "cannot multiply {} by {}: inner sizes are {} and {}", a, b,
          inner_a, inner_b);
  const auto leading = [](const Type& x) { return Dims(x.dims().begin(), x.dims().end() - 2); };
  Dims dims = broadcast(leading(a), leading(b)).dims();
  dims.insert(dims.end(), {a.dim(transpose_a ? -1 : -2), b.dim(transpose_b ? -2 : -1)});
  if (in.size() > 2 && in[2].shape.has_rank()) {
    const Type& bias = in[2];
    bool fits = bias.rank() <= std::ssize(dims);
    for (int i = 1; fits && i <= bias.rank(); ++i) {
      if (bias.dim(-i) == 1) continue;
      Dim& size = dims.end()[-i];
      fits = may_equal(size, bias.dim(-i));
      size = better_known(size, bias.dim(-i));
    }
    if (!fits) invalid("the bias {} does not broadcast to the result {}", bias, dims_text(dims));
  }
  return {dtype, std::move(dims)};
}

Tensor MatMul::eval(const Call& call) const {
  MatMulLayout layout(*this, call);
  if (linear::needs_wrapping_sums(call.in, layout.matrices.depth)) {
    return linear::wrapping_sums(call, layout);
  }
  Tensor y = call.allocate();
  layout.matrices.result = linear::sink_of(y, layout.matrices.columns, 1);
  linear::multiply(layout.matrices, layout.batch);
  return y;
}

Tensor MatMul::noise(const Call& call, const Tensor& y, const Noise& target) const {
  const MatMulLayout layout(*this, call);
  const linear::Product& m = layout.matrices;
  const auto squares = [](const Tensor& x, bool along_rows) {
    const int axis = x.rank() - (along_rows ? 1 : 2);
    return linear::sum_squares(x, product(x.dims(), 0, axis), x.dims()[axis],
                               product(x.dims(), axis + 1));
  };
  linear::Norms norms{.a = squares(call.in[0], !transpose_a),
                      .b = squares(call.in[1], transpose_b),
                      .depth = {static_cast<double>(m.depth)}};
  const int64_t depth = std::max<int64_t>(m.depth, 1);
  for (const BatchAxis& axis : layout.batch) {
    norms.axes.push_back({axis.size, axis.a / depth, axis.b / depth, axis.bias});
  }
  norms.axes.push_back({.size = m.rows, .a = 1, .bias = m.bias.row_step});
  norms.axes.push_back({.size = m.columns, .b = 1, .bias = m.bias.column_step});
  return linear::product_noise(call, y, target, norms, layout);
}

Terms MatMul::terms(const Call& call, int64_t element) const {
  return linear::terms_of(call.in, MatMulLayout(*this, call)(element));
}

linear::Factors linear::factors_of(const MatMul& op, const Call& call, int64_t element) {
  return MatMulLayout(op, call)(element);
}

}  // namespace assay
