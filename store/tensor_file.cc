#include "store/tensor_file.h"

#include <sys/mman.h>

#include <algorithm>
#include <map>

#include "store/formats.h"
#include "store/names.h"
#include "store/npy.h"

namespace assay {
namespace {

StoredTensors unnamed_array(const std::string& path, std::function<LoadedTensor()> load) {
  return {
      {.name = unescape_file_stem(file_stem(path)), .load = std::move(load), .is_named = false}};
}

StoredTensors list_by_content(const std::string& path, const Bytes& file) {
  require(!file.view.starts_with("version https://git-lfs"),
          "it is a Git LFS pointer, not the data; run `git lfs pull`");
  if (is_hdf5(file)) return list_hdf5(path, file);
  if (file.view.starts_with(kNpyMagic)) return unnamed_array(path, [=] { return read_npy(file); });
  if (has_raw_extension(path)) {
    return unnamed_array(path, [=] {
      return LoadedTensor{Tensor::over(DType::u8, {std::ssize(file.view)}, file), Typing::raw};
    });
  }
  require(file.size() > 0, "the file is empty");
  if (file.view.starts_with("PK")) return list_npz(file);
  if (file_extension(path) == ".pb") return list_onnx_value(file_stem(path), file);
  require(file.size() >= 8, "it is truncated: it has only {} bytes", file.size());
  invalid(
      "it is not an HDF5, npz or npy file; a file of bare values must end in .raw, .bin or .dat");
}

/// The role whose tensors can be a model's inputs.
Role input_role(const CaseSource& source) {
  const auto has = [&](Role role) {
    return std::ranges::any_of(source.tensors,
                               [&](const StoredTensor& each) { return each.slot.role == role; });
  };
  if (source.has_inputs || has(Role::inputs)) return Role::inputs;
  require(source.tensors.empty() || has(Role::unstated), "{}: it holds results, but no inputs",
          source.path);
  return Role::unstated;
}

void append_input_cases(const CaseSource& source, std::vector<InputCase>& cases) {
  const Role role = input_role(source);
  std::map<int, std::map<int, StoredTensors>> by_case;
  for (const StoredTensor& stored : source.tensors) {
    if (stored.slot.role == role)
      by_case[stored.slot.case_index][stored.slot.step].push_back(stored);
  }
  if (by_case.empty()) cases.push_back({source.path, std::vector<NamedTensors>(1)});
  for (const auto& [index, steps] : by_case) {
    InputCase& input = cases.emplace_back();
    input.origin = by_case.size() > 1 ? fmt::format("{} case {}", source.path, index) : source.path;
    for (const auto& [step, tensors] : steps) {
      NamedTensors& values = input.steps.emplace_back();
      for (const StoredTensor& stored : tensors) {
        const LoadedTensor loaded = stored.load();
        values.push_back({stored.name, loaded.tensor});
        if (loaded.typing == Typing::raw) input.raw.push_back(stored.name);
        if (!stored.is_named) input.unnamed.push_back(stored.name);
      }
    }
  }
}

}  // namespace

StoredTensors list_one_file(const std::string& path) {
  const Bytes file = at_place(path, [&] { return Bytes::map_file(path); });
  StoredTensors tensors = at_place(path, [&] { return list_by_content(path, file); });
  for (StoredTensor& stored : tensors) {
    stored.load = [path, load = std::move(stored.load)] { return at_place(path, load); };
    // The mapping is read-only, so a page that is dropped is read again when it is next touched.
    stored.release_pages = [file] {
      ::madvise(const_cast<std::byte*>(file.data()), file.size(), MADV_DONTNEED);
    };
  }
  return tensors;
}

StoredTensors list_hdf5_in_memory(const std::string& place, const Bytes& file) {
  StoredTensors tensors = at_place(place, [&] {
    require(is_hdf5(file), "it is not an HDF5 file");
    return list_hdf5("", file);
  });
  for (StoredTensor& stored : tensors) {
    stored.load = [place, load = std::move(stored.load)] { return at_place(place, load); };
    stored.release_pages = [] {};
  }
  return tensors;
}

StoredTensors list_tensor_file(const std::string& path) {
  StoredTensors all;
  int64_t first_case = 0;
  for (CaseSource& source : list_case_sources(path)) {
    int64_t end = first_case + 1;
    for (StoredTensor& stored : source.tensors) {
      const int64_t index = first_case + stored.slot.case_index;
      require(index <= INT32_MAX, "{}: a case's number is too large", source.path);
      stored.slot.case_index = static_cast<int>(index);
      end = std::max(end, index + 1);
      all.push_back(std::move(stored));
    }
    first_case = end;
  }
  return all;
}

std::vector<TensorGroup> read_tensor_file(const std::string& path) {
  std::map<Slot, NamedTensors> by_slot;
  for (const StoredTensor& stored : list_tensor_file(path)) {
    by_slot[stored.slot].push_back({stored.name, stored.load().tensor});
  }
  std::vector<TensorGroup> groups;
  groups.reserve(by_slot.size());
  for (auto& [slot, tensors] : by_slot) groups.push_back({slot, std::move(tensors)});
  return groups;
}

std::vector<InputCase> read_input_cases(const std::string& path) {
  std::vector<InputCase> cases;
  for (const CaseSource& source : list_case_sources(path)) append_input_cases(source, cases);
  require(!cases.empty(), "{}: the folder holds no tensor files", path);
  return cases;
}

}  // namespace assay
