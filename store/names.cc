#include "store/names.h"

#include <sys/stat.h>
#include <zlib.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstring>

#include "ir/error.h"

namespace assay {
namespace {

constexpr size_t kMaxStemBytes = 240;

template <class Number>
std::optional<Number> whole_number(std::string_view text, int base) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  if (error != std::errc() || end != text.end() || text.front() == '-') return std::nullopt;
  return number;
}

/// strverscmp takes a leading zero for a decimal point, which would put "010" before "9".
std::string without_leading_zeros(const std::string& text) {
  const auto is_digit = [](unsigned char c) { return std::isdigit(c) != 0; };
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool starts_number = result.empty() || !is_digit(result.back());
    if (!(starts_number && text[i] == '0' && is_digit(text[i + 1]))) result += text[i];
  }
  return result;
}

}  // namespace

bool natural_less(const std::string& a, const std::string& b) {
  const int order =
      ::strverscmp(without_leading_zeros(a).c_str(), without_leading_zeros(b).c_str());
  return order != 0 ? order < 0 : a < b;
}

std::optional<int> number_after(std::string_view prefix, std::string_view text) {
  if (!text.starts_with(prefix)) return std::nullopt;
  return whole_number<int>(text.substr(prefix.size()), 10);
}

std::string file_name(std::string_view path) {
  path = path.substr(0, path.find_last_not_of('/') + 1);
  return std::string(path.substr(path.rfind('/') + 1));
}

std::string file_stem(std::string_view path) {
  const std::string name = file_name(path);
  return name.substr(0, name.rfind('.'));
}

std::string file_extension(std::string_view path) {
  std::string extension = file_name(path).substr(file_stem(path).size());
  std::ranges::transform(extension, extension.begin(),
                         [](unsigned char c) { return std::tolower(c); });
  return extension;
}

bool has_raw_extension(std::string_view path) {
  const std::string extension = file_extension(path);
  return extension == ".raw" || extension == ".bin" || extension == ".dat";
}

bool is_test_data_set(std::string_view path) {
  return number_after(kTestDataSet, file_name(path)).has_value();
}

bool is_folder(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

std::string escape_file_stem(std::string_view name) {
  if (name.empty()) return "%";
  std::string stem;
  for (const unsigned char c : name) {
    const bool is_inner_mark = !stem.empty() && (c == '.' || c == '-' || c == '@');
    const bool is_plain = (c < 128 && std::isalnum(c) != 0) || c == '_' || is_inner_mark;
    stem += is_plain ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  }
  if (stem.size() <= kMaxStemBytes) return stem;
  const auto hash = ::crc32_z(0, reinterpret_cast<const Bytef*>(name.data()), name.size());
  return fmt::format("{}~{:08x}", stem.substr(0, kMaxStemBytes), hash);
}

std::string unescape_file_stem(std::string_view stem) {
  if (stem == "%") return "";
  std::string name;
  for (size_t i = 0; i < stem.size(); ++i) {
    const auto code = stem[i] == '%' && i + 2 < stem.size()
                          ? whole_number<uint8_t>(stem.substr(i + 1, 2), 16)
                          : std::nullopt;
    name += code ? static_cast<char>(*code) : stem[i];
    if (code) i += 2;
  }
  return name;
}

}  // namespace assay
