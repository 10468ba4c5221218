#include "kernels/host/number_text.h"

#include <charconv>
#include <cmath>
#include <cstdlib>

#include "ir/strings.h"

namespace assay {
namespace {

std::string element_text(const Tensor& numbers, int64_t position) {
  if (numbers.dtype() == DType::u64) return std::to_string(numbers.as<uint64_t>()[position]);
  if (!is_float(numbers.dtype())) return std::to_string(numbers.int_at(position));
  const double x = numbers.at(position);
  if (std::isnan(x)) return "NaN";
  if (std::isinf(x)) return x < 0 ? "-INF" : "INF";
  return fmt::format("{:.8g}", x);
}

double parse_real(const std::string& text) {
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  const size_t used = end - text.c_str();
  require(used > 0 && text.find_first_not_of(" \t\r\n", used) == std::string::npos,
          "the string \"{:.40}\" is not a number", text);
  return value;
}

/// Keeps the digits that a double would lose.
template <class Whole>
bool parse_whole(const std::string& text, Whole& value) {
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, value);
  return parsed.ec == std::errc() && parsed.ptr == end;
}

}  // namespace

Tensor numbers_to_text(const Tensor& numbers) {
  Tensor text = Tensor::allocate(DType::string, numbers.dims());
  for (int64_t i = 0; i < text.size(); ++i) {
    text.as_mutable<int64_t>()[i] = intern(element_text(numbers, i));
  }
  return text;
}

Tensor text_to_numbers(const Tensor& text, DType type) {
  const DType whole = type == DType::u64 ? DType::u64 : DType::i64;
  Tensor numbers = Tensor::allocate(is_integer(type) ? whole : DType::f64, text.dims());
  for (int64_t i = 0; i < text.size(); ++i) {
    const std::string element(interned(text.as<int64_t>()[i]));
    if (is_integer(type) && (parse_whole(element, numbers.as_mutable<int64_t>()[i]) ||
                             parse_whole(element, numbers.as_mutable<uint64_t>()[i]))) {
      continue;
    }
    const double value = parse_real(element);
    numbers.write(i, std::span(&value, 1));
  }
  return numbers;
}

}  // namespace assay
