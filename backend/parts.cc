#include "backend/parts.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <memory>

namespace assay {
namespace {

/// Below this, asking costs a link as much as sending does.
constexpr size_t kSmallestKeptPart = 1 << 16;

std::string hash_of_pieces(const std::vector<Bytes>& pieces) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(),
                                                                       XXH3_freeState);
  XXH3_128bits_reset(state.get());
  for (const Bytes& piece : pieces) XXH3_128bits_update(state.get(), piece.data(), piece.size());
  const XXH128_hash_t hash = XXH3_128bits_digest(state.get());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace

std::vector<FilePart> parts_of(const FileImage& file) {
  std::vector<FilePart> parts;
  bool is_open = false;  // the last part is a run of small pieces
  for (const Bytes& piece : file.pieces) {
    const bool is_small = piece.size() < kSmallestKeptPart;
    if (!is_small || !is_open) parts.emplace_back();
    parts.back().pieces.push_back(piece);
    parts.back().size += piece.size();
    is_open = is_small;
  }
  for (FilePart& part : parts) {
    if (part.size >= kSmallestKeptPart) part.hash = hash_of_pieces(part.pieces);
  }
  return parts;
}

Shipment::Shipment(const Program& program) {
  for (const FileImage& file : program.files) {
    for (const FilePart& part : files.emplace_back(parts_of(file))) {
      if (!part.hash.empty()) held.insert(part.hash);
    }
  }
}

}  // namespace assay
