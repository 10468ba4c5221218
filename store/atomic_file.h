// Files that appear whole or not at all. Errors give the cause; the caller adds the path.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace assay {

struct UnfinishedPath;

/// A file under a temporary name in its final folder. Without `commit`, it is removed.
class AtomicFile {
 public:
  /// A symbolic link is written through. A folder, a device or a pipe is refused.
  explicit AtomicFile(const std::string& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  /// For libraries that open the file themselves.
  const std::string& temporary_path() const;
  uint64_t size() const { return size_; }

  void append(std::string_view bytes) { write_at(size_, bytes); }
  void write_at(uint64_t offset, std::string_view bytes);
  /// Frees the descriptor, for callers that hold many files until they commit.
  void close();

  void commit() { commit_as(path_); }
  /// `path` must be on the same file system.
  void commit_as(const std::string& path);

 private:
  std::string path_;
  UnfinishedPath* temporary_ = nullptr;
  int descriptor_ = -1;
  uint64_t size_ = 0;
};

/// Makes a folder if there is none. Without `commit`, it is removed again if it is empty.
class PendingFolder {
 public:
  explicit PendingFolder(const std::string& path);
  PendingFolder(const PendingFolder&) = delete;
  PendingFolder& operator=(const PendingFolder&) = delete;
  ~PendingFolder();

  void commit();

 private:
  UnfinishedPath* made_ = nullptr;
};

/// Removes every uncommitted file and folder. Safe in a signal handler.
void remove_unfinished_files() noexcept;

/// Atomic, except on a device or a pipe such as /dev/stdout. Its errors name the path.
void write_file(const std::string& path, std::string_view text);

}  // namespace assay
