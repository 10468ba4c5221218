#include "loader/tflite/table_writer.h"

#include <flatbuffers/flatbuffer_builder.h>

#include <algorithm>

namespace assay::tflite {

TableWriter::TableWriter() : builder_(std::make_unique<flatbuffers::FlatBufferBuilder>()) {}
TableWriter::~TableWriter() = default;

TableWriter::Part TableWriter::table(const Fields& fields) {
  const auto slot = [](int field) { return static_cast<flatbuffers::voffset_t>(4 + 2 * field); };
  const auto start = builder_->StartTable();
  for (const auto& [field, number] : fields.numbers) builder_->AddElement(slot(field), number);
  for (const auto& [field, part] : fields.parts) {
    builder_->AddOffset(slot(field), flatbuffers::Offset<void>(part.offset));
  }
  return {builder_->EndTable(start)};
}

TableWriter::Part TableWriter::tables(const std::vector<Part>& items) {
  std::vector<flatbuffers::Offset<void>> offsets;
  for (const Part item : items) offsets.emplace_back(item.offset);
  return {builder_->CreateVector(offsets).o};
}

TableWriter::Part TableWriter::text(std::string_view value) {
  return {builder_->CreateString(std::string(value)).o};
}

TableWriter::Part TableWriter::vector(std::string_view bytes, size_t width, size_t alignment) {
  constexpr size_t kLargestFile = FLATBUFFERS_MAX_BUFFER_SIZE - (1 << 26);
  if (builder_->GetSize() + bytes.size() > kLargestFile) {
    unsupported("assay writes TFLite and Circle files of at most 2 GB");
  }
  const size_t count = bytes.size() / width;
  if (alignment > 0) builder_->ForceVectorAlignment(count, width, alignment);
  builder_->StartVector(count, width);
  if (count > 0) builder_->PushBytes(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  return {builder_->EndVector(count)};
}

TableWriter::Part TableWriter::integers(const Dims& values, DType stored) {
  return vector(Tensor::from_ints(stored, {std::ssize(values)}, values).bytes().view,
                byte_width(stored));
}

TableWriter::Part TableWriter::floats(const std::vector<double>& values) {
  return vector(Tensor::from_doubles(DType::f32, {std::ssize(values)}, values).bytes().view, 4);
}

TableWriter::Part TableWriter::copy_vector(const Table& from, int field, size_t width) {
  return from.target(field) == nullptr ? Part() : vector(from.bytes(field, width), width);
}

Bytes TableWriter::finish(Part root, const char* identifier) {
  builder_->Finish(flatbuffers::Offset<void>(root.offset), identifier);
  return Bytes::of(
      {reinterpret_cast<const char*>(builder_->GetBufferPointer()), builder_->GetSize()});
}

std::map<int, int64_t> numbers_in(const Table& table, std::string_view file) {
  std::map<int, int64_t> numbers;
  for (int field = 0; field < table.field_count(); ++field) {
    const char* start = table.slot(field, 1).data();
    if (start == nullptr) continue;
    const auto left = static_cast<size_t>(file.data() + file.size() - start);
    std::memcpy(&numbers[field], start, std::min(left, sizeof(int64_t)));
  }
  return numbers;
}

}  // namespace assay::tflite
