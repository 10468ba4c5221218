#include "kernels/linear/dft.h"

#include <complex>
#include <numbers>

#include "tests/support/ops.h"

namespace assay::test {
namespace {

/// The transform of a complex signal as direct sums of T, over its first `terms` elements.
template <class T>
Tensor direct_transform(const Tensor& x, int64_t terms) {
  const Dim n = x.dim(0);
  std::vector<double> values;
  for (int64_t k = 0; k < n; ++k) {
    std::complex<T> sum;
    for (int64_t j = 0; j < terms; ++j) {
      const double turns = static_cast<double>(j * k % n) / static_cast<double>(n);
      sum += std::complex<T>(std::complex(x.at(2 * j), x.at(2 * j + 1))) *
             std::complex<T>(std::polar(1.0, -2 * std::numbers::pi * turns));
    }
    values.insert(values.end(), {sum.real(), sum.imag()});
  }
  return Tensor::from_doubles(sizeof(T) == 4 ? DType::f32 : DType::f64, {n, 2}, values);
}

TEST(Dft, MatchesTheDirectSumAtEveryLength) {
  for (const Dim n : {1, 2, 3, 4, 5, 12, 17, 64, 400}) {
    const Tensors in{random_tensor({n, 2}, n), i64({}, {n})};
    const Tensor y = evaluate(make_op(Dft{}), in, DType::f64);
    EXPECT_TRUE(holds(y, {n, 2}, direct_transform<double>(in[0], n).doubles(), 1e-11)) << n;
    const Tensor back = evaluate(make_op(Dft{.inverse = true}), {y, in[1]}, DType::f64);
    EXPECT_TRUE(holds(back, {n, 2}, in[0].doubles(), 1e-12)) << n;
  }
}

TEST(Dft, AllowsForFloatSumsAndNoMore) {
  for (const Dim n : {20, 256, 400}) {
    const OpPtr op = make_op(Dft{});
    const Tensors in{random_tensor({n, 2}, n), i64({}, {n})};
    const Tensor honest = direct_transform<float>(in[0], n);
    EXPECT_LT(worst_score(op, in, honest), 4) << n;
    EXPECT_GT(worst_score(op, in, direct_transform<float>(in[0], n - 1)), 8) << n;
    EXPECT_GT(worst_score(op, in, through(DType::f16, honest)), 8) << n;
  }
}

TEST(Dft, GivesTheSameBitsEverywhere) {
  const Tensors in{random_tensor({64, 400, 1}, 1), i64({}, {400})};
  EXPECT_TRUE(same_bits_everywhere([&] { return evaluate(make_op(Dft{}), in, DType::f64); }));
}

}  // namespace
}  // namespace assay::test
