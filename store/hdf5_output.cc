#include "store/hdf5_output.h"

#include "ir/strings.h"
#include "store/elements.h"
#include "store/flat_keys.h"

namespace assay::hdf5 {
namespace {

/// A tensor in the form that the library writes, to a dataset or to an attribute.
class Payload {
 public:
  explicit Payload(const Tensor& tensor) : tensor_(stored_as(stored_type(tensor.dtype()), tensor)) {
    if (tensor.dtype() != DType::string) return;
    for (const int64_t handle : tensor.as<int64_t>()) {
      const std::string_view text = interned(handle);  // the pool ends each with a NUL
      has_nul_ = has_nul_ || text.find('\0') != std::string_view::npos;
      texts_.push_back(text.data());
      sequences_.push_back({text.size(), const_cast<char*>(text.data())});
    }
  }

  /// An HDF5 string ends at a NUL, so strings that hold one are stored as sequences of bytes.
  Id type() const {
    return has_nul_ ? Id(H5Tvlen_create(H5T_STD_U8LE)) : element_type(tensor_.dtype());
  }

  Id space() const {
    const std::vector<hsize_t> dims(tensor_.dims().begin(), tensor_.dims().end());
    return Id(H5Screate_simple(tensor_.rank(), dims.data(), nullptr));
  }

  const void* data() const {
    if (tensor_.dtype() != DType::string) return tensor_.data();
    return has_nul_ ? static_cast<const void*>(sequences_.data()) : texts_.data();
  }

 private:
  Tensor tensor_;
  bool has_nul_ = false;
  std::vector<const char*> texts_;
  std::vector<hvl_t> sequences_;
};

/// Creation properties without timestamps, so that the same tensors give the same bytes.
Id timeless(hid_t property_class) {
  Id properties(H5Pcreate(property_class));
  check(H5Pset_obj_track_times(properties, false));
  return properties;
}

}  // namespace

void set_attribute(hid_t object, const std::string& key, const Tensor& value) {
  if (check(H5Aexists(object, key.c_str())) > 0) check(H5Adelete(object, key.c_str()));
  const Payload payload(value);
  const Id type = payload.type();
  const Id attribute(
      H5Acreate2(object, key.c_str(), type, payload.space(), H5P_DEFAULT, H5P_DEFAULT));
  check(H5Awrite(attribute, type, payload.data()));
}

void set_text_attribute(hid_t object, const std::string& key, const std::string& text) {
  set_attribute(object, key, Tensor::from_strings({}, {text}));
}

Id open_or_make_group(hid_t parent, const std::string& key) {
  if (check(H5Lexists(parent, key.c_str(), H5P_DEFAULT)) > 0) {
    return Id(H5Gopen2(parent, key.c_str(), H5P_DEFAULT));
  }
  const Id properties = timeless(H5P_GROUP_CREATE);
  // h5py then lists "2" before "10".
  check(H5Pset_link_creation_order(properties, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED));
  return Id(H5Gcreate2(parent, key.c_str(), H5P_DEFAULT, properties, H5P_DEFAULT));
}

Id write_dataset(hid_t parent, const std::string& key, const Tensor& tensor, hid_t type_in_file) {
  const Payload payload(tensor);
  const Id type = payload.type();
  Id dataset(H5Dcreate2(parent, key.c_str(),
                        type_in_file < 0 ? static_cast<hid_t>(type) : type_in_file, payload.space(),
                        H5P_DEFAULT, timeless(H5P_DATASET_CREATE), H5P_DEFAULT));
  if (tensor.size() > 0) {
    check(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, payload.data()));
  }
  return dataset;
}

Id write_value(hid_t parent, size_t index, const Tensor& tensor) {
  const std::string key = std::to_string(index);
  Id object =
      tensor.is_list() ? open_or_make_group(parent, key) : write_dataset(parent, key, tensor);
  set_text_attribute(object, "type", to_string(tensor.dtype()));
  if (tensor.is_list()) {
    set_text_attribute(object, "form", to_string(tensor.form()));
    for (size_t i = 0; i < tensor.items().size(); ++i) write_value(object, i, tensor.items()[i]);
  }
  return object;
}

Id create_file(const std::string& path) {
  const Lock lock;
  const Id access = file_access();
  // The format of HDF5 1.8 has checksums on its metadata, and every reader since 2008 opens it.
  check(H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18));
  check(H5Pset_alignment(access, 4096, 64));  // large datasets are mapped
  // With this buffer, a full disk would show only on closing a dataset, where nothing can throw.
  check(H5Pset_sieve_buf_size(access, 0));
  return Id(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, timeless(H5P_FILE_CREATE), access));
}

void begin_own_layout(hid_t file) {
  set_attribute(file, kVersionAttribute, Tensor::scalar(DType::i32, kFormatVersion));
  open_or_make_group(file, "about");
  open_or_make_group(file, "cases");
}

}  // namespace assay::hdf5
