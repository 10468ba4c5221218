// Rounds the floats to few digits, so that a person can follow the arithmetic.
#include <algorithm>
#include <cmath>

#include "harness/reduce/search.h"

namespace assay::reducing {
namespace {

// Nothing is rounded to zero, which would make many a fault look like another.
double with_digits(double x, int digits) {
  if (x == 0 || !std::isfinite(x)) return x;
  return std::strtod(fmt::format("{:.{}e}", x, digits - 1).c_str(), nullptr);
}

Tensor rounded(const Tensor& tensor, int digits) {
  constexpr int64_t kMostReadable = 1 << 16;
  if (!tensor || tensor.is_list() || !is_float(tensor.dtype()) || tensor.size() > kMostReadable)
    return tensor;
  std::vector<double> values = tensor.doubles();
  for (double& x : values) {
    const double shorter = with_digits(x, digits);
    if (std::abs(shorter) <= highest(tensor.dtype())) x = shorter;
  }
  return Tensor::from_doubles(tensor.dtype(), tensor.dims(), values);
}

bool have_digits(const Specimen& specimen, int digits) {
  const auto has_them = [&](const Tensor& x) { return !x || identical(x, rounded(x, digits)); };
  return std::ranges::all_of(specimen.inputs,
                             [&](const auto& one) { return has_them(one.second); }) &&
         std::ranges::all_of(specimen.draft.tensors,
                             [&](const auto& one) { return has_them(one.second.constant); });
}

bool try_digits(Search& search, int digits, bool of_inputs, bool of_constants) {
  return search.attempt("shorter numbers", [&] {
    return with_few_digits(search.best(), digits, of_inputs, of_constants);
  });
}

}  // namespace

Specimen with_few_digits(Specimen specimen, int digits, bool of_inputs, bool of_constants) {
  for (auto& [name, value] : specimen.inputs) {
    if (of_inputs) value = rounded(value, digits);
  }
  for (auto& [name, tensor] : specimen.draft.tensors) {
    if (of_constants) tensor.constant = rounded(tensor.constant, digits);
  }
  return specimen;
}

void simplify_values(Search& search) {
  if (have_digits(search.best(), 1)) return;
  if (try_digits(search, 1, true, true) || try_digits(search, 2, true, true)) return;
  for (const bool of_inputs : {true, false}) {
    for (const int digits : {1, 2, 4}) {
      if (try_digits(search, digits, of_inputs, !of_inputs)) break;
    }
  }
}

}  // namespace assay::reducing
