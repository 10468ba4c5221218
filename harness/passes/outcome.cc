#include "harness/passes/outcome.h"

#include <algorithm>
#include <cctype>

#include "harness/program_files.h"

namespace assay::gate {

void keep_files(const Job& job, const std::vector<FileImage>& files, PassResult& pass) {
  if (files.empty()) return;
  std::string name = pass.name.substr(0, 200);
  const auto is_odd = [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '.'; };
  std::ranges::replace_if(name, is_odd, '_');
  if (name.starts_with('.')) name[0] = '_';
  const std::string folder = job.options.out + "/" + name;
  write_program({.files = files}, folder);
  for (const FileImage& file : files) pass.kept.push_back(folder + "/" + file.name);
}

}  // namespace assay::gate
