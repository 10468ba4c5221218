#include "harness/digest.h"

#include <xxhash.h>

#include "ir/error.h"
#include "ir/strings.h"

namespace assay {

Digest::Digest() : state_(XXH3_createState(), [](XXH3_state_t* state) { XXH3_freeState(state); }) {
  if (!state_) throw std::bad_alloc();
  XXH3_128bits_reset(state_.get());
}

Digest& Digest::add(int64_t number) {
  XXH3_128bits_update(state_.get(), &number, sizeof number);
  return *this;
}

Digest& Digest::add(std::string_view bytes) {
  add(std::ssize(bytes));
  XXH3_128bits_update(state_.get(), bytes.data(), bytes.size());
  return *this;
}

Digest& Digest::add(const Tensor& tensor) {
  add(static_cast<int64_t>(tensor.dtype())).add(static_cast<int64_t>(tensor.form()));
  if (!tensor) return *this;
  if (tensor.is_list()) return add(tensor.items());
  add(std::ssize(tensor.dims()));
  for (const Dim size : tensor.dims()) add(size);
  if (tensor.dtype() != DType::string) return add(tensor.bytes().view);
  for (const int64_t handle : tensor.ints()) add(interned(handle));
  return *this;
}

Digest& Digest::add(const Program& program) {
  add(program.format);
  for (const FileImage& file : program.files) {
    add(std::ssize(file.pieces));
    for (const Bytes& piece : file.pieces) add(piece.view);
  }
  return *this;
}

std::string Digest::hex() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(state_.get());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

const std::string& build_digest() {
  static const std::string digest = Digest().add(Bytes::map_file("/proc/self/exe").view).hex();
  return digest;
}

}  // namespace assay
