#include "harness/suite/cluster.h"

#include <filesystem>

#include "backend/launch.h"
#include "harness/json.h"
#include "harness/suite/line_process.h"
#include "harness/suite/result_of.h"

namespace assay::suite {
namespace {

constexpr const char* kDaskClient =
#include "dask_client.inc"
    ;

CaseResult result_of_answer(const Json& answer, const SuiteCase& one) {
  if (answer.contains("result")) return decode_result(answer["result"].get<std::string>());
  return interrupted_result(one, kExitBadInput, "cluster", answer.at("error"));
}

}  // namespace

void run_on_cluster(const std::string& address, const PoolOptions& options, const Batch& batch) {
  if (std::getenv("ASSAY_PYTHON") == nullptr) install_if_missing("dask");
  LineProcess client(Command{{local_python(), "-c", kDaskClient}});
  std::vector<std::string> worker = {"suite-worker", "--supervise", "--format", line_format()};
  if (options.threads > 0)
    worker.insert(worker.end(), {"--threads", std::to_string(options.threads)});
  if (options.memory > 0) worker.insert(worker.end(), {"--memory", std::to_string(options.memory)});
  client.send(dump_line({{"address", address},
                         {"program", std::filesystem::canonical(options.program).string()},
                         {"arguments", worker},
                         {"cases", batch.count}}));

  for (size_t sent = 0, done = 0; done < batch.count;) {
    for (; sent < batch.count && client.is_flushed(); ++sent) {
      const SuiteCase one = batch.case_at(sent);
      client.send(dump_line({{"case", encode(one)}, {"resource", one.resource}}));
    }
    if (const std::optional<std::string> line = client.receive()) {
      const Json answer = Json::parse(*line);
      const size_t index = answer.at("index");
      batch.deliver(index, result_of_answer(answer, batch.case_at(index)));
      ++done;
    } else if (const std::optional<std::string> ending = client.ending()) {
      invalid("{}: the Dask client {}", address, *ending);
    } else if (sent == batch.count || !client.is_flushed()) {
      std::vector<pollfd> streams;
      client.watch(streams);
      ::poll(streams.data(), streams.size(), -1);
    }
  }
}

}  // namespace assay::suite
