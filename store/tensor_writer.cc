// Picks the format to write, and does what is the same for all of them.
#include <set>

#include "store/formats.h"
#include "store/names.h"
#include "store/npy.h"

namespace assay {
namespace {

/// Skips repeated names, and names the file in errors.
class CheckedWriter final : public TensorWriter {
 public:
  CheckedWriter(std::string path, const std::function<std::unique_ptr<TensorWriter>()>& create)
      : path_(std::move(path)), writer_(at_place(path_, create)) {}

  void add(const Slot& slot, const std::string& name, const Tensor& tensor) override {
    if (!written_.emplace(slot, name).second) return;
    at_place(fmt::format("{}: '{}'", path_, name), [&] {
      require(tensor || tensor.is_list(), "it has no value");
      writer_->add(slot, name, tensor);
    });
  }

  void annotate(const std::string& key, const std::string& value) override {
    at_place(path_, [&] { writer_->annotate(key, value); });
  }

  void commit() override {
    at_place(path_, [&] { writer_->commit(); });
  }

 private:
  std::string path_;
  std::unique_ptr<TensorWriter> writer_;
  std::set<std::pair<Slot, std::string>> written_;
};

void require_no_list(const Tensor& tensor) {
  require(!tensor.is_list(), "this format cannot hold a list; write .h5, .npz or a folder");
}

void encode_npy(const std::string& /*name*/, const Tensor& tensor, AtomicFile& file) {
  require_no_list(tensor);
  append_npy(tensor, file);
}

void encode_raw(const std::string& /*name*/, const Tensor& tensor, AtomicFile& file) {
  require_no_list(tensor);
  if (tensor.dtype() == DType::string) unsupported("a raw file cannot hold strings");
  file.append(tensor.bytes().view);
}

}  // namespace

std::unique_ptr<TensorWriter> TensorWriter::create(const std::string& path, Layout layout) {
  const std::string extension = file_extension(path);
  const bool names_hdf5 = extension == ".h5" || extension == ".hdf5";
  require(names_hdf5 || layout == Layout::own, "{}: ONE's layouts take an .h5 file", path);
  if (path.ends_with('/') || is_folder(path)) {
    return create_folder(path,
                         is_test_data_set(path) ? FolderFormat::onnx_test_data : FolderFormat::npy);
  }
  return std::make_unique<CheckedWriter>(path, [&] {
    if (names_hdf5) return hdf5_writer(path, layout);
    if (extension == ".npz") return npz_writer(path);
    if (extension == ".npy") return single_array_writer(path, encode_npy);
    if (extension == ".pb") return single_array_writer(path, append_onnx_value);
    if (has_raw_extension(path)) return single_array_writer(path, encode_raw);
    invalid(
        "the extension picks the format: use .h5, .npz, .npy, .pb or .raw, or end a folder with /");
  });
}

std::unique_ptr<TensorWriter> TensorWriter::create_folder(const std::string& path,
                                                          FolderFormat format) {
  return std::make_unique<CheckedWriter>(path, [&] {
    if (format == FolderFormat::onnx_test_data) {
      return test_data_writer(path, is_test_data_set(path));
    }
    return format == FolderFormat::raw ? array_folder_writer(path, ".raw", encode_raw)
                                       : array_folder_writer(path, ".npy", encode_npy);
  });
}

}  // namespace assay
