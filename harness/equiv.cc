#include "harness/equiv.h"

#include "harness/equiv/structure.h"
#include "harness/json.h"
#include "harness/reference_backend.h"
#include "harness/subject.h"
#include "harness/verify_quantized.h"

namespace assay {
namespace {

Report structure_report(const VerifyOptions& options) {
  const Workload workload(options.workload);
  const pairing::Pairing paired =
      pairing::pair_with(workload, options.against, options.pairing, true);
  const Model& model = workload.model;
  require_supported(model);
  require_supported(paired.other);
  const StructureFinding found = compare_structure(workload, paired);
  std::string text =
      fmt::format("{}  {}\n\n", headline(found.verdict),
                  printable(model.path + " and " + options.against + ", by structure"));
  if (found.verdict == Verdict::agrees) {
    text += fmt::format("  the same canonical graph, of {}\n", count_of(found.nodes, "node"));
  }
  Json first;
  if (found.tensor != kNone) {
    const SourceNode& node = model.nodes[model.tensors[found.tensor].producer];
    text += fmt::format("  first difference: {}\n", bold(printable(to_string(node))));
    first = {{"index", node.index},
             {"node", node.name.empty() ? fmt::format("#{}", node.index) : node.name},
             {"op", node.op},
             {"tensors", Json::array({model.tensors[found.tensor].name})}};
  }
  for (const std::string& line : found.details) text += fmt::format("    {}\n", printable(line));
  return {static_cast<int>(found.verdict), text,
          dump({{"verdict", to_string(found.verdict)},
                {"model", model.path},
                {"other", options.against},
                {"nodes", found.nodes},
                {"first_wrong", first},
                {"notes", found.details}})};
}

}  // namespace

Report equiv(const EquivOptions& options, const Progress& progress) {
  VerifyOptions both = options.verify;
  both.backend.spec = kReferenceBackend;
  both.is_equiv = true;
  both.pairing.ends_only = options.structure;
  if (options.structure) return structure_report(both);
  if (!is_against_quantized(both)) return verify_as_it_is(both, progress);
  // The table of a quantized copy judges nothing without a tolerance.
  if (both.atol || both.rtol) return verify_quantized(both, progress);
  Report report = verify_as_it_is(both, progress);
  if (report.exit_status == static_cast<int>(Verdict::wrong)) {
    report.text.resize(std::min(report.text.size(), report.text.rfind("  next: ")));
    report.text += "  next: the other model is quantized, so allow its error with --atol\n";
  }
  return report;
}

}  // namespace assay
