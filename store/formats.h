// What each format gives to tensor_file.h, which picks among them and names the file in errors.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "store/atomic_file.h"
#include "store/tensor_file.h"

namespace assay {

bool is_hdf5(const Bytes& file);
/// `path` is empty if the file is only in memory.
StoredTensors list_hdf5(const std::string& path, const Bytes& file);
StoredTensors list_npz(const Bytes& file);
StoredTensors list_onnx_value(const std::string& stem, const Bytes& file);

/// One file of any format.
StoredTensors list_one_file(const std::string& path);

/// An HDF5 file within a package. `place` names it in errors.
StoredTensors list_hdf5_in_memory(const std::string& place, const Bytes& file);

/// A file or a folder that holds at least one case.
struct CaseSource {
  std::string path;
  StoredTensors tensors;
  bool has_inputs = false;  // even if there are none: the model takes none
};
/// Nothing unless `path` is an nnpackage.
std::optional<CaseSource> list_package_test(const std::string& path);
/// `path` itself, or each file or subfolder of a folder of cases.
std::vector<CaseSource> list_case_sources(const std::string& path);

/// Writes one array as a file of its own.
using ArrayEncoder = void (*)(const std::string& name, const Tensor& tensor, AtomicFile& file);
void append_onnx_value(const std::string& name, const Tensor& tensor, AtomicFile& file);

std::unique_ptr<TensorWriter> hdf5_writer(const std::string& path, Layout layout);
std::unique_ptr<TensorWriter> npz_writer(const std::string& path);
std::unique_ptr<TensorWriter> single_array_writer(const std::string& path, ArrayEncoder encode);
std::unique_ptr<TensorWriter> array_folder_writer(const std::string& path, std::string extension,
                                                  ArrayEncoder encode);
/// `path` is one `test_data_set_N` folder, or is to hold them.
std::unique_ptr<TensorWriter> test_data_writer(const std::string& path, bool is_one_set);

}  // namespace assay
