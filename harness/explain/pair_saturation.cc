// Without VNNI, x86 multiplies unsigned by signed bytes and adds each pair of products in 16 bits,
// which saturates. The kernels that do so walk a convolution channels last, on the stored bytes.
#include <algorithm>

#include "harness/explain/causes.h"
#include "harness/explain/steps.h"
#include "kernels/elementwise/quantize.h"
#include "kernels/linear/conv.h"

namespace assay::diagnosis {
namespace {

constexpr int64_t kMostPairedTerms = 1 << 25;
constexpr int64_t kRightElementsTried = 1024;

/// What turns the first operand back into unsigned bytes. Nothing if it was not made from bytes.
std::optional<double> offset_to_unsigned(const Trace& trace, ValueId operand) {
  double offset = 0;
  if (const int step = trace.producer(operand); step != kNone && trace.op(step).as<Dequantize>()) {
    const Tensors in = trace.operands(step);
    if (in[1].size() != 1 || is_float(trace.result(step).dtype())) return std::nullopt;
    offset = in[1].at(0);
    operand = trace.node(step).inputs[0];
  }
  const DType stored = trace.value(operand).dtype();
  if (stored != DType::u8 && stored != DType::i8) return std::nullopt;
  return stored == DType::i8 ? offset + 128 : offset;
}

/// One element's factors in the kernel's order. Padding holds the zero point.
std::vector<std::pair<double, double>> byte_factors(const Op& op, const Call& call, int64_t element,
                                                    double offset) {
  const Tensor& weights = call.in[1];
  const std::vector<linear::Factors::Pair> pairs = factors_of(op, call, element).pairs;
  std::vector<std::pair<double, double>> factors;
  if (op.as<Conv>() == nullptr || pairs.empty()) {
    for (const auto& [a, b] : pairs) factors.emplace_back(call.in[0].at(a) + offset, weights.at(b));
    return factors;
  }
  const int64_t depth = weights.size() / weights.dim(0);
  const int64_t channels = weights.dim(1);
  const int64_t taps = depth / channels;
  const int64_t first = pairs[0].b / depth * depth;
  const auto place = [&](int64_t b) { return (b - first) % taps * channels + (b - first) / taps; };
  factors.resize(depth);
  for (int64_t b = first; b < first + depth; ++b) factors[place(b)] = {offset, weights.at(b)};
  for (const auto& [a, b] : pairs) factors[place(b)].first += call.in[0].at(a);
  return factors;
}

double lost_to_saturation(const std::vector<std::pair<double, double>>& factors) {
  double lost = 0;
  for (size_t k = 0; k + 1 < factors.size(); k += 2) {
    const double sum =
        factors[k].first * factors[k].second + factors[k + 1].first * factors[k + 1].second;
    lost += sum - std::clamp(sum, lowest(DType::i16), highest(DType::i16));
  }
  return lost;
}

}  // namespace

void guess_at_pair_saturation(Search& search, int step) {
  const Trace& trace = search.trace;
  const Op& op = trace.op(step);
  if (!is_product(op) || !trace.is_aligned(step)) return;
  if (const auto* conv = op.as<Conv>(); conv && conv->filter != FilterLayout::oihw) return;
  const Tensors in = trace.operands(step);
  const std::optional<double> offset = offset_to_unsigned(trace, trace.node(step).inputs[0]);
  if (!offset || in[1].dtype() != DType::i8) return;

  const Types out = result_types(op, in);
  std::vector<int64_t> elements = search.slice_sample(kRightElementsTried);
  std::ranges::copy(search.symptoms.wrong, std::back_inserter(elements));
  const auto factors = [&](int64_t at) { return byte_factors(op, {in, out}, at, *offset); };
  const auto worst = factors(search.symptoms.worst);
  if (lost_to_saturation(worst) == 0 || std::ssize(worst) * std::ssize(elements) > kMostPairedTerms)
    return;
  const Tensor& exact = trace.result(step);
  Tensor sums = exact.clone();
  for (const int64_t at : elements)
    set_element(sums, at, exact.at(at) - lost_to_saturation(factors(at)));
  search.try_change(
      {"saturation", "each pair of products saturated at 16 bits, as on x86 without VNNI"},
      {step, {}, {}, [&](const Tensor&, const Tensors&) { return sums; }});
}

}  // namespace assay::diagnosis
