// A file as parts that a target can keep, so that weights cross a slow link once.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "ir/bytes.h"

namespace assay {

struct FilePart {
  std::string hash;  // empty for one that is too small to be worth keeping
  std::vector<Bytes> pieces;
  size_t size = 0;
};

/// Cuts where the pieces meet, since a model with taps shares its large pieces with the original.
std::vector<FilePart> parts_of(const FileImage& file);

/// What a `load` sends to a runner that has a store.
struct Shipment {
  std::vector<std::vector<FilePart>> files;  // as in `Program::files`
  std::set<std::string> held;                // the parts whose bytes are left out

  /// At first the runner is taken to hold every part.
  explicit Shipment(const Program& program);
};

}  // namespace assay
