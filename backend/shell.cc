#include "backend/shell.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "backend/messages.h"
#include "backend/process.h"

namespace assay {
namespace {

constexpr size_t kShellTailBytes = 2000;

/// Each field becomes a variable, quoted so that it stays one word where it stands.
Command with_fields(std::string_view text, const std::map<std::string, std::string>& fields) {
  std::string script = "exec 2>&1\n";
  char quote = 0;
  while (!text.empty()) {
    const auto field = std::ranges::find_if(
        fields, [&](const auto& one) { return text.starts_with("{" + one.first + "}"); });
    if (field != fields.end()) {
      const std::string variable = "${ASSAY_FIELD_" + field->first + "}";
      const std::string_view around = quote == '\'' ? "'" : "";
      script += quote == '"' ? variable : fmt::format("{0}\"{1}\"{0}", around, variable);
      text.remove_prefix(field->first.size() + 2);
      continue;
    }
    const char c = text[0];
    if (c == quote || (quote == 0 && (c == '\'' || c == '"'))) quote = c == quote ? '\0' : c;
    const size_t length = c == '\\' && quote != '\'' && text.size() > 1 ? 2 : 1;
    script += text.substr(0, length);
    text.remove_prefix(length);
  }
  Command command{{"/bin/sh", "-c", script}};
  for (const auto& [name, value] : fields) command.environment["ASSAY_FIELD_" + name] = value;
  return command;
}

/// False at the end of the stream.
bool keep_tail(int stream, std::string& tail) {
  std::vector<char> chunk(1 << 20);  // all that the pipe holds
  const ssize_t count = ::read(stream, chunk.data(), chunk.size());
  if (count > 0) tail.append(chunk.data(), count);
  if (tail.size() > kShellTailBytes) tail.replace(0, tail.size() - kShellTailBytes, "...");
  return count != 0;
}

}  // namespace

ShellResult run_shell(const std::string& command, const std::map<std::string, std::string>& fields,
                      double timeout_seconds) {
  const auto started = std::chrono::steady_clock::now();
  Process process(with_fields(command, fields));
  process.close_input();
  ShellResult result;
  std::string tail;
  for (bool is_open = true; result.ending.empty();) {
    // The stream does not tell the end: a grandchild may hold it, or the command may close it.
    pollfd stream{is_open ? process.output() : -1, POLLIN};
    if (::poll(&stream, 1, is_open ? 20 : 1) > 0) is_open = keep_tail(process.output(), tail);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - started;
    if (const auto ending = process.ending()) {
      result = {ending->status, ending->text};
    } else if (taken.count() > timeout_seconds) {
      result.ending = fmt::format("timed out after {:g} s", timeout_seconds);
    }
  }
  keep_tail(process.output(), tail);
  keep_tail(process.errors(), tail);  // the shell's own complaint, if it could not read the command
  if (const std::string text = plain_text(tail); !text.empty()) result.printed = "\n  " + text;
  return result;
}

}  // namespace assay
