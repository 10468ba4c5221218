#include "backend/launch.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <cstdlib>

namespace assay {
namespace {

const std::map<std::string_view, std::string_view> kPythonModules = {
#include "python_modules.inc"
};

/// The backend NAME is the module runners/NAME_runner.py.
constexpr std::string_view kAdapterSuffix = "_runner";

// Python's -c argument, which runs the first line of standard input. `env` hands it over as it is,
// but `ssh` lets a shell strip its quotes first, so it is written to mean the same either way:
// Python reads a string, the code and a comment; after a shell it reads 0, the code and a comment.
constexpr const char* kRunFirstLine =
    R"(''''0''';requests=open(__import__("os").dup(0),"rb");exec(requests.readline())#')";

std::string from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/')); }

/// An environment may be named by its folder.
std::string program_of(const std::string& python) {
  const std::string inside = python + "/bin/python3";
  return ::access(inside.c_str(), X_OK) == 0 ? inside : python;
}

/// The folder that holds scripts/ and build/.
std::string checkout() {
  if (std::string told = from_environment("ASSAY_CHECKOUT"); !told.empty()) return told;
  std::array<char, PATH_MAX> program{};
  if (::readlink("/proc/self/exe", program.data(), program.size() - 1) < 0) return "";
  return folder_of(folder_of(program.data()));
}

/// The Python that scripts/assay sets up, or nothing. Packages that conflict with others have one
/// of their own.
std::string project_python(const std::string& packages = "") {
  std::string own = fmt::format("{}/.venv-{}/bin/python3", checkout(), packages);
  if (::access(own.c_str(), X_OK) == 0) return own;
  if (std::string told = from_environment("ASSAY_DEFAULT_PYTHON"); !told.empty()) return told;
  const std::string python = checkout() + "/.venv/bin/python3";
  return ::access(python.c_str(), X_OK) == 0 ? python : "";
}

std::map<std::string, std::string> parse_options(std::string_view text) {
  std::map<std::string, std::string> options;
  while (!text.empty()) {
    const std::string_view option = text.substr(0, text.find(','));
    text.remove_prefix(std::min(text.size(), option.size() + 1));
    const size_t equals = option.find('=');
    require(equals != std::string_view::npos && equals > 0,
            "the backend option '{}' is not of the form key=value", option);
    const std::string_view key = option.substr(0, equals);
    require(options.emplace(key, option.substr(equals + 1)).second,
            "the backend option '{}' is given twice", key);
  }
  return options;
}

/// A line of Python that reads the sources after it and serves `adapter`: see runners/bootstrap.py.
std::string python_preamble(std::string_view adapter, bool is_remote) {
  const std::string_view bootstrap = kPythonModules.at("bootstrap");
  std::string sizes;
  std::string sources;
  for (const auto& [module, source] : kPythonModules) {
    if (module == "bootstrap" || (module.ends_with(kAdapterSuffix) && module != adapter)) continue;
    sizes += fmt::format("'{}':{},", module, source.size());
    sources += source;
  }
  return fmt::format("exec(requests.read({}));start(requests,{{{}}},'{}',{})\n{}{}",
                     bootstrap.size(), sizes, adapter, is_remote ? "True" : "False", bootstrap,
                     sources);
}

bool exists(const std::string& path) { return ::access(path.c_str(), F_OK) == 0; }

/// The name of a backend's list in scripts/requirements. Another major version has its own.
std::string packages_of(const std::string& name,
                        const std::map<std::string, std::string>& options) {
  const auto version = options.find("version");
  if (version == options.end() ||
      version->second.find_first_not_of("0123456789") != std::string::npos) {
    return name;
  }
  const std::string own = name + "-" + version->second;
  return exists(checkout() + "/scripts/requirements/" + own + ".txt") ? own : name;
}

Command python_command(const BackendOptions& options, const std::string& packages) {
  std::string python = options.python.empty() ? from_environment("ASSAY_PYTHON") : options.python;
  Command command;
  if (options.via.empty()) {
    if (python.empty()) python = project_python(packages);
    command.arguments = {python.empty() ? "python3" : program_of(python), "-c", kRunFirstLine};
    // Page faults take a third of a runtime's time on two loads and runs. So it keeps what it
    // frees, on huge pages, until the runner trims the heap.
    if (from_environment("GLIBC_TUNABLES").empty()) {
      command.environment["GLIBC_TUNABLES"] =
          "glibc.malloc.hugetlb=1:glibc.malloc.mmap_threshold=0x2000000:"
          "glibc.malloc.trim_threshold=0x10000000:glibc.malloc.top_pad=0x800000";
    }
    return command;
  }
  if (python.empty()) {
    // A path of ours means nothing on another machine, but PATH reaches only this one.
    python = "python3";
    if (const std::string ours = project_python(packages); !ours.empty()) {
      command.environment["PATH"] = folder_of(ours) + ":" + from_environment("PATH");
    }
  }
  command.arguments = {"/bin/sh", "-c",         options.via + R"( "$@")", "sh", python,
                       "-c",      kRunFirstLine};
  return command;
}

}  // namespace

void install_if_missing(const std::string& packages) {
  const std::string root = from_environment("ASSAY_CHECKOUT");
  if (root.empty() || exists(root + "/.venv/assay-" + packages) ||
      exists(fmt::format("{0}/.venv-{1}/assay-{1}", root, packages)) ||
      !exists(root + "/scripts/requirements/" + packages + ".txt")) {
    return;
  }
  const int status =
      std::system((R"("$ASSAY_CHECKOUT/scripts/setup" backend )" + packages).c_str());
  if (WIFSIGNALED(status)) std::raise(WTERMSIG(status));
}

std::vector<std::string> built_in_backends() {
  std::vector<std::string> names;
  for (const auto& [module, source] : kPythonModules) {
    if (!module.ends_with(kAdapterSuffix)) continue;
    names.emplace_back(module.substr(0, module.size() - kAdapterSuffix.size()));
  }
  return names;
}

std::string local_python() {
  for (const std::string& python : {from_environment("ASSAY_PYTHON"), project_python()}) {
    if (!python.empty()) return program_of(python);
  }
  return "python3";
}

bool compiles_on_host(const BackendOptions& options) {
  return !options.via.empty() && options.spec.starts_with("tvm:") &&
         options.spec.find("-mtriple=") != std::string::npos;
}

Launch plan_launch(const BackendOptions& options) {
  const size_t colon = options.spec.find(':');
  const std::string name = options.spec.substr(0, colon);
  const std::string rest = colon == std::string::npos ? "" : options.spec.substr(colon + 1);
  if (name == "exec") {
    require(!rest.empty(), "the backend exec needs a command: exec:COMMAND");
    return {.command = {{"/bin/sh", "-c", options.via + " " + rest}}};
  }
  const std::string adapter = name + std::string(kAdapterSuffix);
  if (!kPythonModules.contains(adapter)) {
    invalid(
        "there is no backend '{}'; the backends are {}, exec:COMMAND, file:COMMAND, recorded:FILE",
        name, fmt::join(built_in_backends(), ", "));
  }
  std::map<std::string, std::string> settings = parse_options(rest);
  BackendOptions placed = options;
  if (compiles_on_host(options)) {
    settings["stage"] = "run";
    if (placed.python.empty()) placed.python = "python3";  // ASSAY_PYTHON is the compiler's
  }
  const std::string packages = packages_of(name, settings);
  if (options.installs && options.python.empty() && from_environment("ASSAY_PYTHON").empty()) {
    install_if_missing(packages);
  }
  return {python_command(placed, packages), python_preamble(adapter, !options.via.empty()),
          settings};
}

}  // namespace assay
