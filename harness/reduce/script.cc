#include "harness/reduce/script.h"

#include <fmt/format.h>

#include <cmath>

#include "harness/json.h"
#include "harness/reference_backend.h"
#include "loader/signature.h"

namespace assay::reducing {
namespace {

/// Each file of runtimes/ by its name. It defines `run`, and imports NumPy.
const std::map<std::string_view, std::string_view> kRuntimeScripts = {
#include "runtime_scripts.inc"
};

constexpr const char* kRunCommand = R"(command = {}
for field, name in {}.items():
    command = command.replace(field, shlex.quote(str(here / name)))
status = subprocess.call(command, shell=True)
)";

constexpr const char* kRunModel = R"(names = {}
options = {}
inputs = dict(np.load(here / "inputs.npz"))
got = dict(zip(names, run(str(here / {}), inputs, names, options)))
)";

constexpr const char* kCompare = R"(expected = np.load(here / "expected.npz")
wrong = False
for name in names:
    have, want = np.asarray(got[name]), expected[name]
    if {}:
        print(f"{{name}}: got {{have.dtype}}{{list(have.shape)}}, expected {{want.dtype}}{{list(want.shape)}}")
        wrong = True
# The worst element of each wrong output: its flat index, its exact value, and how far rounding
# could move it.
for name, index, exact, allowed in [] if wrong else [{}]:
    have = np.asarray(got[name]).flat[index]
    if not (have == exact or (have != have and exact != exact) or abs(have.item() - exact) <= allowed):
        print(f"{{name}}, element {{index}}: got {{have}}, expected {{exact}} within {{allowed:.2g}}")
        wrong = True
print("WRONG" if wrong else "correct")
sys.exit(wrong)
)";

/// JSON's strings, lists and objects of strings are Python's too.
std::string python(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string python_number(double x) {
  return std::isfinite(x) ? fmt::format("{}", x) : fmt::format("float(\"{}\")", x);
}

std::string worst_elements(const Symptom& symptom) {
  std::vector<std::string> items;
  for (const auto& [name, truth, got, score] : symptom.outputs) {
    if (score.wrong.empty() || truth.is_list() || truth.dtype() == DType::string) continue;
    // A double does not hold every integer.
    const std::string exact =
        is_float(truth.dtype()) || score.is_in_steps
            ? python_number(score.truth)
            : fmt::format("expected[{}].flat[{}].item()", python(name), score.worst_at);
    items.push_back(fmt::format("({}, {}, {}, {:.3g})", python(name), score.worst_at, exact,
                                kScoreLimit * score.envelope));
  }
  return fmt::format("{}", fmt::join(items, ", "));
}

/// A tool's result, which the reference judged, runs on the format's plainest runtime.
std::string runtime_spec(const ReduceOptions& options, const std::string& format,
                         const Symptom& symptom) {
  const std::string& spec = options.backend.spec;
  if (!spec.empty() && spec != kReferenceBackend) return spec;
  if (options.tool.empty() && !symptom.backend.name.empty()) return symptom.backend.name;
  const bool is_plain = !options.tool.empty();
  if (format == "onnx") return is_plain ? "onnxruntime:level=disable" : "onnxruntime";
  if (format == "graphdef") return is_plain ? "tensorflow:grappler=off" : "tensorflow";
  return format == "circle" ? "onert" : is_plain ? "litert:kernels=reference" : "litert";
}

Json runtime_options(const std::string& spec, const std::string& precision) {
  Json options = Json::object();
  for (const std::string& pair :
       split_at(spec.substr(std::min(spec.find(':'), spec.size() - 1) + 1), ',')) {
    options[pair.substr(0, pair.find('='))] = pair.substr(pair.find('=') + 1);
  }
  if (!precision.empty()) options["precision"] = precision;
  return options;
}

}  // namespace

std::string stand_alone_script(const ReduceOptions& options, const Draft& draft,
                               const Symptom& symptom) {
  const std::string model = "model." + draft.extension();
  const std::string other = "other." + draft.extension();
  std::string head = "\"\"\"Exits with an error while the fault is there. See report.md.\"\"\"\n\n";
  if (!options.check.empty() || !options.tool.empty()) head += "import shlex\nimport subprocess\n";
  head += "import sys\nfrom pathlib import Path\n";
  std::string body = "here = Path(__file__).resolve().parent\n";
  if (!options.check.empty()) {
    const Json fields{{"{model}", model}, {"{in}", model}, {"{inputs}", "inputs.npz"}};
    return head + "\n" + body + fmt::format(kRunCommand, python(options.check), python(fields)) +
           "sys.exit(status)\n";
  }
  if (!options.tool.empty()) {
    body += fmt::format("(here / {}).unlink(missing_ok=True)\n", python(other));
    body +=
        fmt::format(kRunCommand, python(options.tool), python({{"{in}", model}, {"{out}", other}}));
    body +=
        fmt::format("if status or not (here / {}).exists():\n    sys.exit(\"the tool failed\")\n",
                    python(other));
    if (symptom.rewritten.size() == 0) return head + "\n" + body;
  }
  const std::string spec = runtime_spec(options, draft.format, symptom);
  const auto runtime = kRuntimeScripts.find(spec.substr(0, spec.find(':')));
  // A pass that is put into the middle of a pipeline, or that partitions, needs assay's runner.
  const bool needs_runner =
      spec.find('@') != std::string::npos || spec.find("partition_for_") != std::string::npos;
  if (runtime == kRuntimeScripts.end() || needs_runner) return "";
  body += fmt::format(kRunModel, python(draft.outputs),
                      python(runtime_options(spec, options.backend.precision)),
                      python(options.tool.empty() ? model : other));
  const char* differs = symptom.backend.has_loose_types
                            ? "have.size != want.size"
                            : "(have.shape, have.dtype) != (want.shape, want.dtype)";
  body += symptom.verdict == Verdict::failed
              ? "print(\"it ran\")\n"
              : fmt::format(kCompare, differs, worst_elements(symptom));
  return fmt::format("{}{}\n\n{}", head, runtime->second, body);
}

}  // namespace assay::reducing
