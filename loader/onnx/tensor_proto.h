// ONNX's TensorProto and SparseTensorProto.
#pragma once

#include <map>
#include <string>

#include "ir/tensor.h"

namespace assay::onnx {

/// Throws Unsupported for a code that assay has no type for.
DType dtype_from_code(int64_t code);
int64_t code_of(DType dtype);

/// The files beside a model that hold its large tensors. Each is mapped once.
class ExternalFiles {
 public:
  explicit ExternalFiles(std::string model_path) : model_path_(std::move(model_path)) {}

  /// Refuses a location that leads out of the model's folder.
  const Bytes& open(const std::string& location);
  const std::map<std::string, Bytes>& opened() const { return opened_; }

 private:
  std::string model_path_;
  std::map<std::string, Bytes> opened_;
};

/// Raw and external data are shared, not copied. Without `files`, external data is refused.
NamedTensor read_tensor(const Bytes& message, ExternalFiles* files = nullptr);
NamedTensor read_sparse_tensor(const Bytes& message, ExternalFiles* files = nullptr);

std::string write_tensor(const std::string& name, const Tensor& tensor);

}  // namespace assay::onnx
