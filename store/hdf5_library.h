// The HDF5 C library with owned identifiers and exceptions, and our element types in its terms.
#pragma once

#include <hdf5.h>

#include <string>
#include <utility>

#include "ir/dtype.h"

namespace assay::hdf5 {

// The layout is in docs/files.md.
constexpr int kFormatVersion = 1;
constexpr const char* kVersionAttribute = "assay_format";

/// Hold one during any call: the library is not thread-safe. It also silences the library's
/// printing. Locks nest, even in a forked child, where a recursive mutex would not.
class Lock {
 public:
  Lock();
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock();
};

/// Throws the innermost cause of the call that just failed.
[[noreturn]] void fail();

template <class Result>
Result check(Result result) {
  if (result < 0) fail();
  return result;
}

/// Owns a file, a group, a dataset, a type or anything else that the library opens.
class Id {
 public:
  explicit Id(hid_t id) : id_(check(id)) {}
  Id(Id&& other) noexcept : id_(other.release()) {}
  Id& operator=(Id&& other) = delete;
  ~Id();

  operator hid_t() const { return id_; }  // NOLINT(google-explicit-constructor)
  hid_t release() { return std::exchange(id_, H5I_INVALID_HID); }

 private:
  hid_t id_;
};

/// Access without file locks, which many network file systems refuse.
Id file_access();

/// The type of a dataset that holds `type`: bf16 or one of NumPy's. Bytes are as in a tensor.
DType stored_type(DType type);
/// `type` is a stored type. Strings are pointers to UTF-8 text.
Id element_type(DType type);

}  // namespace assay::hdf5
