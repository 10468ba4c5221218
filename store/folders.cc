// Finds the cases in a folder. Hidden files, and files with other extensions, are passed over.
#include <algorithm>
#include <filesystem>

#include "store/flat_keys.h"
#include "store/formats.h"
#include "store/names.h"

namespace assay {
namespace {

using Paths = std::vector<std::string>;

/// Paths in natural order.
struct FolderContents {
  Paths arrays;     // npy, raw and .pb files
  Paths archives;   // HDF5 and npz files
  Paths slots;      // subfolders such as @case1.step0
  Paths test_data;  // input_K.pb and output_K.pb
  Paths test_data_sets;
  Paths folders;
};

std::optional<Role> test_data_role(const std::string& path) {
  if (number_after("input_", file_stem(path))) return Role::inputs;
  if (number_after("output_", file_stem(path))) return Role::reference;
  return std::nullopt;
}

FolderContents scan_folder(const std::string& folder) {
  Paths paths;
  try {
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
      paths.push_back(entry.path());
    }
  } catch (const std::filesystem::filesystem_error& error) {
    invalid("{}: cannot read the folder: {}", folder, error.code().message());
  }
  std::ranges::sort(paths, natural_less);

  FolderContents contents;
  for (const std::string& path : paths) {
    const std::string name = file_name(path);
    const std::string extension = file_extension(path);
    if (name.starts_with('.') || name == "__MACOSX") continue;
    if (is_test_data_set(path)) {
      contents.test_data_sets.push_back(path);
    } else if (is_folder(path)) {
      (parse_slot_prefix(name) ? contents.slots : contents.folders).push_back(path);
    } else if (extension == ".pb" && test_data_role(path)) {
      contents.test_data.push_back(path);
    } else if (extension == ".npy" || extension == ".pb" || has_raw_extension(path)) {
      contents.arrays.push_back(path);
    } else if (extension == ".npz" || extension == ".h5" || extension == ".hdf5") {
      contents.archives.push_back(path);
    }
  }
  return contents;
}

/// A folder with a file for each tensor, as `array_folder_writer` makes it.
CaseSource list_array_folder(const std::string& folder, const FolderContents& contents) {
  StoredTensors arrays;
  const auto add = [&](const Paths& files, const Slot& slot) {
    for (const std::string& file : files) {
      for (StoredTensor& array : list_one_file(file)) {
        array.slot = slot;
        array.name = unescape_file_stem(file_stem(file));
        array.is_named = true;
        arrays.push_back(std::move(array));
      }
    }
  };
  add(contents.arrays, {});
  for (const std::string& path : contents.slots) {
    add(scan_folder(path).arrays, parse_slot_prefix(file_name(path)).value());
  }
  return {folder, at_place(folder, [&] { return gather_lists(arrays); })};
}

CaseSource list_test_data(const std::string& folder, const Paths& files) {
  CaseSource source{.path = folder, .has_inputs = true};
  for (const std::string& file : files) {
    for (StoredTensor& stored : list_one_file(file)) {
      stored.slot.role = test_data_role(file).value();
      const auto twin = std::ranges::find_if(source.tensors, [&](const StoredTensor& other) {
        return other.slot == stored.slot && other.name == stored.name;
      });
      if (twin != source.tensors.end()) {
        // A model may list an output twice.
        const bool is_output = stored.slot.role != Role::inputs;
        if (is_output && identical(twin->load().tensor, stored.load().tensor)) continue;
        stored.name = file_stem(file);
      }
      source.tensors.push_back(std::move(stored));
    }
  }
  return source;
}

/// Within a folder, an empty raw file is an empty tensor. Alone, it is far likelier a failed dump.
CaseSource list_lone_file(const std::string& path) {
  std::error_code unreadable;
  require(std::filesystem::file_size(path, unreadable) != 0, "{}: the file is empty", path);
  return {path, list_one_file(path)};
}

/// Whether these are the files of an nnpackage's metadata/tc.
bool is_package_test(const Paths& files) {
  return files.size() == 2 && file_name(files[0]) == "expected.h5" &&
         file_name(files[1]) == "input.h5";
}

std::vector<CaseSource> list_folder(const std::string& folder, bool with_subfolders) {
  FolderContents contents = scan_folder(folder);
  std::vector<CaseSource> sources;
  if (!contents.test_data_sets.empty()) {
    for (const std::string& set : contents.test_data_sets) {
      sources.push_back(list_test_data(set, scan_folder(set).test_data));
    }
  } else if (!contents.test_data.empty()) {
    sources.push_back(list_test_data(folder, contents.test_data));
  } else if (is_package_test(contents.archives)) {
    sources.push_back({folder, list_one_file(contents.archives[1])});
    for (StoredTensor& input : sources[0].tensors) input.slot.role = Role::inputs;
    for (StoredTensor& expected : list_one_file(contents.archives[0])) {
      expected.slot.role = Role::reference;
      sources[0].tensors.push_back(std::move(expected));
    }
  } else if (!contents.archives.empty()) {
    Paths files = contents.archives;
    files.insert(files.end(), contents.arrays.begin(), contents.arrays.end());
    std::ranges::sort(files, natural_less);
    std::ranges::transform(files, std::back_inserter(sources), list_lone_file);
  } else if (!contents.arrays.empty() || !contents.slots.empty()) {
    sources.push_back(list_array_folder(folder, contents));
  } else if (with_subfolders) {
    for (const std::string& subfolder : contents.folders) {
      std::ranges::move(list_folder(subfolder, false), std::back_inserter(sources));
    }
  }
  return sources;
}

}  // namespace

std::vector<CaseSource> list_case_sources(const std::string& path) {
  if (const auto test = list_package_test(path)) return {*test};
  if (is_folder(path)) return list_folder(path, true);
  return {list_lone_file(path)};
}

}  // namespace assay
