// Each command adds its own options, from a file of its own.
#pragma once

#include "cli/options.h"

namespace assay {

void add_verify(CLI::App& app, Invocation& invocation);
void add_equiv(CLI::App& app, Invocation& invocation);
void add_passes(CLI::App& app, Invocation& invocation);
void add_run(CLI::App& app, Invocation& invocation);
void add_golden(CLI::App& app, Invocation& invocation);
void add_check(CLI::App& app, Invocation& invocation);
void add_op(CLI::App& app, Invocation& invocation);
void add_explain(CLI::App& app, Invocation& invocation);
void add_reduce(CLI::App& app, Invocation& invocation);
void add_diff(CLI::App& app, Invocation& invocation);
void add_inspect(CLI::App& app, Invocation& invocation);
void add_suite(CLI::App& app, Invocation& invocation);
void add_backends(CLI::App& app, Invocation& invocation);
void add_operators(CLI::App& app, Invocation& invocation);

}  // namespace assay
