// Chooses what of a file is run: one signature, between the given inputs and outputs.
#pragma once

#include "loader/load.h"
#include "loader/tflite/file.h"

namespace assay::tflite {

struct Entry {
  /// A copy of one of the file's subgraphs. Its tensors keep their indices.
  SubgraphInfo graph;
  bool is_edited = false;
  std::vector<std::pair<std::string, int>> aliases;  // the signature's names
  std::unordered_set<std::string> cut_away;          // see `LoadedModel`
};

Entry choose_entry(const File& file, const LoadOptions& options);

}  // namespace assay::tflite
