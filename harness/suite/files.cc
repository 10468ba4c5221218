#include "harness/suite/files.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "harness/recorded/recorded_backend.h"
#include "loader/format.h"
#include "store/names.h"

namespace assay::suite {
namespace {

namespace fs = std::filesystem;

bool is_there(const fs::path& path) {
  std::error_code absent;
  return fs::exists(fs::symlink_status(path, absent));
}

/// Without hidden ones. A folder that cannot be read is an error, or its models would vanish.
std::vector<fs::directory_entry> entries_of(const fs::path& folder) {
  std::vector<fs::directory_entry> entries;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder.empty() ? "." : folder, error)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with('.') && name != "__MACOSX") entries.push_back(entry);
  }
  require(!error || !is_folder(folder), "{}: cannot read the folder: {}", folder.string(),
          error.message());
  return entries;
}

void match_parts(const fs::path& root, const fs::path& found, std::span<const std::string> parts,
                 std::vector<std::string>& paths) {
  if (parts.empty()) return paths.push_back(found);
  const std::string& part = parts[0];
  // A name with brackets in it stands for itself, if there is such a file.
  if (is_there(root / found / part))
    return match_parts(root, found / part, parts.subspan(1), paths);
  if (part.find_first_of("*?[") == std::string::npos) return;
  const bool is_deep = part == "**" && parts.size() > 1;
  if (is_deep) match_parts(root, found, parts.subspan(1), paths);
  for (const fs::directory_entry& entry : entries_of(root / found)) {
    const fs::path name = entry.path().filename();
    if (is_deep) {
      if (!entry.is_symlink() && entry.is_directory())
        match_parts(root, found / name, parts, paths);
    } else if (::fnmatch(part.c_str(), name.c_str(), 0) == 0) {
      match_parts(root, found / name, parts.subspan(1), paths);
    }
  }
}

bool is_model_file(const std::string& path) {
  const std::string extension = file_extension(path);
  if (extension == ".onnx" || extension == ".tflite" || extension == ".circle") return true;
  if (extension != ".pb" && extension != ".pbtxt" && extension != ".prototxt") return false;
  const std::string name = file_name(path);
  return name.find("init_net") == std::string::npos && format_of(path) != Format::other;
}

void find_models(const fs::path& root, const fs::path& within, std::set<fs::path>& seen,
                 std::vector<std::string>& models) {
  // Links may lead in a circle.
  if (!seen.insert(fs::canonical(root / within)).second) return;
  std::vector<fs::directory_entry> entries = entries_of(root / within);
  std::ranges::sort(entries);
  for (const fs::directory_entry& entry : entries) {
    const fs::path path = within / entry.path().filename();
    std::error_code dangling;
    if (!entry.is_directory(dangling)) {
      if (is_model_file(entry.path())) models.push_back(path);
    } else if (format_of(entry.path()) == Format::nnpackage) {
      models.push_back(path);
    } else if (!is_test_data_set(path.native())) {
      find_models(root, path, seen, models);
    }
  }
}

class Beside {
 public:
  Beside(const std::string& root, const std::string& model)
      : root_(root), model_(model), folder_(fs::path(model).parent_path()) {}

  std::string filled(std::string_view text) const {
    const std::pair<std::string_view, std::string> fields[] = {
        {"{dir}", folder_.empty() ? "." : folder_.string()},
        {"{name}", file_name(model_)},
        {"{stem}", file_stem(model_)}};
    std::string result;
    while (!text.empty()) {
      const auto* field = std::ranges::find_if(
          fields, [&](const auto& one) { return text.starts_with(one.first); });
      const bool is_field = field != std::end(fields);
      result += is_field ? field->second : text.substr(0, 1);
      text.remove_prefix(is_field ? field->first.size() : 1);
    }
    return result;
  }

  std::vector<std::string> inputs() const {
    // "a.predict_net.pbtxt" goes with "a.inputs.npz".
    const std::string name = file_name(model_);
    for (const std::string& prefix :
         {file_stem(model_) + ".", name.substr(0, name.rfind(".predict_net")) + ".",
          std::string()}) {
      for (const char* ending : {"inputs.npz", "inputs.h5"}) {
        if (is_there(root_ / folder_ / (prefix + ending))) return {folder_ / (prefix + ending)};
      }
    }
    if (is_there(root_ / folder_ / "test_data_set_0")) return {filled("{dir}")};
    return {};
  }

  std::string weights() const {
    std::string name = file_name(model_);
    if (const size_t at = name.rfind("predict_net"); at != std::string::npos) {
      name.replace(at, std::string_view("predict_net").size(), "init_net");
    } else if (file_extension(name) == ".prototxt") {
      name = file_stem(name) + ".caffemodel";
      const std::vector<std::string> all = matching_paths(root_ / folder_, "*.caffemodel");
      if (all.size() == 1 && matching_paths(root_ / folder_, "*.prototxt").size() == 1)
        name = all[0];
    } else {
      return "";
    }
    return is_there(root_ / folder_ / name) ? folder_ / name : "";
  }

 private:
  fs::path root_;
  std::string model_;
  fs::path folder_;
};

}  // namespace

std::vector<std::string> matching_paths(const std::string& folder, const std::string& pattern) {
  std::vector<std::string> parts;
  for (const fs::path& part : fs::path(pattern)) {
    if (!part.empty() && part != ".") parts.push_back(part);
  }
  if (parts.empty()) return {"."};
  std::vector<std::string> paths;
  match_parts(folder, {}, parts, paths);
  std::ranges::sort(paths, natural_less);
  return paths;
}

std::vector<std::string> models_under(const std::string& folder, const std::string& left_out) {
  std::set<fs::path> seen;
  if (is_folder(left_out) && !fs::equivalent(folder, left_out))
    seen.insert(fs::canonical(left_out));
  std::vector<std::string> models;
  find_models(folder, {}, seen, models);
  std::ranges::sort(models, natural_less);
  return models;
}

SuiteCase with_files_found(SuiteCase one) {
  WorkloadOptions& work = one.options.workload;
  const Beside beside(one.folder, work.model);
  for (const std::string& pattern : std::exchange(work.inputs, {})) {
    const std::vector<std::string> paths = matching_paths(one.folder, beside.filled(pattern));
    require(!paths.empty(), "{}: there are no such inputs", beside.filled(pattern));
    work.inputs.insert(work.inputs.end(), paths.begin(), paths.end());
  }
  if (one.finds_inputs) work.inputs = beside.inputs();
  work.weights = work.weights.empty() ? beside.weights() : beside.filled(work.weights);
  one.options.against = beside.filled(one.options.against);
  one.results = beside.filled(one.results);
  std::string& spec = one.options.backend.spec;
  if (spec.starts_with(kRecordedPrefix)) spec = beside.filled(spec);
  return one;
}

}  // namespace assay::suite
