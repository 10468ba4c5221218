#include "loader/tflite/table.h"

#include <flatbuffers/flexbuffers.h>
#include <flatbuffers/table.h>

#include <algorithm>

namespace assay::tflite {
namespace {

const uint8_t* as_bytes(const char* at) { return reinterpret_cast<const uint8_t*>(at); }

/// A larger file holds only weights past the largest flatbuffer.
flatbuffers::Verifier verifier_of(std::string_view file) {
  const size_t size = std::min<size_t>(file.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  return flatbuffers::Verifier(as_bytes(file.data()), size, {.check_alignment = false});
}

void require_inside(bool holds) {
  require(holds, "the file is damaged or cut short: a part of it lies past its end");
}

}  // namespace

Table::Table(std::string_view file, const char* start) : file_(file), start_(start) {
  require_inside(verifier_of(file).VerifyTableStart(as_bytes(start)));
}

Table Table::root(std::string_view file) {
  Table reader;
  reader.file_ = file;
  return {file, reader.follow(file.data())};
}

const char* Table::follow(const char* offset) const {
  const uint32_t distance = verifier_of(file_).VerifyOffset(offset - file_.data());
  require_inside(distance != 0);
  return offset + distance;
}

int Table::field_count() const {
  if (start_ == nullptr) return 0;
  const uint8_t* vtable = reinterpret_cast<const flatbuffers::Table*>(start_)->GetVTable();
  return std::max(flatbuffers::ReadScalar<uint16_t>(vtable) / 2 - 2, 0);
}

std::string_view Table::slot(int field, size_t width) const {
  if (start_ == nullptr) return {};
  const uint16_t offset =
      reinterpret_cast<const flatbuffers::Table*>(start_)->GetOptionalFieldOffset(
          static_cast<uint16_t>(4 + 2 * field));
  if (offset == 0) return {};
  require_inside(verifier_of(file_).Verify(start_ - file_.data() + offset, width));
  return {start_ + offset, width};
}

const char* Table::target(int field) const {
  const std::string_view offset = slot(field, sizeof(uint32_t));
  return offset.empty() ? nullptr : follow(offset.data());
}

std::string_view Table::bytes(int field, size_t width) const {
  const char* vector = target(field);
  if (vector == nullptr) return {};
  require_inside(verifier_of(file_).VerifyVectorOrString(as_bytes(vector), width));
  return {vector + sizeof(uint32_t), flatbuffers::ReadScalar<uint32_t>(vector) * width};
}

Table Table::table(int field) const {
  const char* start = target(field);
  return start == nullptr ? Table() : Table(file_, start);
}

std::vector<Table> Table::tables(int field) const {
  const std::string_view offsets = bytes(field, sizeof(uint32_t));
  std::vector<Table> all;
  for (size_t at = 0; at < offsets.size(); at += sizeof(uint32_t)) {
    all.push_back({file_, follow(offsets.data() + at)});
  }
  return all;
}

std::map<std::string, std::vector<double>> read_flexbuffer_map(std::string_view bytes) {
  if (bytes.empty()) return {};
  const std::vector<uint8_t> aligned(bytes.begin(), bytes.end());
  std::vector<uint8_t> visited;
  require(flexbuffers::VerifyBuffer(aligned.data(), aligned.size(), &visited),
          "its custom options are not a valid flexbuffer");
  const flexbuffers::Map map = flexbuffers::GetRoot(aligned).AsMap();
  std::map<std::string, std::vector<double>> entries;
  for (size_t i = 0; i < map.size(); ++i) {
    std::vector<double>& numbers = entries[map.Keys()[i].AsKey()];
    const auto add = [&](const flexbuffers::Reference& item) {
      if (item.IsNumeric() || item.IsBool()) numbers.push_back(item.AsDouble());
    };
    const flexbuffers::Reference value = map.Values()[i];
    add(value);
    for (size_t j = 0; j < value.AsVector().size(); ++j) add(value.AsVector()[j]);
    for (size_t j = 0; j < value.AsTypedVector().size(); ++j) add(value.AsTypedVector()[j]);
  }
  return entries;
}

}  // namespace assay::tflite
