// Runs a user's shell command, such as `onnxslim {in} {out}`, to its end.
#pragma once

#include <map>
#include <string>

namespace assay {

struct ShellResult {
  int status = -1;      // -1 if it was killed or ran out of time
  std::string ending;   // "exited with status 1", "timed out after 5 s"
  std::string printed;  // the end of its output, as indented lines of plain text; may be empty

  bool succeeded() const { return status == 0; }
  /// The shell did not find the program, or could not execute it.
  bool could_not_start() const { return status == 126 || status == 127; }
};

/// `{NAME}` stands for that field's value, bare or inside either kind of quotes. The shell never
/// parses a value, so any text is safe. Other braces are left alone. Nothing that the command
/// started outlives the call.
ShellResult run_shell(const std::string& command, const std::map<std::string, std::string>& fields,
                      double timeout_seconds);

}  // namespace assay
