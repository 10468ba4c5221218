// Writes flatbuffer tables by field number.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ir/tensor.h"
#include "loader/tflite/table.h"

namespace flatbuffers {
class FlatBufferBuilder;
}

namespace assay::tflite {

class TableWriter {
 public:
  /// Something that has been written.
  struct Part {
    uint32_t offset = 0;  // 0 for none
  };
  struct Fields {
    /// A reader takes only as many low bytes as its field is wide, so one width serves all.
    std::map<int, int64_t> numbers;
    std::map<int, Part> parts;
  };

  TableWriter();
  ~TableWriter();

  Part table(const Fields& fields);
  Part tables(const std::vector<Part>& items);
  Part text(std::string_view value);
  Part vector(std::string_view bytes, size_t width, size_t alignment = 0);
  Part integers(const Dims& values, DType stored = DType::i32);
  Part floats(const std::vector<double>& values);
  /// None if `from` lacks the field.
  Part copy_vector(const Table& from, int field, size_t width);

  Bytes finish(Part root, const char* identifier);

 private:
  std::unique_ptr<flatbuffers::FlatBufferBuilder> builder_;
};

/// The fields of a table of unknown layout, as if all were numbers.
std::map<int, int64_t> numbers_in(const Table& table, std::string_view file);

}  // namespace assay::tflite
