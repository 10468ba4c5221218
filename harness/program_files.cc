#include "harness/program_files.h"

#include <filesystem>

#include "ir/error.h"
#include "store/file_tree.h"

namespace assay {

std::string write_program(const Program& program, const std::string& folder) {
  at_place(folder, [&] {
    std::filesystem::create_directories(folder);
    FileTree tree(folder);
    for (const FileImage& image : program.files) tree.add(image);
    tree.commit();
  });
  return program.format == "nnpackage" ? folder : folder + "/" + program.files.at(0).name;
}

}  // namespace assay
