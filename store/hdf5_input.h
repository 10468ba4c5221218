// Opens the parts of an HDF5 file, and nothing outside it. The caller holds a `Lock`.
#pragma once

#include <vector>

#include "store/hdf5_dataset.h"

namespace assay::hdf5 {

class InputFile {
 public:
  /// An empty `path` stands for a file that is only in memory.
  InputFile(const std::string& path, const Bytes& bytes, ExpansionLimit limit);

  /// The only way in which objects are opened, so that no link leads out of the file.
  Id open(const std::string& path);
  /// The links in a group, or all the links below it, in natural order.
  std::vector<std::string> keys(const std::string& path, bool recursive = false);
  LoadedTensor dataset(hid_t object) { return read_dataset(object, bytes_, limit_); }

 private:
  Bytes bytes_;
  ExpansionLimit limit_;
  Id file_;
  Id links_;
  bool met_external_link_ = false;
};

/// Refuses a version that is newer than ours.
bool has_own_layout(InputFile& file);
/// A tensor or a list in our layout. Only an optional sequence has a list within a list.
Tensor read_value(InputFile& file, const std::string& path, int depth = 0);
/// The number of a case or a step.
int index_in_key(const std::string& key);

}  // namespace assay::hdf5
