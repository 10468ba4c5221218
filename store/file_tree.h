// Files in a folder and its subfolders, which appear together or not at all.
#pragma once

#include <list>
#include <set>
#include <string>

#include "ir/bytes.h"
#include "store/atomic_file.h"

namespace assay {

/// Errors give the cause; the caller adds the path of the root.
class FileTree {
 public:
  explicit FileTree(const std::string& root);
  FileTree(const FileTree&) = delete;
  FileTree& operator=(const FileTree&) = delete;
  ~FileTree();

  /// Makes the folders above `name`, and gives its path. Refuses a name that leads out of the root.
  std::string place_for(const std::string& name);
  /// The caller closes it, as there may be more files than descriptors.
  AtomicFile& open(const std::string& name) { return files_.emplace_back(place_for(name)); }
  void add(const FileImage& file);
  void commit();

 private:
  std::string root_;
  std::set<std::string> made_;
  std::list<PendingFolder> folders_;
  std::list<AtomicFile> files_;
};

/// Shares the bytes of a file that has one piece.
Bytes joined(const FileImage& file);

}  // namespace assay
