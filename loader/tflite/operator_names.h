// The names of builtin operators. A test holds them against LiteRT's own.
#pragma once

#include <cstdint>
#include <string>

namespace assay::tflite {

/// "CONV_2D", or "BUILTIN:300" for a code that is newer than assay.
std::string builtin_name(int64_t code, bool is_circle);

}  // namespace assay::tflite
