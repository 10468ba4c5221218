#include "loader/zip_archive.h"

#include <zip.h>

#include <algorithm>
#include <cstring>
#include <exception>

#include "ir/tensor.h"
#include "loader/expansion_limit.h"

namespace assay {

/// An archive whose bytes libzip reads from memory or writes through a function. Given a path,
/// libzip would hide where members lie, and make a temporary file that an interruption leaves
/// behind.
class ZipStream {
 public:
  ZipStream(Bytes input, WriteAt output) : input_(std::move(input)), output_(std::move(output)) {
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t* source = zip_source_function_create(answer_libzip, this, &error);
    archive_ = zip_open_from_source(source, output_ ? ZIP_TRUNCATE : ZIP_RDONLY, &error);
    if (archive_ != nullptr) return;
    const std::string cause = zip_error_strerror(&error);
    zip_error_fini(&error);
    zip_source_free(source);
    invalid("it is truncated or damaged: {}", cause);
  }
  ZipStream(const ZipStream&) = delete;
  ZipStream& operator=(const ZipStream&) = delete;
  ~ZipStream() { zip_discard(archive_); }

  zip_t* archive() const { return archive_; }
  const Bytes& input() const { return input_; }
  uint64_t position() const { return position_; }

  void check(bool succeeded) const {
    if (failure_) std::rethrow_exception(failure_);
    if (!succeeded) invalid("{}", zip_strerror(archive_));
  }

  void finish() {
    check(zip_close(archive_) == 0);
    archive_ = nullptr;
  }

 private:
  static zip_int64_t answer_libzip(void* self, void* data, zip_uint64_t size,
                                   zip_source_cmd_t command) {
    auto& stream = *static_cast<ZipStream*>(self);
    try {
      return stream.answer(data, size, command);
    } catch (const Error&) {
      stream.failure_ = std::current_exception();
      return -1;
    }
  }

  zip_int64_t answer(void* data, uint64_t size, zip_source_cmd_t command) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return output_ ? ZIP_SOURCE_SUPPORTS_WRITABLE : ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_STAT:
        static_cast<zip_stat_t*>(data)->size = input_.size();
        static_cast<zip_stat_t*>(data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_READ:
        return advance(input_.view.copy(static_cast<char*>(data), size, position_));
      case ZIP_SOURCE_WRITE:
        output_(position_, {static_cast<const char*>(data), size});
        written_ = std::max(written_, position_ + size);
        return advance(size);
      case ZIP_SOURCE_SEEK:
        return seek(input_.size(), data, size);
      case ZIP_SOURCE_SEEK_WRITE:
        return seek(written_, data, size);
      case ZIP_SOURCE_TELL:
      case ZIP_SOURCE_TELL_WRITE:
        return static_cast<zip_int64_t>(position_);
      case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&kInconsistent, data, size);
      default:
        return 0;
    }
  }

  zip_int64_t advance(uint64_t count) {
    position_ += count;
    return static_cast<zip_int64_t>(count);
  }

  zip_int64_t seek(uint64_t end, void* data, uint64_t size) {
    const zip_int64_t target = zip_source_seek_compute_offset(position_, end, data, size, nullptr);
    if (target < 0) return -1;
    position_ = target;
    return 0;
  }

  static constexpr zip_error_t kInconsistent{ZIP_ER_INCONS};

  Bytes input_;
  WriteAt output_;
  uint64_t written_ = 0;
  uint64_t position_ = 0;
  std::exception_ptr failure_;
  zip_t* archive_ = nullptr;
};

namespace {

constexpr uint64_t kSmallestMappedMember = 1 << 20;

zip_stat_t member_status(const ZipStream& stream, size_t index) {
  zip_stat_t status;
  stream.check(zip_stat_index(stream.archive(), index, ZIP_FL_ENC_RAW, &status) == 0);
  return status;
}

}  // namespace

ZipReader::ZipReader(const Bytes& file) : stream_(std::make_unique<ZipStream>(file, nullptr)) {
  auto limit = ExpansionLimit::for_file(file.size());
  for (int64_t i = 0; i < zip_get_num_entries(stream_->archive(), 0); ++i) {
    const zip_stat_t status = member_status(*stream_, i);
    limit.take(status.size);
    names_.emplace_back(status.name);
  }
}

ZipReader::~ZipReader() = default;

Bytes ZipReader::read(size_t index) {
  const zip_stat_t status = member_status(*stream_, index);
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> member(
      zip_fopen_index(stream_->archive(), index, 0), zip_fclose);
  stream_->check(member != nullptr);
  const auto read_exactly = [&](void* to, uint64_t asked, uint64_t expected) {
    const zip_int64_t count = zip_fread(member.get(), to, asked);
    if (count < 0) invalid("it is damaged: {}", zip_file_strerror(member.get()));
    require(static_cast<uint64_t>(count) == expected, "it is damaged: its size is not as stated");
  };

  char byte = 0;
  if (status.comp_method == ZIP_CM_STORE && status.size >= kSmallestMappedMember) {
    // libzip has no call that gives a member's offset, but it shows in reading the first byte.
    read_exactly(&byte, 1, 1);
    const Bytes& file = stream_->input();
    return file.part(file.view.substr(stream_->position() - 1, status.size));
  }
  Tensor buffer = Tensor::allocate(DType::u8, {static_cast<Dim>(status.size)});
  read_exactly(buffer.mutable_data(), status.size, status.size);
  read_exactly(&byte, 1, 0);  // reaching the end tests the checksum
  return buffer.bytes();
}

void write_zip(const std::vector<ZipMember>& members, const std::string& contents,
               const WriteAt& to) {
  // libzip deletes an archive that has no members, instead of writing its closing record.
  if (members.empty()) return to(0, std::string("PK\5\6") + std::string(18, '\0'));

  constexpr zip_uint16_t kFirstOfJanuary1980 = (1 << 5) | 1;
  constexpr zip_uint32_t kReadableFile = 0100644U << 16;
  ZipStream stream({}, to);
  zip_t* archive = stream.archive();
  for (const ZipMember& member : members) {
    if (member.name.find('\0') != std::string::npos || member.name.size() > ZIP_UINT16_MAX) {
      unsupported("a name with a NUL, or longer than 65,535 bytes, does not fit; use .h5");
    }
    zip_source_t* source = zip_source_file(archive, contents.c_str(), member.offset,
                                           static_cast<zip_int64_t>(member.size));
    stream.check(source != nullptr);
    const zip_int64_t index = zip_file_add(archive, member.name.c_str(), source, 0);
    if (index < 0) zip_source_free(source);
    stream.check(
        index >= 0 && zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0 &&
        zip_file_set_dostime(archive, index, 0, kFirstOfJanuary1980, 0) == 0 &&
        zip_file_set_external_attributes(archive, index, 0, ZIP_OPSYS_UNIX, kReadableFile) == 0);
  }
  stream.finish();
}

}  // namespace assay
