#include "harness/verify/wording.h"

#include <algorithm>
#include <cmath>

#include "harness/explain/numbers.h"
#include "harness/inputs/bind.h"
#include "harness/pairing/report.h"
#include "harness/subject.h"
#include "loader/draft.h"

namespace assay {
namespace {

constexpr size_t kMostOutputsListed = 12;
constexpr size_t kMostNodesListed = 5;

using diagnosis::element_text;
using diagnosis::index_text;

std::string worst_element_text(const Score& score, const Tensor& truth, const Tensor& got) {
  const int64_t at = score.worst_at;
  const bool is_exact = score.envelope < 0x1p-120;
  if (score.is_in_steps && !is_exact) {
    return fmt::format("{}: got {}, real {:.3f}: {:.3f} steps apart, and rounding explains {:.3f}",
                       index_text(truth, at), score.got, score.truth,
                       std::abs(score.got - score.truth), score.envelope * kScoreLimit);
  }
  return fmt::format("{}: got {}, true {}{}", index_text(truth, at), element_text(got, at),
                     element_text(truth, at),
                     is_exact ? "" : fmt::format(", rounding explains {:.1e}", score.envelope));
}

std::string output_line(const OutputSummary& output, size_t name_width) {
  const Score& score = output.score();
  const std::string start =
      fmt::format("  {:<{}}  {}", printable(output.name), name_width, output.truth());
  if (!score.mismatch.empty()) return fmt::format("{}  {}\n", start, score.mismatch);
  const auto error_text = [&](double error) {
    return output.is_quantized ? count_of(std::llround(error), "step")
                               : fmt::format("{:.1e}", error);
  };
  if (output.verdict == Verdict::inconclusive) {
    if (output.trial->roundings && !output.trial->has_taps)
      return fmt::format("{}  max error {}\n", start, error_text(output.max_abs_error));
    if (score.resolution >= 1)
      return start + "  rounding alone could move it as far as its value\n";
    return start +
           (score.checked + score.left_out == 0 ? "  every element is NaN\n" : "  not checked\n");
  }
  std::string line =
      fmt::format("{}  score {} (limit {})", start, score_text(score.worst), kScoreLimit);
  if (score.max_abs_error > 0) {
    line += fmt::format("   max error {} at {}", error_text(score.max_abs_error),
                        index_text(output.truth(), score.max_error_at));
  }
  if (score.left_out > 0) line += fmt::format(", {} left out", count_of(score.left_out, "element"));
  if (!score.wrong.empty() && std::isinf(score.worst)) {
    line +=
        "\n    " + worst_element_text(score, output.truth(), output.trial->got[output.position]);
  }
  return line + "\n";
}

std::string outputs_text(std::vector<OutputSummary> outputs) {
  std::string rest;
  if (outputs.size() > kMostOutputsListed) {
    std::stable_partition(outputs.begin(), outputs.end(),
                          [](const auto& one) { return one.verdict == Verdict::wrong; });
    rest = fmt::format("  and {} more outputs\n", outputs.size() - kMostOutputsListed);
    outputs.resize(kMostOutputsListed);
  }
  size_t width = 0;
  for (const OutputSummary& output : outputs)
    width = std::max(width, printable(output.name).size());
  std::string text;
  for (const OutputSummary& output : outputs)
    text += output_line(output, std::min<size_t>(width, 40));
  return text + rest;
}

std::string region_text(const Model& model, const Blame& blame, bool is_paired) {
  std::vector<int> nodes;
  for (const int tensor : blame.tensors) {
    const int node = model.tensors[tensor].producer;
    if (node != blame.node && std::ranges::count(nodes, node) == 0) nodes.push_back(node);
  }
  if (nodes.empty()) return "";
  const std::string others = nodes.size() > 1 ? fmt::format(" and {} more", nodes.size() - 1) : "";
  return fmt::format("    judged together with {}{}, which the {}\n",
                     printable(to_string(model.nodes[nodes[0]])), others,
                     is_paired ? "other model has no tensor for" : "backend has no tap for");
}

std::string hidden_fault_text(const Model& model, const Blame& blame, bool is_first) {
  const int start = model.tensors[blame.tensors[0]].producer;
  std::string fused = "optimized";
  if (start != blame.node) fused = "fused with " + printable(to_string(model.nodes[start]));
  if (blame.tensors.size() > 2) fused += fmt::format(" and {} more", blame.tensors.size() - 2);
  return fmt::format(
      "  {}: {}, once it is {}\n"
      "    every node agrees on its own, and the fault vanishes when {} {}\n",
      is_first ? "first wrong node" : "also wrong",
      bold(printable(to_string(model.nodes[blame.node]))), fused,
      printable(quoted_names(model, blame.cures)),
      blame.cures.size() == 1 ? "is an output" : "are outputs");
}

std::string cause_line(const diagnosis::Diagnosis& found) {
  return found.cause ? fmt::format("    cause: {}\n", found.cause->text) : "";
}

/// Where no node shows the fault.
std::string output_diagnosis_text(const Model& model, const Summary& summary) {
  if (!summary.diagnosis || (!summary.wrong.empty() && summary.wrong[0].fault != nullptr))
    return "";
  return fmt::format("    in \"{}\", {}\n{}", printable(model.tensors[summary.diagnosed].name),
                     extent_text(*summary.diagnosis), cause_line(*summary.diagnosis));
}

std::string blame_text(const Model& model, const Findings& findings, const Summary& summary,
                       bool shows_pairing) {
  const Blame& first = summary.wrong[0];
  const std::string node = bold(printable(to_string(model.nodes[first.node])));
  if (first.fault == nullptr) {
    std::string text;
    for (const Blame& blame : summary.wrong) {
      if (blame.fault == nullptr) text += hidden_fault_text(model, blame, &blame == &first);
    }
    return text;
  }
  const WrongNode& fault = *first.fault;
  std::string text = "  first wrong node: " + node;
  if (fault.agreeing_before == 1) text += "; the node before it agrees";
  if (fault.agreeing_before > 1) {
    text += fmt::format("; the {} nodes before it agree", with_commas(fault.agreeing_before));
  }
  text += "\n" + region_text(model, first, shows_pairing);
  if (shows_pairing) text += pairing::their_node_text(*findings.pairing, fault.tensor);
  if (findings.trials.size() > 1) {
    text += fmt::format("    in case {} ({}), step {}\n", first.trial->case_index,
                        printable(first.trial->origin), first.trial->step);
  }
  if (!fault.score.mismatch.empty()) {
    text += fmt::format("    \"{}\": {}\n", printable(model.tensors[fault.tensor].name),
                        fault.score.mismatch);
  } else {
    const bool is_diagnosed = summary.diagnosis && summary.diagnosed == fault.tensor;
    const diagnosis::Diagnosis found =
        is_diagnosed ? *summary.diagnosis : diagnosis::describe(model, fault.got, fault.score);
    text += fmt::format("    {}\n    {}\n{}", extent_text(found),
                        worst_element_text(fault.score, fault.truth, fault.got), cause_line(found));
  }
  for (size_t i = 1; i < std::min(summary.wrong.size(), kMostNodesListed); ++i) {
    text +=
        fmt::format("  also wrong: {}\n", printable(to_string(model.nodes[summary.wrong[i].node])));
  }
  if (summary.wrong.size() > kMostNodesListed) {
    text += fmt::format("  and {} more\n", summary.wrong.size() - kMostNodesListed);
  }
  return text;
}

/// What follows `verify` or `explain`, but for the terms of the verdict.
std::string run_arguments(const VerifyOptions& options) {
  const WorkloadOptions& work = options.workload;
  const bool has_original = !options.original.empty();
  const std::string& against = has_original ? work.model : options.against;
  return shell_word(has_original ? options.original : work.model) +
         (against.empty() ? "" : " --against " + shell_word(against)) +
         pairing::arguments_of(options.pairing) + backend_arguments(options.backend) +
         workload_arguments(work);
}

/// The commands that take this run a step further, each on its line.
std::string next_commands(const VerifyOptions& options, const std::string& format) {
  const std::string command = run_arguments(options);
  if (options.outputs_only) return fmt::format("  next: assay verify {}\n", command);
  if (!options.original.empty() || options.atol || options.rtol) {
    return fmt::format("  next: {} -o wrong.h5\n", verify_command(options));
  }
  std::string explain = fmt::format("  next: assay explain {}\n", command);
  // Reducing a rewritten model takes the tool that wrote it.
  if (!options.against.empty() || !has_draft_writer(format)) return explain;
  return explain + fmt::format("  next: assay reduce {} -o repro\n", command);
}

std::string quantized_text(const VerifyOptions& options, const Summary& summary) {
  std::string text = "  only the outputs were checked";
  if (summary.nodes_checked > 0)
    text = fmt::format("  {} checked", count_of(summary.nodes_checked, "node"));
  if (!options.workload.rounding.empty()) {
    return fmt::format("{}; the rounding is \"{}\", bit for bit\n", text,
                       options.workload.rounding);
  }
  if (summary.nodes_in_steps > 0) {
    text += fmt::format("; quantized results are within {:.3f} steps of their real values",
                        summary.worst_steps);
  }
  if (summary.roundings.empty()) return text + "\n  no rounding profile matches bit for bit\n";
  text += "\n  matches bit for bit: --rounding ";
  for (size_t i = 0; i < summary.roundings.size(); ++i)
    text += fmt::format("{}{}", i == 0 ? "" : " or ", summary.roundings[i]);
  return text + "\n";
}

}  // namespace

std::string cases_text(const VerifyOptions& options, const Workload& workload) {
  const WorkloadOptions& work = options.workload;
  std::string text = count_of(workload.case_count(), "case");
  if (workload.is_generated) {
    text = work.samples == 1
               ? fmt::format("seed {}", work.seed)
               : fmt::format("seeds {} to {}", work.seed, work.seed + work.samples - 1);
  } else if (workload.case_count() == 1) {
    text = workload.case_at(0).origin;
  }
  return work.steps > 1 ? fmt::format("{}, {} steps", text, work.steps) : text;
}

std::string score_text(double score) {
  if (std::isinf(score)) return "infinite";
  if (score >= 1e5) return fmt::format("{:.0e}", score);
  return fmt::format("{:.{}f}", score, score < 10 ? 1 : 0);
}

std::string backend_arguments(const BackendOptions& backend) {
  std::string words;
  const auto add = [&](std::string_view flag, const std::string& value) {
    if (!value.empty()) words += fmt::format(" {} {}", flag, shell_word(value));
  };
  add("--backend", backend.spec);
  add("--via", backend.via);
  add("--python", backend.python);
  add("--precision", backend.precision);
  const double timeout = backend.timeout_seconds;
  if (timeout != BackendOptions().timeout_seconds) add("--timeout", fmt::format("{}", timeout));
  return words;
}

std::string verify_command(const VerifyOptions& options) {
  std::string command = "assay verify " + run_arguments(options);
  if (options.atol) command += fmt::format(" --atol {}", *options.atol);
  if (options.rtol) command += fmt::format(" --rtol {}", *options.rtol);
  return options.outputs_only ? command + " --outputs-only" : command;
}

std::string headline_text(Verdict verdict, const VerifyOptions& options, const Workload& workload,
                          const Findings& findings) {
  std::string backend = options.backend.spec.empty() ? "the backend" : options.backend.spec;
  if (!findings.backend.name.empty()) backend = to_string(findings.backend);
  std::string rival = (options.against.empty() ? "" : " as " + options.against) + " on " + backend;
  if (options.is_equiv && !options.against.empty()) rival = " and " + options.against;
  return fmt::format("{}  {}\n\n", headline(verdict),
                     printable(fmt::format("{}{}, {}", workload.model.path, rival,
                                           cases_text(options, workload))));
}

std::string findings_text(const VerifyOptions& options, const Workload& workload,
                          const Findings& findings, const Summary& summary) {
  const Model& model = workload.model;
  std::string text;
  if (summary.verdict == Verdict::failed) {
    text += "  ";
    for (const char c : printable(findings.failure, true))
      text += c == '\n' ? "\n  " : std::string(1, c);
    return text + "\n";
  }

  const bool shows_pairing =
      findings.pairing && (options.is_equiv || pairing::is_remarkable(model, *findings.pairing));
  if (shows_pairing) text += pairing::pairing_text(model, *findings.pairing) + "\n";
  text += outputs_text(summary.outputs) + "\n";
  if (!summary.wrong.empty()) {
    text += blame_text(model, findings, summary, shows_pairing);
  } else if (findings.lacks_inner_tensors && summary.verdict == Verdict::wrong) {
    text += "  no node was checked: record inner tensors too, to find the wrong one\n";
  } else if (findings.lacks_inner_tensors && summary.verdict == Verdict::inconclusive &&
             summary.is_quantized) {
    text +=
        "  no rounding profile matches, and honest roundings drift this far apart: record inner "
        "tensors too\n";
  } else if (summary.verdict == Verdict::wrong) {
    text += options.outputs_only ? "  no node was checked\n" : "  no single node is to blame\n";
  } else if (summary.verdict == Verdict::inconclusive && summary.is_quantized &&
             options.outputs_only) {
    text +=
        "  no rounding profile matches, and honest roundings drift this far apart: leave out "
        "--outputs-only\n";
  } else if (summary.verdict == Verdict::agrees && summary.is_quantized) {
    text += quantized_text(options, summary);
  } else if (summary.verdict == Verdict::inconclusive) {
    text += "  nothing was really checked: try other inputs\n";
  } else {
    text += summary.nodes_checked == 0 ? "  only the outputs were checked"
                                       : fmt::format("  {} checked, worst score {}",
                                                     count_of(summary.nodes_checked, "node"),
                                                     score_text(summary.worst_node_score));
    text += summary.resolution == 0 ? "; every result is exact\n"
                                    : fmt::format("; a relative fault of {:.0e} would have shown\n",
                                                  summary.resolution);
  }
  text += output_diagnosis_text(model, summary);
  for (const std::string& shape : workload.chosen_shapes()) {
    text += fmt::format("  generated: {}\n", printable(shape));
  }
  for (const std::string& note : summary.notes)
    text += fmt::format("  note: {}\n", printable(note));
  return text;
}

std::string verdict_text(const VerifyOptions& options, const Workload& workload,
                         const Findings& findings, const Summary& summary) {
  std::string text = headline_text(summary.verdict, options, workload, findings) +
                     findings_text(options, workload, findings, summary);
  if (summary.verdict == Verdict::wrong && !findings.is_recorded &&
      (options.out.empty() || options.outputs_only)) {
    text += "\n" + next_commands(options, workload.model.format);
  }
  return text;
}

}  // namespace assay
