#include "loader/format.h"

#include <unistd.h>

#include <protozero/varint.hpp>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <optional>

#include "ir/bytes.h"
#include "ir/error.h"
#include "loader/text_proto/reader.h"

namespace assay {
namespace {

/// The first field of each number in a binary message: its bytes, or nothing for a scalar. Unlike a
/// decoder it keeps what there is of a truncated field, so that the right loader gets to complain.
class Glimpse {
 public:
  explicit Glimpse(std::string_view message) {
    const char* at = message.begin();
    try {
      while (at != message.end() && take_field(at, message.end())) continue;
    } catch (const protozero::exception&) {
      return;
    }
  }

  bool has_scalar(uint64_t number) const { return fields_.contains(number) && !fields_.at(number); }
  std::string_view bytes(uint64_t number) const {
    return fields_.contains(number) ? fields_.at(number).value_or("") : "";
  }
  bool has_identifier(uint64_t number) const {
    return !bytes(number).empty() && std::ranges::all_of(bytes(number), [](unsigned char c) {
      return std::isalnum(c) != 0 || std::string_view("_.:->").find(c) != std::string_view::npos;
    });
  }

 private:
  bool take_field(const char*& at, const char* end) {
    enum : uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };
    const uint64_t tag = protozero::decode_varint(&at, end);
    const uint64_t kind = tag & 7;
    if (kind != kVarint && kind != kFixed64 && kind != kBytes && kind != kFixed32) return false;
    uint64_t size = kind == kFixed64   ? 8
                    : kind == kFixed32 ? 4
                                       : protozero::decode_varint(&at, end);
    size = kind == kVarint ? 0 : std::min<uint64_t>(size, end - at);
    fields_.try_emplace(tag >> 3,
                        kind == kBytes ? std::optional(std::string_view(at, size)) : std::nullopt);
    at += size;
    return fields_.size() < 16;  // none of these messages has more
  }

  std::map<uint64_t, std::optional<std::string_view>> fields_;
};

Format format_of_binary_message(std::string_view content) {
  const Glimpse file(content);
  if (file.has_scalar(1)) return Format::other;  // ONNX's ir_version
  // A NodeDef has a name and an operator.
  const Glimpse node(file.bytes(1));
  if (!node.bytes(1).empty() && node.has_identifier(2)) return Format::graphdef;
  // Caffe's `layer` has a name and a type. Field 2 is its older `layers`, whose type is a number or
  // lies in a nested message, and also Caffe2's `op`, whose type is a word.
  if (Glimpse(file.bytes(100)).has_identifier(2)) return Format::caffe;
  const Glimpse layer(file.bytes(2));
  if (layer.has_scalar(5) && !layer.bytes(4).empty()) return Format::caffe;
  if (layer.has_identifier(4)) return Format::caffe2;
  return Glimpse(layer.bytes(1)).has_identifier(2) ? Format::caffe : Format::other;
}

Format format_of_text_message(std::string_view content) {
  const std::map<std::string_view, Format> owners = {
      {"node", Format::graphdef},
      {"library", Format::graphdef},
      {"versions", Format::graphdef},
      {"layer", Format::caffe},
      {"layers", Format::caffe},
      {"input", Format::caffe},
      {"input_shape", Format::caffe},
      {"input_dim", Format::caffe},
      {"state", Format::caffe},
      {"op", Format::caffe2},
      {"arg", Format::caffe2},
      {"device_option", Format::caffe2},
      {"external_input", Format::caffe2},
      {"external_output", Format::caffe2},
  };
  const std::vector<std::string_view> names = text_proto::leading_names(content);
  for (const std::string_view name : names) {
    if (owners.contains(name)) return owners.at(name);
  }
  // A net whose text breaks off this early still deserves the line and column.
  return !names.empty() && names.front() == "name" ? Format::caffe : Format::other;
}

}  // namespace

Format format_of_content(std::string_view content) {
  if (content.starts_with("PK\x03\x04")) return Format::nnpackage;
  const std::string_view identifier = content.size() >= 8 ? content.substr(4, 4) : "";
  if (identifier == "TFL3") return Format::tflite;
  if (identifier == "CIR0") return Format::circle;
  return text_proto::is_text(content) ? format_of_text_message(content)
                                      : format_of_binary_message(content);
}

Format format_of(const std::string& path) {
  if (::access((path + "/metadata/MANIFEST").c_str(), F_OK) == 0) return Format::nnpackage;
  try {
    return format_of_content(Bytes::map_file(path).view);
  } catch (const Error&) {
    return Format::other;  // loading says what is wrong
  }
}

void refuse_other_files(std::string_view content) {
  require(!content.empty(), "the file is empty");
  require(!content.starts_with("version https://git-lfs"),
          "this is a Git LFS pointer, not the model: run `git lfs pull`");
  require(!content.starts_with("PK\x03\x04"),
          "this is a zip archive, not a model: it has no metadata/MANIFEST");
  require(!content.starts_with("\x1f\x8b"), "this is a gzip archive: unpack the model first");
  require(!content.starts_with("\x89HDF"), "this is an HDF5 file, not a model");
  require(!content.starts_with("<"), "this is a web page or XML, not a model");
  require(!content.starts_with("\xff\xfe") && !content.starts_with("\xfe\xff"),
          "this is UTF-16 text: save it as UTF-8");
  if (content.size() >= 8 && content.substr(4, 4) == "ORTM") {
    unsupported("this is an ORT-format model: give the ONNX original");
  }
}

std::string to_string(Format format) {
  constexpr std::array kNames = {"onnx",     "tflite", "circle", "nnpackage",
                                 "graphdef", "caffe",  "caffe2"};
  return kNames.at(static_cast<size_t>(format));
}

}  // namespace assay
