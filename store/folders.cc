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
  Paths arrays;    // npy and raw files
  Paths archives;  // HDF5 and npz files
  Paths slots;     // subfolders such as @case1.step0
  Paths folders;
};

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
    if (is_folder(path)) {
      (parse_slot_prefix(name) ? contents.slots : contents.folders).push_back(path);
    } else if (extension == ".npy" || has_raw_extension(path)) {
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

/// Within a folder, an empty raw file is an empty tensor. Alone, it is far likelier a failed dump.
CaseSource list_lone_file(const std::string& path) {
  std::error_code unreadable;
  require(std::filesystem::file_size(path, unreadable) != 0, "{}: the file is empty", path);
  return {path, list_one_file(path)};
}

std::vector<CaseSource> list_folder(const std::string& folder, bool with_subfolders) {
  FolderContents contents = scan_folder(folder);
  std::vector<CaseSource> sources;
  if (!contents.archives.empty()) {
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
  if (is_folder(path)) return list_folder(path, true);
  return {list_lone_file(path)};
}

}  // namespace assay
