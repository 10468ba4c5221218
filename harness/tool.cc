#include "harness/tool.h"

#include <filesystem>

#include "backend/shell.h"
#include "harness/program_files.h"

namespace assay {

Tool::Tool(std::string command, double timeout_seconds)
    : command_(std::move(command)), timeout_seconds_(timeout_seconds) {
  require(command_.find("{in}") != std::string::npos && command_.find("{out}") != std::string::npos,
          "--tool needs {{in}} and {{out}}, as in 'onnxslim {{in}} {{out}}'");
}

bool Tool::takes_pass() const { return command_.find("{pass}") != std::string::npos; }

std::string Tool::apply(const Program& model, const std::string& folder,
                        const std::string& pass) const {
  namespace fs = std::filesystem;
  for (const char* part : {"/in", "/out"}) fs::remove_all(folder + part);
  const std::string in = write_program(model, folder + "/in");
  std::string out = folder + "/out" + in.substr(folder.size() + 3);
  fs::create_directories(fs::path(out).parent_path());

  const ShellResult result =
      run_shell(command_, {{"in", in}, {"out", out}, {"pass", pass}}, timeout_seconds_);
  require(!result.could_not_start(), "the tool cannot be started{}", result.printed);
  if (!result.succeeded()) throw ToolFailure("the tool " + result.ending + result.printed);
  if (!fs::exists(out)) throw ToolFailure("the tool wrote nothing to {out}" + result.printed);

  // A tool that never opens the external data leaves its result pointing at the same names.
  for (size_t i = 1; model.format == "onnx" && i < model.files.size(); ++i) {
    const fs::path from = folder + "/in/" + model.files[i].name;
    const fs::path to = folder + "/out/" + model.files[i].name;
    fs::create_directories(to.parent_path());
    if (fs::exists(from) && !fs::exists(to)) fs::rename(from, to);
  }
  return out;
}

}  // namespace assay
