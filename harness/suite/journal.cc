#include "harness/suite/journal.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>

#include "harness/digest.h"

namespace assay::suite {
namespace {

/// Beyond this it is another night, and a compiler may have changed in ways that no stamp shows.
constexpr std::chrono::hours kLongestPause(12);

}  // namespace

Journal::Journal(const std::string& folder, bool resumes) : path_(folder + "/" + kName) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  require(!error, "{}: cannot make the folder: {}", folder, error.message());
  descriptor_ = ::open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor_ < 0) invalid("{}: cannot write it: {}", path_, std::strerror(errno));
  if (::flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    ::close(descriptor_);
    invalid("{}: another run is writing to this folder", folder);
  }
  const std::string heading = "assay suite journal " + build_digest();
  const auto pause =
      std::filesystem::file_time_type::clock::now() - std::filesystem::last_write_time(path_);
  if (resumes && pause < kLongestPause) read_earlier_run(heading);
  std::filesystem::resize_file(path_, size_);
  if (size_ == 0) append(heading);
}

Journal::~Journal() { ::close(descriptor_); }

/// It stops at a line that the end of that run cut short.
void Journal::read_earlier_run(const std::string& heading) {
  std::ifstream file(path_);
  for (std::string line; std::getline(file, line) && !file.eof(); size_ += std::ssize(line) + 1) {
    if (size_ == 0 && line != heading) return;
    try {
      if (size_ > 0) lines_[decode_result(line).id] = {size_, line.size()};
    } catch (const InvalidInput&) {
      return;
    }
  }
}

void Journal::append(const std::string& line) {
  const std::string text = line + "\n";
  for (std::string_view rest = text; !rest.empty();) {
    const ssize_t count = ::pwrite(descriptor_, rest.data(), rest.size(), size_);
    if (count < 0) invalid("{}: cannot write it: {}", path_, std::strerror(errno));
    rest.remove_prefix(count);
    size_ += count;
  }
}

void Journal::add(const CaseResult& result) {
  const std::string line = encode(result);
  lines_[result.id] = {size_, line.size()};
  append(line);
}

CaseResult Journal::at(const std::string& id) const {
  const Line& place = lines_.at(id);
  std::string line(place.size, '\0');
  require(::pread(descriptor_, line.data(), line.size(), place.offset) == std::ssize(line),
          "{}: cannot read it", path_);
  return decode_result(line);
}

void Journal::remove() { ::unlink(path_.c_str()); }

}  // namespace assay::suite
