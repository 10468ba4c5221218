// Writes the layouts of docs/files.md.
#include <algorithm>
#include <map>

#include "ir/strings.h"
#include "store/elements.h"
#include "store/flat_keys.h"
#include "store/formats.h"
#include "store/hdf5_library.h"

namespace assay {
namespace hdf5 {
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

/// Creation properties without timestamps, so that the same tensors give the same bytes.
Id timeless(hid_t property_class) {
  Id properties(H5Pcreate(property_class));
  check(H5Pset_obj_track_times(properties, false));
  return properties;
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

Id write_dataset(hid_t parent, const std::string& key, const Tensor& tensor,
                 hid_t type_in_file = H5I_INVALID_HID) {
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

class FileWriter : public TensorWriter {
 public:
  explicit FileWriter(const std::string& path)
      : output_(path), file_(create_file(output_.temporary_path())) {}

  void commit() final {
    const Lock lock;
    check(H5Fclose(file_.release()));
    output_.commit();
  }

 protected:
  hid_t file() const { return file_; }

 private:
  AtomicFile output_;
  Id file_;
};

class OwnLayoutWriter final : public FileWriter {
 public:
  explicit OwnLayoutWriter(const std::string& path) : FileWriter(path) {
    const Lock lock;
    set_attribute(file(), kVersionAttribute, Tensor::scalar(DType::i32, kFormatVersion));
    open_or_make_group(file(), "about");
    open_or_make_group(file(), "cases");
  }

  void add(const Slot& slot, const std::string& name, const Tensor& tensor) override {
    const Lock lock;
    std::string path = "cases";
    for (const std::string& part : {std::to_string(slot.case_index), std::string("steps"),
                                    std::to_string(slot.step), to_string(slot.role)}) {
      path += "/" + part;
      if (!counts_.contains(slot)) open_or_make_group(file(), path);
    }
    const Id object = write_value(open_or_make_group(file(), path), counts_[slot]++, tensor);
    set_text_attribute(object, "name", name);
  }

  void annotate(const std::string& key, const std::string& value) override {
    const Lock lock;
    set_text_attribute(open_or_make_group(file(), "about"), key, value);
  }

 private:
  std::map<Slot, size_t> counts_;
};

/// As nnkit keeps a name: a string of fixed length, with no NUL at its end.
void set_fixed_text_attribute(hid_t object, const std::string& key, const std::string& text) {
  const Id type(H5Tcopy(H5T_C_S1));
  check(H5Tset_size(type, std::max<size_t>(text.size(), 1)));
  const Id space(H5Screate(H5S_SCALAR));
  const Id attribute(H5Acreate2(object, key.c_str(), type, space, H5P_DEFAULT, H5P_DEFAULT));
  check(H5Awrite(attribute, type, text.c_str()));
}

class OneLayoutWriter final : public FileWriter {
 public:
  OneLayoutWriter(const std::string& path, bool is_flat) : FileWriter(path), is_flat_(is_flat) {
    const Lock lock;
    open_or_make_group(file(), "value");
    if (is_flat) open_or_make_group(file(), "name");
  }

  void add(const Slot& slot, const std::string& name, const Tensor& tensor) override {
    if (slot.role == Role::inputs) return;
    require(slot.step == 0, "ONE's layouts hold only one step");
    require(slot.case_index == 0 || !is_flat_,
            "ONE's flat layout holds one case; one-records holds several");
    require(!tensor.is_list(), "ONE's layouts cannot hold a list");
    const Lock lock;
    const std::string key = std::to_string(counts_[slot.case_index]++);
    const Id values = open_or_make_group(file(), "value");
    if (!is_flat_) {
      write_dataset(open_or_make_group(values, std::to_string(slot.case_index)), key, tensor);
      return;
    }
    // i5diff and nnkit know only big-endian floats, and onert_run takes a bool only as a byte.
    write_dataset(values, key,
                  tensor.dtype() == DType::boolean ? stored_as(DType::u8, tensor) : tensor,
                  tensor.dtype() == DType::f32 ? H5T_IEEE_F32BE : H5I_INVALID_HID);
    set_fixed_text_attribute(open_or_make_group(file(), "name"), key, name);
  }

  void annotate(const std::string& /*key*/, const std::string& /*value*/) override {}

 private:
  bool is_flat_;
  std::map<int, size_t> counts_;  // for each case
};

}  // namespace
}  // namespace hdf5

std::unique_ptr<TensorWriter> hdf5_writer(const std::string& path, Layout layout) {
  if (layout == Layout::own) return std::make_unique<hdf5::OwnLayoutWriter>(path);
  return std::make_unique<hdf5::OneLayoutWriter>(path, layout == Layout::one_flat);
}

}  // namespace assay
