// Writes the parts of an HDF5 file, so that the same contents give the same bytes. The caller holds
// a `Lock`.
#pragma once

#include "ir/tensor.h"
#include "store/hdf5_library.h"

namespace assay::hdf5 {

Id create_file(const std::string& path);
/// The version, and the groups that every file in our layout has.
void begin_own_layout(hid_t file);

Id open_or_make_group(hid_t parent, const std::string& key);
void set_attribute(hid_t object, const std::string& key, const Tensor& value);
void set_text_attribute(hid_t object, const std::string& key, const std::string& text);

Id write_dataset(hid_t parent, const std::string& key, const Tensor& tensor,
                 hid_t type_in_file = H5I_INVALID_HID);
/// A tensor or a list in our layout, with its type.
Id write_value(hid_t parent, size_t index, const Tensor& tensor);

}  // namespace assay::hdf5
