#include "cli/commands.h"
#include "harness/suite.h"

namespace assay {
namespace {

void add_size(CLI::App& command, const std::string& name, int64_t& bytes, const std::string& help) {
  command.add_option(name, bytes, help)
      ->transform(CLI::AsSizeValue(false).description(""))
      ->type_name("SIZE");
}

void add_suite_reports(CLI::App& command, const Invocation& invocation, SuiteReports& reports) {
  command.add_option("-o,--out", reports.out, "The folder for the results")
      ->required()
      ->type_name("DIR");
  command.add_option("--baseline", reports.baseline, "Earlier results: their faults are not new")
      ->type_name("JSON");
  command.add_option("--junit", reports.junit, "Write the JUnit report here too")->type_name("XML");
  command.parse_complete_callback([&] { reports.returns_json = !invocation.json.empty(); });
}

void add_merge(CLI::App& app, Invocation& invocation) {
  auto [command, options] = add_command<MergeOptions>(
      app, invocation, "merge", "Join the results of a suite's shards", merge_shards);
  command.add_option("SHARDS", options.shards, "Their folders")->required()->type_name("");
  add_suite_reports(command, invocation, options.reports);
}

void add_suite_worker(CLI::App& app, Invocation& invocation) {
  auto [command, options] = add_command<suite::WorkerOptions>(
      app, invocation, "suite-worker", "The process that a suite's cases run in",
      [&invocation](suite::WorkerOptions chosen, const Progress& progress) {
        chosen.pool.threads = invocation.threads;
        return suite::serve_cases(chosen, progress);
      });
  command.group("");
  command.add_flag("--supervise", options.supervises);
  command.add_option("--format", options.format);
  command.add_option("--memory", options.pool.memory);
}

}  // namespace

void add_suite(CLI::App& app, Invocation& invocation) {
  auto [command, options] = add_command<SuiteOptions>(
      app, invocation, "suite", "Verify many models on many backends, and say what is new",
      [&invocation](SuiteOptions chosen, const Progress& progress) {
        chosen.pool.threads = invocation.threads;
        return run_suite(chosen, progress);
      });
  command.add_option("SUITE", options.suite, "A TOML file, or a folder of models")
      ->required()
      ->type_name("");
  add_suite_reports(command, invocation, options.reports);
  command.add_option("-j,--jobs", options.pool.jobs, "Cases at a time (default: one a core)")
      ->type_name("N")
      ->check(CLI::Range(1, 1024).description(""));
  add_size(command, "--memory", options.pool.memory,
           "For all jobs and their runners, such as 8GB (default: 3/4 of the machine's)");
  command.add_option("--shard", options.shard, "Run part I of N, from 1; see `assay merge`")
      ->type_name("I/N");
  command.add_option("--scheduler", options.scheduler, "Run the cases on this Dask cluster")
      ->type_name("ADDRESS");
  command.add_flag("--fresh", options.is_fresh, "Do not resume a run that was cut short");
  command
      .add_option("--cache", options.defaults.cache,
                  "The folder for the reference's results (default: ~/.cache/assay)")
      ->type_name("DIR");
  add_size(command, "--cache-size", options.defaults.cache_bytes,
           "Its limit (default 2GB); 0 turns it off");
  command.add_option("--repeat", options.defaults.repeat, "Run every case this many times")
      ->type_name("N")
      ->check(at_least(1));
  command.add_flag("--outputs-only", options.defaults.options.outputs_only,
                   "Tap no inner tensor, and blame no node");
  add_repeated(command, "--backend", options.backends, "B",
               "In place of the suite's own (repeatable)", "Backend");
  add_runner(command, options.defaults.options.backend);
  command
      .add_option("--case-timeout", options.defaults.case_timeout,
                  "The limit for a case, the reference included (default: 5 times --timeout)")
      ->type_name("SECONDS")
      ->check(at_least(1e-3))
      ->group("Backend");

  add_merge(app, invocation);
  add_suite_worker(app, invocation);
}

}  // namespace assay
