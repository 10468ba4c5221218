#include "tests/support/ops.h"

#include <cmath>
#include <numeric>

#include "ir/convert.h"
#include "ir/random.h"
#include "kernels/instruction_set.h"
#include "kernels/parallel.h"

namespace assay::test {
namespace {

Types result_types(const Op& op, const Tensors& in, DType stored) {
  Types operands;
  for (const Tensor& tensor : in) operands.push_back(Type::of(tensor));
  Types out = op.infer(operands);
  if (op.traits().arithmetic && out[0].dtype == DType::f64) out[0].dtype = stored;
  return out;
}

std::string digest(const Tensors& tensors) {
  std::string text;
  for (const Tensor& x : tensors) {
    if (x && !x.is_list())
      text += fmt::format("{}:{:x} ", x, std::hash<std::string_view>()(x.bytes().view));
  }
  return text;
}

/// With ASSAY_TEST_DIGESTS, prints what each call took and gave, to compare two builds by.
Tensors recorded(const Op& op, const Call& call) {
  Tensors results = op.eval(call);
  if (std::getenv("ASSAY_TEST_DIGESTS") != nullptr && !call.out.empty()) {
    fmt::print("\ndigest {}<{}> {}to {} = {}\n", op.name(), op.attributes(),
               digest({call.in.begin(), call.in.end()}), call.out[0], digest(results));
  }
  return results;
}

}  // namespace

Tensor f32(Dims dims, const std::vector<double>& values) {
  return Tensor::from_doubles(DType::f32, std::move(dims), values);
}

Tensor i64(Dims dims, const std::vector<int64_t>& values) {
  return Tensor::from_ints(DType::i64, std::move(dims), values);
}

Tensor counting(Dims dims, DType dtype) {
  std::vector<double> values(product(dims));
  std::iota(values.begin(), values.end(), 0);
  return Tensor::from_doubles(dtype, std::move(dims), values);
}

Tensor random_tensor(Dims dims, uint64_t seed, double mean, double deviation, DType dtype) {
  RandomBits random(seed);
  std::vector<double> values(product(dims));
  for (double& value : values) value = mean + deviation * random.bell();
  return Tensor::from_doubles(dtype, std::move(dims), values);
}

Tensors evaluate_all(const OpPtr& op, const Tensors& in, DType stored) {
  return recorded(*op, {in, result_types(*op, in, stored)});
}

Tensor evaluate(const OpPtr& op, const Tensors& in, DType stored) {
  return evaluate_all(op, in, stored)[0];
}

double worst_score(const OpPtr& op, const Tensors& in, const Tensor& got, const Noise& target) {
  const Types out = result_types(*op, in, target.type);
  const Call call{in, out};
  const Tensor y = recorded(*op, call)[0];
  if (y.dims() != got.dims()) return HUGE_VAL;
  const Tensor sigma = op->noise(call, y, target);
  double worst = 0;
  for (int64_t i = 0; i < y.size(); ++i) {
    if (got.at(i) == y.at(i)) continue;
    const double envelope =
        (sigma ? sigma.at(i) : 0) + target.store * std::abs(y.at(i)) / 2 + 0x1p-125;
    const double score = std::abs(got.at(i) - y.at(i)) / envelope;
    worst = std::isnan(score) ? HUGE_VAL : std::max(worst, score);
  }
  return worst;
}

Tensor through(DType narrow, const Tensor& x) {
  std::vector<double> values = x.doubles();
  for (double& value : values) value = round_to(narrow, value);
  return Tensor::from_doubles(x.dtype(), x.dims(), values);
}

testing::AssertionResult holds(const Tensor& got, const Dims& dims,
                               const std::vector<double>& values, double tolerance) {
  if (got.dims() != dims || got.size() != std::ssize(values)) {
    return testing::AssertionFailure() << "got " << to_string(got) << ", not " << dims_text(dims);
  }
  for (int64_t i = 0; i < got.size(); ++i) {
    const double value = got.at(i);
    if (value == values[i] || (std::isnan(value) && std::isnan(values[i]))) continue;
    if (std::abs(value - values[i]) <= tolerance) continue;
    return testing::AssertionFailure()
           << "element " << i << " is " << value << ", not " << values[i];
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult same_bits_everywhere(const std::function<Tensor()>& compute) {
  const Tensor first = compute();
  std::string differing;
  for (const std::string& name : instruction_sets()) {
    use_instruction_set(name);
    for (const int threads : {1, 2}) {
      set_thread_limit(threads);
      if (!identical(first, compute())) differing += fmt::format(" {}/{}", name, threads);
    }
  }
  use_instruction_set("");
  set_thread_limit(0);
  if (differing.empty()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "other bits on" << differing;
}

testing::AssertionResult fails_with(const std::function<void()>& work, std::string_view words) {
  try {
    work();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(words) != std::string_view::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "the message is: " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace assay::test
