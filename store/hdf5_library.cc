#include "store/hdf5_library.h"

#include <cstdint>
#include <mutex>

#include "store/tensor_file.h"

namespace assay::hdf5 {
namespace {

std::mutex library_mutex;
thread_local int locks_held = 0;

Id half_type(size_t fraction_bits) {
  const size_t exponent_bits = 15 - fraction_bits;
  Id type(H5Tcopy(H5T_IEEE_F32LE));
  check(H5Tset_fields(type, 15, fraction_bits, exponent_bits, 0, fraction_bits));
  check(H5Tset_size(type, 2));
  check(H5Tset_ebias(type, (size_t{1} << (exponent_bits - 1)) - 1));
  return type;
}

/// The enumeration that h5py reads as NumPy's bool.
Id boolean_type() {
  Id type(H5Tenum_create(H5T_STD_I8LE));
  for (const int8_t value : {0, 1}) check(H5Tenum_insert(type, value ? "TRUE" : "FALSE", &value));
  return type;
}

Id text_type() {
  Id type(H5Tcopy(H5T_C_S1));
  check(H5Tset_size(type, H5T_VARIABLE));
  check(H5Tset_cset(type, H5T_CSET_UTF8));
  return type;
}

Id integer_type(DType dtype) {
  Id type(H5Tcopy(is_signed(dtype) ? H5T_STD_I8LE : H5T_STD_U8LE));
  check(H5Tset_precision(type, bit_width(dtype)));
  return type;
}

}  // namespace

Lock::Lock() {
  if (locks_held++ > 0) return;
  library_mutex.lock();
  // The library's exit handler crashes on a file that could not be closed, as on a full disk. And
  // a file must not choose a plug-in to load.
  [[maybe_unused]] static const bool is_set_up = (H5dont_atexit(), H5PLset_loading_state(0), true);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

Lock::~Lock() {
  if (--locks_held == 0) library_mutex.unlock();
}

void fail() {
  std::string cause;
  const auto keep_first = [](unsigned depth, const H5E_error2_t* error, void* text) {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &cause);
  // The system's own words come amid lines of offsets and addresses.
  constexpr std::string_view kSystemCause = "error message = '";
  if (const size_t at = cause.find(kSystemCause); at != std::string::npos) {
    cause.erase(0, at + kSystemCause.size());
    invalid("{}", cause.substr(0, cause.find('\'')));
  }
  invalid("HDF5 reports: {}", cause);
}

Id::~Id() {
  if (id_ < 0) return;
  const Lock lock;
  H5Idec_ref(id_);
}

Id file_access() {
  Id access(H5Pcreate(H5P_FILE_ACCESS));
  check(H5Pset_file_locking(access, false, true));
  return access;
}

DType stored_type(DType type) { return type == DType::bf16 ? type : numpy_type(type); }

Id element_type(DType type) {
  if (type == DType::f64) return Id(H5Tcopy(H5T_IEEE_F64LE));
  if (type == DType::f32) return Id(H5Tcopy(H5T_IEEE_F32LE));
  if (is_half(type)) return half_type(significand_bits(type) - 1);
  if (type == DType::boolean) return boolean_type();
  if (type == DType::string) return text_type();
  return integer_type(type);
}

}  // namespace assay::hdf5
