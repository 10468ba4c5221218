#include <chrono>
#include <thread>

#include "backend/channel.h"
#include "backend/launch.h"
#include "backend/messages.h"
#include "harness/targets/checks.h"

namespace assay::targets {
namespace {

/// More than a pipe holds, and with every byte value, the newline too.
Bytes every_byte() {
  std::string bytes(3 << 20, '\0');
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(i % 257);
  return Bytes::of(std::move(bytes));
}

class Conversation {
 public:
  explicit Conversation(const BackendOptions& options)
      : launch_(plan_launch(options)), channel_(launch_.command, options.timeout_seconds) {
    channel_.begin("starting");
    channel_.send({Bytes::of(launch_.preamble)});
    channel_.skip_past(kMagicWord, 1 << 16);
    channel_.read_line();
  }

  Reply::Status greet(std::map<std::string, std::string> options = {}) {
    options.insert(launch_.options.begin(), launch_.options.end());
    return ask(hello_request(options, ""));
  }

  Reply::Status ask(const Request& request) {
    channel_.begin("answering");
    channel_.send(request);
    const Reply reply = parse_reply(channel_.read_line());
    if (!channel_.is_flushed()) throw WrongAnswer("it replied before it had read the request");
    if (reply.status != Reply::Status::ok && reply.error.empty()) {
      throw WrongAnswer("its refusal has no error text");
    }
    return reply.status;
  }

  /// The next request shows whether the runner read the last one to its end.
  void expect_refusal(const Request& request) {
    greet();
    if (ask(request) != Reply::Status::refused) throw WrongAnswer("it was not refused");
    if (ask(reset_request()) != Reply::Status::ok) {
      throw WrongAnswer("the request after the refusal was refused too");
    }
  }

 private:
  Launch launch_;
  Channel channel_;
};

void check_unknown_keys(const BackendOptions& options) {
  Conversation runner(options);
  runner.greet();
  const Bytes line = Bytes::of(
      R"({"later":{"request":"run","list":[1.5e3,-2,null,true,"\"}]\\"]}, "request" : "reset"})"
      "\n");
  if (runner.ask({line}) != Reply::Status::ok) throw WrongAnswer("it refused the request");
}

void check_unknown_option(const BackendOptions& options) {
  if (Conversation(options).greet({{"no-such-option", "1"}}) != Reply::Status::usage) {
    throw WrongAnswer("its status is not 'usage', so a misspelled option would go unnoticed");
  }
}

void check_exit(const BackendOptions& options) {
  const Launch launch = plan_launch(options);
  if (!launch.preamble.empty()) unsupported("a built-in runner is guarded by assay");
  Process process(launch.command);
  process.close_input();
  const std::chrono::duration<double> limit(std::min(options.timeout_seconds, 30.0));
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (!process.ending()) {
    if (std::chrono::steady_clock::now() > deadline) {
      throw WrongAnswer("it keeps running, so each lost connection would leave one on the target");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

}  // namespace

std::vector<Check> framing_checks(const BackendOptions& options) {
  const auto refuses = [=](const Request& request) {
    return [=] { Conversation(options).expect_refusal(request); };
  };
  const Bytes bytes = every_byte();
  const Tensor large = Tensor::over(DType::u8, {static_cast<Dim>(bytes.size())}, bytes);
  const NamedTensors inputs = {{"x", large}, {"list", Tensor::list(DType::u8, {large, large})}};
  return {
      {"framing", "ignores unknown keys", false, [=] { check_unknown_keys(options); }},
      {"framing", "rejects an unknown option", false, [=] { check_unknown_option(options); }},
      {"framing", "refuses an unknown request", false,
       refuses({Bytes::of("{\"request\":\"no-such-request\"}\n")})},
      {"framing", "reads and refuses a run without a model", false,
       refuses(run_request(inputs, {"y"}))},
      {"framing", "exits when its input closes", false, [=] { check_exit(options); }},
  };
}

}  // namespace assay::targets
