// The files of an nnpackage, in a folder or a zip archive. Nothing outside it is ever read. Errors
// give the cause; the caller adds the path.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "ir/bytes.h"

namespace assay {
class ZipReader;
}

namespace assay::nnpackage {

class Package {
 public:
  /// Nothing unless `path` is a folder or an archive with a MANIFEST. In an archive, the package
  /// may lie within a folder.
  static std::optional<Package> open(const std::string& path);

  /// `name` is relative to the package's root.
  bool has(const std::string& name) const;
  Bytes read(const std::string& name) const;

 private:
  std::string root_;  // ends in a slash, or is empty
  std::shared_ptr<ZipReader> archive_;
};

}  // namespace assay::nnpackage
