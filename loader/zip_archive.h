// Zip archives, on libzip. Errors give the cause; the caller adds the path.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ir/bytes.h"

namespace assay {

class ZipStream;

class ZipReader {
 public:
  explicit ZipReader(const Bytes& file);
  ~ZipReader();

  const std::vector<std::string>& names() const { return names_; }
  /// A large stored member is a part of the file. Any other is unpacked and its checksum tested.
  Bytes read(size_t index);

 private:
  std::unique_ptr<ZipStream> stream_;
  std::vector<std::string> names_;
};

struct ZipMember {
  std::string name;
  uint64_t offset = 0;  // in the file of contents
  uint64_t size = 0;    // not 0
};

using WriteAt = std::function<void(uint64_t offset, std::string_view bytes)>;

/// Stores parts of the file `contents` without compression. The same members give the same bytes.
void write_zip(const std::vector<ZipMember>& members, const std::string& contents,
               const WriteAt& to);

}  // namespace assay
