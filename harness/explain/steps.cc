#include "harness/explain/steps.h"

#include <algorithm>
#include <numeric>

#include "kernels/blocks.h"
#include "kernels/elementwise/binary.h"
#include "kernels/elementwise/convert.h"
#include "kernels/elementwise/unary.h"
#include "kernels/fixed/rounded.h"
#include "kernels/linear/factors.h"
#include "kernels/movement/shapes.h"

namespace assay::diagnosis {

Types result_types(const Op& op, std::span<const Tensor> in, DType stored) {
  Types types;
  for (const Tensor& operand : in) types.push_back(Type::of(operand));
  Types out = op.infer(types);
  if (!out.empty() && out[0].dtype == DType::f64 && op.traits().arithmetic && is_float(stored)) {
    out[0].dtype = stored;
  }
  return out;
}

Tensor evaluate(const Op& op, const Tensors& in, DType stored) {
  return op.eval({in, result_types(op, in, stored)}).at(0);
}

linear::Factors factors_of(const Op& op, const Call& call, int64_t element) {
  if (const auto* conv = op.as<Conv>()) return linear::factors_of(*conv, call, element);
  if (const auto* product = op.as<MatMul>()) return linear::factors_of(*product, call, element);
  return linear::factors_of(*op.as<ConvTranspose>(), call, element);
}

double sum_of_products(const Op& op, const Call& call, int64_t element) {
  const Terms terms = linear::terms_of(call.in, factors_of(op, call, element));
  return std::accumulate(terms.products.begin(), terms.products.end(), 0.0) + terms.bias;
}

bool is_view(const Op& op) {
  const auto* convert = op.as<Convert>();
  return op.name() == Reshape::kName || op.name() == Regroup::kName ||
         (convert != nullptr && convert->is_storage);
}

std::string name_of(const Op& op) {
  if (const auto* rounded = op.as<Rounded>()) return std::string(rounded->routine);
  if (const auto* cast = op.as<Convert>()) return fmt::format("cast to {}", cast->to);
  if (op.name() != Unary::kName && op.name() != Binary::kName && op.name() != Compare::kName) {
    return std::string(op.name());
  }
  const std::string attributes = op.attributes();
  return attributes.substr(0, attributes.find(','));
}

Tensor sources_of(const Op& op, const Tensors& in) {
  // Positions count from 1, so that a fill of 0 is none of them.
  Tensors numbered = in;
  int64_t first = 1;
  for (size_t i = 0; i < std::min<size_t>(op.traits().moved_operands, in.size()); ++i) {
    numbered[i] = Tensor::allocate(DType::i64, in[i].dims());
    const std::span<int64_t> numbers = numbered[i].as_mutable<int64_t>();
    std::iota(numbers.begin(), numbers.end(), first);
    first += in[i].size();
  }
  return mapped(evaluate(op, numbered), [](double number) { return number - 1; });
}

// The operator keeps its numbers to itself, so they are read from the sums 0, 1 and -1.
std::optional<Scaling> scaling_of(const Op& op, const Tensor& sums) {
  const auto* rounded = op.as<Rounded>();
  if (rounded == nullptr || rounded->routine != "rescale") return std::nullopt;
  const Dim channels = sums.rank() > 0 ? sums.dim(-1) : 1;
  std::vector<double> probes;
  for (const double sum : {0.0, 1.0, -1.0}) probes.insert(probes.end(), channels, sum);
  const Tensors in{Tensor::from_doubles(DType::i32, {3, channels}, probes)};
  const Tensor real = rounded->ideal({in, result_types(op, in)}).real;
  Scaling scaling{{}, real.at(0)};
  for (Dim c = 0; c < channels; ++c) {
    scaling.multipliers.push_back(
        std::max(real.at(channels + c) - real.at(c), real.at(c) - real.at(2 * channels + c)));
  }
  if (std::ranges::max(scaling.multipliers) == 0) return std::nullopt;
  return scaling;
}

int64_t broadcast_position(const Tensor& operand, const Dims& dims, int64_t position) {
  const Dims index = unravel(position, dims);
  int64_t result = 0;
  for (int axis = 0; axis < operand.rank(); ++axis) {
    const Dim size = operand.dims()[axis];
    result = result * size + (size == 1 ? 0 : index.at(index.size() - operand.rank() + axis));
  }
  return result;
}

void set_element(Tensor& x, int64_t position, double value) {
  x.write(position, std::span<const double>(&value, 1));
}

Tensor with_element(const Tensor& x, int64_t position, double value) {
  Tensor result = x.clone();
  set_element(result, position, value);
  return result;
}

Tensor filled_like(const Tensor& x, double value) {
  return mapped(x, [value](double) { return value; });
}

Tensor mapped(const Tensor& x, const std::function<double(double)>& change) {
  return map_elements(x.dtype(), change, x);
}

}  // namespace assay::diagnosis
