// One array in NumPy's npy format, versions 1 to 3. Nothing is ever unpickled.
#pragma once

#include <string_view>

#include "store/atomic_file.h"
#include "store/tensor_file.h"

namespace assay {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// Little-endian, row-major numbers share `file`.
LoadedTensor read_npy(const Bytes& file);

/// Types that NumPy lacks are widened. Strings are `str` if all are UTF-8, and otherwise `bytes`.
void append_npy(const Tensor& tensor, AtomicFile& file);

}  // namespace assay
