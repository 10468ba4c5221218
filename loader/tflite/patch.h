// Writes an edited model without repacking it, so that it keeps its weights and unknown fields.
#pragma once

#include "loader/tflite/cut.h"

namespace assay::tflite {

/// The file with `entry` as its first subgraph, and `taps` as further outputs of that. Its tensors
/// have the names that assay gave them. If that changes nothing, these are the original bytes.
std::vector<Bytes> patched(const File& file, const Entry& entry, const std::vector<int>& taps);

}  // namespace assay::tflite
