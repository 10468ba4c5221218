#include "harness/passes.h"

#include <algorithm>
#include <filesystem>

#include "harness/passes/compiler.h"
#include "harness/passes/model_to_model.h"
#include "harness/passes/report.h"
#include "harness/subject.h"

namespace assay {

Report passes(const PassesOptions& options, const Progress& progress) {
  const bool has_tool = !options.tool.empty();
  const bool has_chain = !options.chain.empty();
  require(int{has_tool} + int{has_chain} + int{!options.backend.spec.empty()} <= 1,
          "give only one of --backend, --tool and --chain");
  require(has_tool || options.passes.empty(),
          "--passes is for --tool; to add a pass to TVM, use --backend tvm:passes=NAME");
  require(!std::filesystem::exists(options.out) || std::filesystem::is_directory(options.out),
          "{}: -o takes a folder, and this is a file", options.out);

  // It starts up while the model is read.
  const std::unique_ptr<Backend> backend =
      has_tool || has_chain ? nullptr : start_backend(options.backend, options.workload.model);
  const Workload workload(options.workload);
  const gate::Job job{options, workload, progress};
  return gate::report(job, has_tool    ? gate::judge_tool(job)
                           : has_chain ? gate::judge_chain(job)
                                       : gate::judge_compiler(job, *backend));
}

}  // namespace assay
