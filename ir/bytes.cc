#include "ir/bytes.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "ir/error.h"

namespace assay {

Bytes Bytes::of(std::string text) {
  const auto owner = std::make_shared<const std::string>(std::move(text));
  return {*owner, owner};
}

Bytes Bytes::map_file(const std::string& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for ever.
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) invalid("cannot open it: {}", std::strerror(errno));
  const std::unique_ptr<const int, void (*)(const int*)> closer(
      &descriptor, [](const int* open) { ::close(*open); });
  struct stat status {};
  if (::fstat(descriptor, &status) != 0) invalid("cannot read it: {}", std::strerror(errno));
  require(!S_ISDIR(status.st_mode), "it is a folder, not a file");
  require(S_ISREG(status.st_mode), "it is not a regular file");
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return {};
  void* start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED) invalid("cannot map it: {}", std::strerror(errno));
  return {{static_cast<const char*>(start), size},
          std::shared_ptr<void>(start, [size](void* mapped) { ::munmap(mapped, size); })};
}

}  // namespace assay
