// Tells what kind of model a path holds from its first bytes, without loading it.
#pragma once

#include <string>

namespace assay {

enum class Format { other, tflite, circle, nnpackage };

/// `other` for ONNX, which has no mark of its own, and for what cannot be read.
Format format_of(const std::string& path);

}  // namespace assay
