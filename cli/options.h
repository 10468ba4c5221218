// The groups of options that commands share.
#pragma once

#include <CLI/CLI.hpp>

#include "backend/backend.h"
#include "cli/arguments.h"
#include "harness/pairing/pairing.h"

namespace assay {

/// An option that may be repeated, and takes one value each time.
void add_repeated(CLI::App& command, const std::string& name, std::vector<std::string>& values,
                  const std::string& type, const std::string& help, const std::string& group);
CLI::Validator at_least(double least);

void add_signature(CLI::App& command, std::string& signature);
/// It serves whichever of MODEL, OTHER and --against has its weights in a second file.
void add_weights(CLI::App& command, std::string& weights);
/// How OTHER or --against pairs with MODEL.
void add_pairing(CLI::App& command, pairing::Options& options);
/// MODEL and its inputs.
void add_workload(CLI::App& command, WorkloadOptions& options);
/// `otherwise` says what runs if no backend is named.
void add_backend(CLI::App& command, BackendOptions& options, const std::string& otherwise);
/// The part of `add_backend` that says where and how its runner starts.
void add_runner(CLI::App& command, BackendOptions& options);
void add_tolerance(CLI::App& command, std::optional<double>& atol, std::optional<double>& rtol);

/// Adds a command whose options `job` takes.
template <class Options, class Job>
std::pair<CLI::App&, Options&> add_command(CLI::App& app, Invocation& invocation,
                                           const std::string& name, const std::string& help,
                                           Job job) {
  CLI::App& command = *app.add_subcommand(name, help);
  const auto options = std::make_shared<Options>();
  command.add_option("--json", invocation.json, "Write the report as JSON; - is standard output")
      ->type_name("FILE");
  command.add_option("--threads", invocation.threads, "Bound assay's own threads")
      ->type_name("N")
      ->check(at_least(1));
  command.callback([&invocation, options, job] {
    invocation.job = [options, job](const Progress& progress) { return job(*options, progress); };
  });
  return {command, *options};
}

}  // namespace assay
