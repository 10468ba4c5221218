// Names of files and tensors: their order, and tensor names as file names.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace assay {

/// Numbers count by value: "x2" comes before "x10".
bool natural_less(const std::string& a, const std::string& b);

/// 7 for ("case7", "case"). Nothing unless `text` is the prefix and a number.
std::optional<int> number_after(std::string_view prefix, std::string_view text);

/// The last part of a path, without slashes at its end.
std::string file_name(std::string_view path);
std::string file_stem(std::string_view path);
/// In lower case, with its dot.
std::string file_extension(std::string_view path);
bool has_raw_extension(std::string_view path);

constexpr std::string_view kTestDataSet = "test_data_set_";
bool is_test_data_set(std::string_view path);
bool is_folder(const std::string& path);

/// One harmless, visible path component, with %XX for other bytes. A name that is too long for a
/// file system is cut and ends in a hash; any other is restored by `unescape_file_stem`.
std::string escape_file_stem(std::string_view name);
std::string unescape_file_stem(std::string_view stem);

}  // namespace assay
