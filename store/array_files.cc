// Writers for formats that hold one array a file.
#include <set>

#include "store/flat_keys.h"
#include "store/formats.h"
#include "store/names.h"

namespace assay {
namespace {

class SingleArrayWriter final : public TensorWriter {
 public:
  SingleArrayWriter(const std::string& path, ArrayEncoder encode) : file_(path), encode_(encode) {}

  void add(const Slot& slot, const std::string& name, const Tensor& tensor) override {
    if (slot.role == Role::inputs) return;
    require(!is_written_,
            "this format holds one tensor, but there are several; write .h5, .npz or a folder (a "
            "path that ends in /)");
    encode_(name, tensor, file_);
    is_written_ = true;
  }

  void annotate(const std::string& /*key*/, const std::string& /*value*/) override {}

  void commit() override {
    require(is_written_, "there is no tensor to write");
    file_.commit();
  }

 private:
  AtomicFile file_;
  ArrayEncoder encode_;
  bool is_written_ = false;
};

class ArrayFolderWriter final : public TensorWriter {
 public:
  ArrayFolderWriter(const std::string& path, std::string extension, ArrayEncoder encode)
      : path_(path + "/"), extension_(std::move(extension)), encode_(encode), folder_(path) {
    const AtomicFile proof_of_access(path_ + ".assay");
  }

  void add(const Slot& slot, const std::string& name, const Tensor& tensor) override {
    if (slot.role == Role::inputs) return;
    for (const NamedTensor& array : flatten_lists(name, tensor)) {
      const std::string file = escape_file_stem(array.name) + extension_;
      require(names_.emplace(slot, file).second, "two tensors would be written to {}", file);
      // The place of a file depends on how many slots there will be, so it is named at the end.
      Array& pending =
          arrays_.emplace_back(Array{slot, file, std::make_unique<AtomicFile>(path_ + ".assay")});
      encode_(array.name, array.tensor, *pending.file);
      pending.file->close();
      slots_.insert(slot);
    }
  }

  void annotate(const std::string& /*key*/, const std::string& /*value*/) override {}

  void commit() override {
    for (const Array& array : arrays_) {
      const std::string place = path_ + slot_prefix(array.slot, slots_);
      PendingFolder subfolder(place);
      array.file->commit_as(place + array.name);
      subfolder.commit();
    }
    folder_.commit();
  }

 private:
  struct Array {
    Slot slot;
    std::string name;
    std::unique_ptr<AtomicFile> file;
  };

  std::string path_;
  std::string extension_;
  ArrayEncoder encode_;
  PendingFolder folder_;  // before the files, so that it is removed after them
  std::vector<Array> arrays_;
  std::set<Slot> slots_;
  std::set<std::pair<Slot, std::string>> names_;
};

}  // namespace

std::unique_ptr<TensorWriter> single_array_writer(const std::string& path, ArrayEncoder encode) {
  return std::make_unique<SingleArrayWriter>(path, encode);
}

std::unique_ptr<TensorWriter> array_folder_writer(const std::string& path, std::string extension,
                                                  ArrayEncoder encode) {
  return std::make_unique<ArrayFolderWriter>(path, std::move(extension), encode);
}

}  // namespace assay
