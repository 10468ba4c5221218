#include "kernels/reduction/normalize.h"

#include <Eigen/Core>
#include <cmath>

#include "kernels/blocks.h"
#include "kernels/reduction/row_sum.h"
#include "kernels/reduction/rows.h"
#include "kernels/vector_math.h"

namespace assay {
namespace {

using Values = std::span<double>;

Eigen::Map<Eigen::ArrayXd> as_array(Values values) { return {values.data(), std::ssize(values)}; }

/// Calls `work` with the same row of each of `chunks`.
template <class Work, class... Others>
void each_row(int64_t length, Work work, Values chunk, Others... others) {
  for (size_t first = 0; first < chunk.size(); first += length) {
    work(chunk.subspan(first, length), Values(others).subspan(first, length)...);
  }
}

/// Subtracts each row's maximum in place, and gives the exponentials of what is left.
std::vector<double> shifted_exponentials(Values chunk, int64_t length) {
  const auto shift = [](Values row) { as_array(row) -= as_array(row).maxCoeff(); };
  each_row(length, shift, chunk);
  std::vector<double> exponentials(chunk.size());
  vm::apply(vm::Function::exp, chunk, exponentials);
  return exponentials;
}

Type same_shape_in_double(const Type& x, const Dims& axes) {
  require(is_float(x.dtype), "{} is not a float", x);
  reduced_shape(x.shape, axes, true);  // checks the axes
  return {DType::f64, x.shape};
}

}  // namespace

std::string Softmax::attributes() const {
  return fmt::format("axes={}{}{}{}", list_text(axes), log ? ", log" : "",
                     zero_if_masked ? ", zero_if_masked" : "", float32_sum ? ", float32_sum" : "");
}

Type Softmax::infer(Operands in) const { return same_shape_in_double(in[0], axes); }

Tensor Softmax::eval(const Call& call) const {
  const Rows rows(call.in[0], axes);
  const auto finish = [&](Values row, Values exponentials) {
    const double sum = sum_of(exponentials);
    const double total = float32_sum ? static_cast<float>(sum) : sum;
    if (log) {
      as_array(row) -= vm::apply(vm::Function::log, total);
    } else {
      as_array(row) = as_array(exponentials) / total;
    }
  };
  return rows.map(call.out[0].dtype, [&](Values chunk) {
    std::vector<Values> masked;
    const auto note = [&](Values row) {
      if ((as_array(row) == -HUGE_VAL).all()) masked.push_back(row);
    };
    if (zero_if_masked) each_row(rows.length(), note, chunk);
    std::vector<double> exponentials = shifted_exponentials(chunk, rows.length());
    each_row(rows.length(), finish, chunk, Values(exponentials));
    for (const Values row : masked) as_array(row) = 0;
  });
}

Tensor Softmax::noise(const Call& call, const Tensor&, const Noise& target) const {
  const Rows rows(call.in[0], axes);
  // Relative errors: three roundings, that of x - max, which exp magnifies, and that of the sum.
  const auto finish = [&](Values row, Values exponentials) {
    const double total = sum_of(exponentials);
    double of_sum = target.accumulate * std::sqrt(static_cast<double>(row.size())) / 2;
    if (target.walk) of_sum = std::max(of_sum, sum_sigma(exponentials, target) / total);
    as_array(row) = target.store * (3 + as_array(row).abs()) + of_sum;
    if (!log) as_array(row) *= as_array(exponentials) / total;
  };
  return rows.map(DType::f64, [&](Values chunk) {
    std::vector<double> exponentials = shifted_exponentials(chunk, rows.length());
    each_row(rows.length(), finish, chunk, Values(exponentials));
  });
}

Tensor Softmax::undefined(const Call& call, const Tensor& y) const {
  if (!zero_if_masked && !nan_mask(y)) return {};
  // A row whose maximum is infinite: runtimes give NaN, zeros or equal shares.
  const Rows rows(call.in[0], axes);
  const auto mark = [](Values row) {
    as_array(row) = std::isinf(as_array(row).maxCoeff<Eigen::PropagateNaN>()) ? 1.0 : 0.0;
  };
  return unless_empty(
      rows.map(DType::boolean, [&](Values chunk) { each_row(rows.length(), mark, chunk); }));
}

std::string Normalize::attributes() const {
  return fmt::format("axes={}, epsilon={:.7g}{}", list_text(axes), epsilon, centre ? "" : ", rms");
}

Type Normalize::infer(Operands in) const { return same_shape_in_double(in[0], axes); }

Tensor Normalize::eval(const Call& call) const {
  const Rows rows(call.in[0], axes);
  const auto count = static_cast<double>(rows.length());
  const auto normalize = [&](Values row) {
    if (centre) as_array(row) -= sum_of(row) / count;
    const double variance = std::inner_product(row.begin(), row.end(), row.begin(), 0.0) / count;
    as_array(row) *= 1 / std::sqrt(variance + epsilon);
  };
  return rows.map(call.out[0].dtype,
                  [&](Values chunk) { each_row(rows.length(), normalize, chunk); });
}

Tensor Normalize::noise(const Call& call, const Tensor&, const Noise& target) const {
  const Rows rows(call.in[0], axes);
  const auto count = static_cast<double>(rows.length());
  const auto sigma = [&](Values row, Values squares) {
    auto x = as_array(row);
    const double mean = centre ? sum_of(row) / count : 0;
    // The mean's own error, and that of x/s - mean/s, which rounds before it cancels.
    const double of_mean =
        centre ? sum_sigma(row, target) / count + 2 * target.accumulate * std::abs(mean) : 0;
    as_array(squares) = (x - mean).square();
    const double variance = sum_of(squares) / count + epsilon;
    const double of_scale = sum_sigma(squares, target) / count / (2 * variance) + 3 * target.store;
    x = (of_mean + of_scale * (x - mean).abs()) / std::sqrt(variance);
  };
  return rows.map(DType::f64, [&](Values chunk) {
    std::vector<double> squares(chunk.size());
    each_row(rows.length(), sigma, chunk, Values(squares));
  });
}

}  // namespace assay
