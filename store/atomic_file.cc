#include "store/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "ir/error.h"

namespace assay {

/// Never freed, so that a signal handler can walk the list without a lock.
struct UnfinishedPath {
  std::string path;
  UnfinishedPath* older = nullptr;
  std::atomic<bool> is_unfinished = true;
};

namespace {

std::atomic<UnfinishedPath*> newest_unfinished = nullptr;

UnfinishedPath* track_unfinished(std::string path) {
  auto* entry = new UnfinishedPath{std::move(path), newest_unfinished.load()};
  while (!newest_unfinished.compare_exchange_weak(entry->older, entry)) {
  }
  return entry;
}

void discard(UnfinishedPath& entry) noexcept {
  if (entry.is_unfinished && ::unlink(entry.path.c_str()) != 0) ::rmdir(entry.path.c_str());
  entry.is_unfinished = false;
}

[[noreturn]] void cannot_write() { invalid("cannot write it: {}", std::strerror(errno)); }

bool is_special_file(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
}

std::string with_links_resolved(const std::string& path) {
  const std::unique_ptr<char, void (*)(void*)> resolved(::realpath(path.c_str(), nullptr),
                                                        std::free);
  return resolved ? resolved.get() : path;
}

void write_in_place(const std::string& path, std::string_view text) {
  std::FILE* file = std::fopen(path.c_str(), "we");
  if (file == nullptr) cannot_write();
  const bool is_whole = std::fwrite(text.data(), 1, text.size(), file) == text.size();
  if (std::fclose(file) != 0 || !is_whole) cannot_write();
}

}  // namespace

AtomicFile::AtomicFile(const std::string& path) : path_(with_links_resolved(path)) {
  require(!path.empty(), "the path to write to is empty");
  require(!is_special_file(path_), "cannot write it: it is not a regular file");
  static std::atomic<uint64_t> count = 0;
  const std::string folder = path_.substr(0, path_.rfind('/') + 1);
  std::string temporary;
  do {
    temporary = fmt::format("{}.assay-{}-{}.tmp", folder, ::getpid(), count++);
    descriptor_ = ::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  } while (descriptor_ < 0 && errno == EEXIST);
  if (descriptor_ < 0) cannot_write();
  temporary_ = track_unfinished(std::move(temporary));
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
  discard(*temporary_);
}

const std::string& AtomicFile::temporary_path() const { return temporary_->path; }

void AtomicFile::write_at(uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        ::pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) cannot_write();
    bytes.remove_prefix(count);
    offset += count;
  }
  size_ = std::max(size_, offset);
}

void AtomicFile::close() {
  // A network file system may report a full disk only now.
  if (descriptor_ >= 0 && ::close(std::exchange(descriptor_, -1)) != 0) cannot_write();
}

void AtomicFile::commit_as(const std::string& path) {
  close();
  // A private file stays private when it is replaced.
  if (struct stat old{}; ::stat(path.c_str(), &old) == 0) {
    ::chmod(temporary_path().c_str(), old.st_mode & 0777);
  }
  if (::rename(temporary_path().c_str(), path.c_str()) != 0) cannot_write();
  temporary_->is_unfinished = false;
}

PendingFolder::PendingFolder(const std::string& path) {
  if (::mkdir(path.c_str(), 0777) == 0) {
    made_ = track_unfinished(path);
  } else if (errno != EEXIST) {
    cannot_write();
  }
}

PendingFolder::~PendingFolder() {
  if (made_ != nullptr) discard(*made_);
}

void PendingFolder::commit() {
  if (made_ != nullptr) made_->is_unfinished = false;
}

void remove_unfinished_files() noexcept {
  // Newest first, so that a folder is empty when its turn comes.
  for (UnfinishedPath* entry = newest_unfinished; entry != nullptr; entry = entry->older) {
    discard(*entry);
  }
}

void write_file(const std::string& path, std::string_view text) {
  at_place(path, [&] {
    if (is_special_file(path)) return write_in_place(path, text);
    AtomicFile file(path);
    file.append(text);
    file.commit();
  });
}

}  // namespace assay
