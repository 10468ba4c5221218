// The values in an HDF5 dataset or attribute, whoever wrote them.
#pragma once

#include <optional>
#include <string>

#include "loader/expansion_limit.h"
#include "store/elements.h"
#include "store/hdf5_library.h"
#include "store/tensor_file.h"

namespace assay::hdf5 {

/// A contiguous, little-endian dataset shares `file`. Data kept in another file is refused.
LoadedTensor read_dataset(hid_t dataset, const Bytes& file, ExpansionLimit& limit);

/// A single value, or nothing if `object` has no such attribute.
std::optional<Tensor> read_attribute(hid_t object, const char* key);
/// The attribute must be there.
std::string read_text_attribute(hid_t object, const char* key);

}  // namespace assay::hdf5
