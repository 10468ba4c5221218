// Shared, read-only bytes: a mapped file, a part of one, or a string.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace assay {

struct Bytes {
  std::string_view view;
  std::shared_ptr<const void> owner;  // keeps `view` alive

  static Bytes of(std::string text);
  /// Pages are read when they are touched. Errors give the cause; the caller adds the path.
  static Bytes map_file(const std::string& path);

  /// `inner` must lie within `view`.
  Bytes part(std::string_view inner) const { return {inner, owner}; }
  const std::byte* data() const { return reinterpret_cast<const std::byte*>(view.data()); }
  size_t size() const { return view.size(); }
};

/// A file as pieces, so that an edited model shares its weights with the original.
struct FileImage {
  std::string name;  // relative to the model's folder
  std::vector<Bytes> pieces;
};

/// What a backend is given to load.
struct Program {
  std::string format;            // "onnx"
  std::vector<FileImage> files;  // the model, then the files that it refers to
};

}  // namespace assay
