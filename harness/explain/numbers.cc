#include "harness/explain/numbers.h"

#include <cmath>

#include "compare/score.h"
#include "harness/report.h"
#include "ir/strings.h"

namespace assay::diagnosis {

std::string index_text(const Tensor& tensor, int64_t position) {
  return list_text(tensor.is_list() ? Dims{position} : unravel(position, tensor.dims()));
}

std::string element_text(const Tensor& tensor, int64_t position) {
  const Tensor flat = flattened(tensor);
  const DType dtype = flat.dtype();
  if (dtype == DType::string) return "\"" + printable(interned(flat.int_at(position))) + "\"";
  if (is_float(dtype) && std::isnan(flat.at(position))) return "nan";
  if (dtype == DType::f64) return fmt::format("{}", flat.at(position));
  if (is_float(dtype)) return fmt::format("{}", static_cast<float>(flat.at(position)));
  if (dtype == DType::u64) return fmt::format("{}", flat.as<uint64_t>()[position]);
  return fmt::format("{}", flat.int_at(position));
}

std::string number_text(double value) {
  const bool is_whole = value == std::trunc(value) && std::abs(value) < 1e12;
  return is_whole ? fmt::format("{:.0f}", value) : fmt::format("{:.7g}", value);
}

}  // namespace assay::diagnosis
