#include "harness/program_files.h"

#include <filesystem>

#include "ir/error.h"
#include "store/atomic_file.h"

namespace assay {

std::string write_program(const Program& program, const std::string& folder) {
  for (const FileImage& image : program.files) {
    const std::filesystem::path name = std::filesystem::path(image.name).lexically_normal();
    require(name.is_relative() && !name.empty() && *name.begin() != "..",
            "the file '{}' is not inside the model's folder", image.name);
    const std::filesystem::path path = folder / name;
    std::filesystem::create_directories(path.parent_path());
    at_place(path.string(), [&] {
      AtomicFile file(path);
      for (const Bytes& piece : image.pieces) file.append(piece.view);
      file.commit();
    });
  }
  return program.format == "nnpackage" ? folder : folder + "/" + program.files.at(0).name;
}

}  // namespace assay
