// The runners that users start from.
#pragma once

#include <string>

namespace assay {

/// One C file: "c" has a toy runtime to replace, and "onnxruntime" a real one. Throws InvalidInput
/// for another name.
std::string runner_template(const std::string& name);

}  // namespace assay
