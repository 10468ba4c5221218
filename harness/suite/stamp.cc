#include "harness/suite/stamp.h"

#include <fmt/ranges.h>
#include <sys/stat.h>

#include <filesystem>

#include "backend/launch.h"
#include "harness/digest.h"
#include "harness/subject.h"
#include "harness/suite/files.h"
#include "store/names.h"

namespace assay::suite {
namespace {

std::vector<std::string> words_of(std::string_view text, std::string_view separators) {
  std::vector<std::string> words;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of(separators), text.size());
    if (end > 0) words.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return words;
}

void add_date(const std::string& path, Digest& digest) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return;
  digest.add(status.st_size).add(status.st_mtim.tv_sec).add(status.st_mtim.tv_nsec);
}

void add_tree(const std::string& path, Digest& digest) {
  if (!is_folder(path)) return add_date(path, digest);
  for (const std::string& inner : matching_paths(path, "**/*")) {
    if (!is_folder(path + "/" + inner)) add_date(path + "/" + inner, digest.add(inner));
  }
}

/// Where the shell would find it.
std::string located(const std::string& word) {
  const char* search = std::getenv("PATH");
  if (search == nullptr || word.find('/') != std::string::npos) return word;
  for (const std::string& folder : words_of(search, ":")) {
    if (struct stat status{}; ::stat((folder + "/" + word).c_str(), &status) == 0) {
      return folder + "/" + word;
    }
  }
  return word;
}

std::string digest_of_surroundings(const SuiteCase& one, const std::string& commands) {
  Digest digest;
  for (const std::string& word : words_of(commands, " \t\n'\";&|<>()=,:")) {
    for (const std::string& path : {word, located(word)}) {
      if (!is_folder(path)) add_date(path, digest);
    }
  }
  // Installing a package changes the date of this folder, even if its version stays.
  const std::string& python = one.options.backend.python;
  std::filesystem::path environment = located(python.empty() ? local_python() : python);
  if (!is_folder(environment)) environment = environment.parent_path().parent_path();
  for (const std::string& packages : matching_paths(environment, "lib/python*/site-packages")) {
    add_date(environment / packages, digest);
  }
  for (const std::string& pattern : one.watch) {
    for (const std::string& path : matching_paths("", pattern)) add_tree(path, digest.add(path));
  }
  return digest.hex();
}

}  // namespace

std::string Stamper::stamp(const SuiteCase& one, const std::string& model_digest,
                           const Workload& workload, const BackendInfo& runner) {
  const BackendOptions& backend = one.options.backend;
  const std::string commands = fmt::format("{} {} {}", backend.spec, backend.via, one.tool);
  std::string& surroundings = surroundings_[fmt::format(
      "{}\n{}\n{}\n{}", one.folder, commands, backend.python, fmt::join(one.watch, "\n"))];
  if (surroundings.empty()) surroundings = digest_of_surroundings(one, commands);

  Digest digest;
  digest.add(build_digest()).add(settings_text(one)).add(surroundings).add(to_string(runner));
  digest.add(model_digest);
  for (int index = 0; !workload.is_generated && index < workload.case_count(); ++index) {
    digest.add(workload.case_at(index).steps);
  }
  if (!one.options.against.empty()) {
    LoadOptions structure = workload.cuts;
    structure.structure_only = true;
    digest.add(load_model(one.options.against, structure).program({}));
  }
  return digest.hex();
}

}  // namespace assay::suite
