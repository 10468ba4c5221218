// Tensors on disk. A file is recognised by its content when read, and by its extension when
// written.
#pragma once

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

/// The cases of `--inputs PATH`, a file or a folder of files.
struct InputCase {
  std::string origin;               // "inputs.npz", or "results.h5 case 2"
  std::vector<NamedTensors> steps;  // usually one
};
std::vector<InputCase> read_input_cases(const std::string& path);

/// Writes tensors as they come, under a temporary name. Without `commit`, nothing is left.
class TensorWriter {
 public:
  /// Fails at once if the extension is unknown or the place cannot be written.
  static std::unique_ptr<TensorWriter> create(const std::string& path);
  virtual ~TensorWriter() = default;

  /// A format without roles keeps only results: `reference` and `backend`.
  virtual void add(const Slot& slot, const std::string& name, const Tensor& tensor) = 0;
  /// A fact about the whole file, such as the model's name, where the format has room for it.
  virtual void annotate(const std::string& key, const std::string& value) = 0;
  virtual void commit() = 0;
};

}  // namespace assay
