#include "harness/reference_cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <optional>

#include "harness/digest.h"
#include "ir/error.h"
#include "ir/strings.h"
#include "store/atomic_file.h"

namespace assay {
namespace cached {
namespace {

constexpr std::string_view kEnding = ".run";
constexpr size_t kDigestDigits = 32;
constexpr int64_t kBlockBytes = 4096;
/// A process trims after writing this share of the limit, which bounds what it can overshoot by.
constexpr int64_t kTrimsPerFill = 16;
constexpr int64_t kLargestShare = 4;
constexpr time_t kAbandonedSeconds = 24 * 3600;

int64_t on_disk(int64_t bytes) { return (bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes; }

void put(int64_t number, std::string& to) {
  to.append(reinterpret_cast<const char*>(&number), sizeof number);
}

void put(std::string_view bytes, std::string& to) {
  put(std::ssize(bytes), to);
  to += bytes;
}

void put(const Tensors& tensors, std::string& to) {
  put(std::ssize(tensors), to);
  for (const Tensor& tensor : tensors) {
    put(static_cast<int64_t>(tensor.dtype()), to);
    put(static_cast<int64_t>(tensor.form()), to);
    if (tensor.is_list()) put(tensor.items(), to);
    if (tensor.is_list() || !tensor) continue;
    put(tensor.rank(), to);
    for (const Dim size : tensor.dims()) put(size, to);
    if (tensor.dtype() != DType::string) {
      put(tensor.bytes().view, to);
    } else {
      for (const int64_t handle : tensor.ints()) put(interned(handle), to);
    }
  }
}

class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  Tensors tensors() {
    Tensors result;
    for (int64_t count = number(); count > 0; --count) result.push_back(tensor());
    return result;
  }

 private:
  std::string_view take(size_t size) {
    require(size <= rest_.size(), "it is cut short");
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

  int64_t number() {
    int64_t value = 0;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  Tensor tensor() {
    const auto dtype = static_cast<DType>(number());
    const auto form = static_cast<Form>(number());
    if (form != Form::tensor) return Tensor::list(dtype, tensors(), form);
    if (dtype == DType::unknown) return {};
    Dims dims;
    for (int64_t rank = number(); rank > 0; --rank) dims.push_back(number());
    Tensor result = Tensor::allocate(dtype, dims);
    if (dtype == DType::string) {
      for (int64_t& handle : result.as_mutable<int64_t>()) handle = intern(take(number()));
    } else {
      take(number()).copy(reinterpret_cast<char*>(result.mutable_data()), result.byte_size());
    }
    return result;
  }

  std::string_view rest_;
};

std::optional<Tensors> read(const std::string& path) {
  // Marks it as used. A folder that is shared read-only still serves.
  if (::utimensat(AT_FDCWD, path.c_str(), nullptr, 0) != 0 && errno == ENOENT) return std::nullopt;
  try {
    const Bytes file = Bytes::map_file(path);
    const std::string_view body = file.view.substr(std::min(kDigestDigits, file.size()));
    if (!file.view.starts_with(Digest().add(body).hex())) return std::nullopt;
    return Reader(body).tensors();
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::string users_folder() {
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache != nullptr && *cache == '/') {
    return std::string(cache) + "/assay";
  }
  const char* home = std::getenv("HOME");
  return home == nullptr ? "" : std::string(home) + "/.cache/assay";
}

}  // namespace
}  // namespace cached

ReferenceCache::ReferenceCache(std::string folder, int64_t most_bytes)
    : folder_(folder.empty() ? cached::users_folder() : std::move(folder)),
      most_bytes_(folder_.empty() ? 0 : most_bytes) {}

RunMemory ReferenceCache::memory_for(const std::string& model) {
  return [this, model](const std::string& name, const std::function<Tensors()>& compute) {
    return recall(Digest().add(build_digest()).add(model).add(name).hex(), compute);
  };
}

Tensors ReferenceCache::recall(const std::string& key, const std::function<Tensors()>& compute) {
  const std::string path = fmt::format("{}/{}{}", folder_, key, cached::kEnding);
  if (std::optional<Tensors> found = most_bytes_ > 0 ? cached::read(path) : std::nullopt) {
    ++recalled;
    return std::move(*found);
  }
  ++computed;
  Tensors results = compute();
  if (most_bytes_ > 0) keep(path, results);
  return results;
}

void ReferenceCache::keep(const std::string& path, const Tensors& results) {
  std::string body;
  cached::put(results, body);
  const int64_t bytes = cached::on_disk(std::ssize(body) + cached::kDigestDigits);
  if (bytes > most_bytes_ / cached::kLargestShare) return;
  if (room_ < bytes) {
    std::error_code ignored;
    std::filesystem::create_directories(folder_, ignored);
    trim();
  }
  room_ -= bytes;
  try {
    AtomicFile file(path);
    file.append(Digest().add(body).hex());
    file.append(body);
    file.commit();
  } catch (const Error&) {
    return;  // a full disk, or a folder that is not ours
  }
}

void ReferenceCache::trim() {
  if (most_bytes_ == 0) return;
  struct File {
    std::pair<time_t, int64_t> used;
    int64_t bytes;
    std::string name;
  };
  std::vector<File> files;
  int64_t total = 0;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder_, ignored)) {
    const std::string name = entry.path().filename();
    struct stat status {};
    if (::stat(entry.path().c_str(), &status) != 0) continue;
    if (name.ends_with(cached::kEnding) &&
        name.find_first_not_of("0123456789abcdef") == cached::kDigestDigits) {
      files.push_back(
          {{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, cached::on_disk(status.st_size), name});
      total += files.back().bytes;
    } else if (name.starts_with(".assay-") && name.ends_with(".tmp") &&
               std::time(nullptr) - status.st_mtim.tv_sec > cached::kAbandonedSeconds) {
      std::filesystem::remove(entry, ignored);
    }
  }
  std::ranges::sort(files, {}, &File::used);
  for (auto file = files.begin(); total > most_bytes_; total -= file++->bytes) {
    std::filesystem::remove(folder_ + "/" + file->name, ignored);
  }
  room_ = most_bytes_ / cached::kTrimsPerFill;
}

}  // namespace assay
