// Tensors on disk. A file is recognised by its content when read, and by its extension when
// written.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ir/tensor.h"

namespace assay {

enum class Role : uint8_t {
  unstated,  // the file does not say: an npz, or HDF5 from another tool
  inputs,
  reference,  // the true values
  backend,    // what a backend gave
};

/// "inputs": the names in files and reports.
std::string to_string(Role role);

/// Where a tensor belongs within a file.
struct Slot {
  int case_index = 0;
  int step = 0;
  Role role = Role::unstated;

  auto operator<=>(const Slot&) const = default;
};

struct TensorGroup {
  Slot slot;
  NamedTensors tensors;  // in the order written
};

/// Large tensors are mapped where the format allows. Errors name the file.
std::vector<TensorGroup> read_tensor_file(const std::string& path);

/// How much a file says about the type of a tensor.
enum class Typing : uint8_t {
  exact,
  numpy,  // the format has only NumPy's types, so this may stand for a narrower one
  byte,   // as `numpy`, and it may stand for a bool too, as in ONE's files
  bits,   // only the width of an element is known: it is read as u8 or u16
  raw,    // neither type nor shape is known: it is read as a u8 vector
  list,   // an ONNX .pb list: an optional is read as a sequence, and an empty one as f32
};

struct LoadedTensor {
  Tensor tensor;
  Typing typing = Typing::exact;
};

/// A tensor that has not been read yet.
struct StoredTensor {
  Slot slot;
  std::string name;
  std::function<LoadedTensor()> load;
  bool is_named = true;  // false if the format has no names and `name` is only a file's stem
  /// Gives back the memory that the mapped file takes. Its tensors stay valid.
  std::function<void()> release_pages;
};
using StoredTensors = std::vector<StoredTensor>;

/// What a file or a folder holds, for callers that need only some of it, or one tensor at a time.
StoredTensors list_tensor_file(const std::string& path);

/// The narrowest of NumPy's types that holds every value of `type`.
DType numpy_type(DType type);

/// The cases of `--inputs PATH`, a file or a folder of files. A tensor from a format without names
/// is named after its file.
struct InputCase {
  std::string origin;                // "inputs.npz", or "results.h5 case 2"
  std::vector<NamedTensors> steps;   // usually one
  std::vector<std::string> raw;      // the names of u8 vectors that are the bytes of a raw file
  std::vector<std::string> unnamed;  // the names that are only those of files
};
std::vector<InputCase> read_input_cases(const std::string& path);

/// What a folder of tensors is filled with.
enum class FolderFormat : uint8_t { npy, raw, onnx_test_data };

/// How an HDF5 file is arranged. ONE's layouts know tensors by position, and have no roles.
enum class Layout : uint8_t { own, one_flat, one_records };

/// Writes tensors as they come, under a temporary name. Without `commit`, nothing is left.
class TensorWriter {
 public:
  /// Fails at once if the extension is unknown or the place cannot be written. A path that ends in
  /// a slash, or is a folder, gets npy files, or ONNX test data if it is named `test_data_set_N`.
  static std::unique_ptr<TensorWriter> create(const std::string& path, Layout layout = Layout::own);
  static std::unique_ptr<TensorWriter> create_folder(const std::string& path, FolderFormat format);
  virtual ~TensorWriter() = default;

  /// A format without roles leaves out `inputs`. A name that a slot already has is skipped.
  virtual void add(const Slot& slot, const std::string& name, const Tensor& tensor) = 0;
  /// A fact about the whole file, such as the model's name, where the format has room for it.
  virtual void annotate(const std::string& key, const std::string& value) = 0;
  virtual void commit() = 0;
};

}  // namespace assay
