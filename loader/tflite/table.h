// A flatbuffer table, read by field number. Every read is verified to lie within the file.
#pragma once

#include <cstring>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ir/shape.h"

namespace assay::tflite {

/// The default one is absent, and so are all its fields. The file must outlive it.
class Table {
 public:
  Table() = default;
  static Table root(std::string_view file);

  explicit operator bool() const { return start_ != nullptr; }
  const char* start() const { return start_; }
  int field_count() const;

  /// The bytes of a field within the table, or none if it is absent.
  std::string_view slot(int field, size_t width) const;
  /// Where the table, vector or string of a field begins, or null.
  const char* target(int field) const;

  template <class T>
  T scalar(int field, T otherwise = {}) const {
    const std::string_view bytes = slot(field, sizeof(T));
    if (!bytes.empty()) std::memcpy(&otherwise, bytes.data(), sizeof(T));
    return otherwise;
  }
  /// The elements of a string, or of a vector of numbers that are `width` bytes wide.
  std::string_view bytes(int field, size_t width = 1) const;
  template <class Stored, class Wanted = int64_t>
  std::vector<Wanted> numbers(int field) const {
    const std::string_view all = bytes(field, sizeof(Stored));
    std::vector<Wanted> values(all.size() / sizeof(Stored));
    for (size_t i = 0; i < values.size(); ++i) {
      Stored value;
      std::memcpy(&value, all.data() + i * sizeof(Stored), sizeof(Stored));
      values[i] = static_cast<Wanted>(value);
    }
    return values;
  }
  Table table(int field) const;
  std::vector<Table> tables(int field) const;

 private:
  Table(std::string_view file, const char* start);
  const char* follow(const char* offset) const;

  std::string_view file_;
  const char* start_ = nullptr;
};

/// The numbers in a flexbuffer map, in which custom operators keep their options. A single number
/// is a list of one. An entry that holds anything else is an empty list.
std::map<std::string, std::vector<double>> read_flexbuffer_map(std::string_view bytes);

}  // namespace assay::tflite
