#pragma once

#include "loader/load.h"

namespace assay::tflite {

/// A TFLite or Circle file.
LoadedModel load(const Bytes& bytes, const std::string& path, const LoadOptions& options);

}  // namespace assay::tflite
