// Writes the layouts of docs/files.md.
#include <algorithm>
#include <map>

#include "store/elements.h"
#include "store/flat_keys.h"
#include "store/formats.h"
#include "store/hdf5_output.h"

namespace assay {
namespace hdf5 {
namespace {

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
    begin_own_layout(file());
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
