#include "kernels/fixed/gates.h"

#include "kernels/fixed/arithmetic.h"

namespace assay {

std::string FixedGate::attributes() const {
  return fmt::format("{}, integer_bits={}", is_tanh ? "tanh" : "logistic", integer_bits);
}

Type FixedGate::infer(Operands in) const {
  require(in[0].dtype == DType::i32 && integer_bits >= 0 && integer_bits <= 6,
          "cannot open a gate on {} with {} integer bits", in[0], integer_bits);
  return in[0].without_value();
}

Tensor FixedGate::eval(const Call& call) const {
  const auto function = is_tanh ? fixed::tanh : fixed::logistic;
  Tensor y = call.allocate();
  std::ranges::transform(call.in[0].as<int32_t>(), y.as_mutable<int32_t>().begin(), [&](int32_t x) {
    return static_cast<int32_t>(function(fixed::saturate(x, 16), integer_bits, 16));
  });
  return y;
}

Type FixedNormalize::infer(Operands in) {
  require(in[0].dtype == DType::i32 && in[0].rank() > 0, "cannot normalize the rows of {}", in[0]);
  return in[0].without_value();
}

Tensor FixedNormalize::eval(const Call& call) const {
  constexpr int64_t kOne = 1 << 10;
  Tensor y = call.allocate();
  const Dim length = y.dim(-1);
  std::vector<int64_t> row(y.size() > 0 ? length : 0);
  for (int64_t first = 0; first < y.size(); first += length) {
    call.in[0].read(first, row);
    int64_t sum = 0;
    int64_t squares = 0;
    for (int64_t& x : row) {
      x = fixed::saturate(x, 16);
      sum += x;
      squares += x * x;
    }
    const int64_t mean = sum * kOne / length;
    const int64_t variance = (squares * (kOne * kOne / length) - mean * mean) / (kOne * kOne);
    const fixed::Multiplier inverse =
        fixed::inverse_sqrt(variance < 1 ? variance_of_flat_rows : variance);
    for (int64_t& x : row) x = fixed::scale(x * kOne - mean, inverse);
    y.write(first, row);
  }
  return y;
}

}  // namespace assay
