// The host's side of the protocol, against tests/backend/mock_runner.py.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "backend/launch.h"
#include "tests/backend/helpers.h"

namespace assay {
namespace {

using testing::HasSubstr;

const Program kAnyProgram = {"onnx", {{"m.onnx", {Bytes::of("model")}}}};

std::string mock_spec(const std::string& arguments) {
  return fmt::format("exec:exec '{}' -S {} {}", local_python(), test_file("mock_runner.py"),
                     arguments);
}

std::unique_ptr<Backend> loaded_mock(const std::string& arguments, double timeout_seconds = 600) {
  auto backend = Backend::start({.spec = mock_spec(arguments), .timeout_seconds = timeout_seconds});
  backend->load(kAnyProgram);
  return backend;
}

std::string failure_of_run(Backend& backend) {
  return message_of<BackendFailure>([&] { run_all(backend, {}, {"y"}); });
}

Tensor counting(int64_t size) {
  Tensor tensor = Tensor::allocate(DType::i32, {size});
  int32_t next = 0;
  for (int32_t& element : tensor.as_mutable<int32_t>()) element = next++;
  return tensor;
}

TEST(Protocol, EveryTypeAndFormComesBackAsItWent) {
  const Tensor text = Tensor::from_strings({2, 2}, {"", "a\nb", std::string("\0\xff", 2), "é"});
  const Tensor list = Tensor::list(DType::i32, {counting(2), counting(0), counting(3)});
  NamedTensors inputs = {{"\"quoted\"\n<é>", text},
                         {"scalar", Tensor::scalar(DType::f64, -0.0)},
                         {"empty", Tensor::zeros(DType::f32, {3, 0})},
                         {"absent", {}},
                         {"list", list},
                         {"no items", Tensor::list(DType::f16, {})},
                         {"some", Tensor::list(DType::string, {text}, Form::optional_tensor)},
                         {"none", Tensor::list(DType::u8, {}, Form::optional_tensor)},
                         {"some list", Tensor::list(DType::i32, {list}, Form::optional_list)}};
  for (int code = 1; code < static_cast<int>(DType::string); ++code) {
    const auto dtype = static_cast<DType>(code);
    inputs.push_back({to_string(dtype), Tensor::from_doubles(dtype, {1, 3}, {1, 0.5, -1})});
  }
  std::vector<std::string> names;
  for (const NamedTensor& input : inputs) names.push_back(input.name);
  const Tensors got = run_all(*loaded_mock("echo"), inputs, names);
  ASSERT_EQ(got.size(), inputs.size());
  for (size_t i = 0; i < got.size(); ++i)
    EXPECT_TRUE(identical(got[i], inputs[i].tensor)) << names[i];
}

TEST(Protocol, ABannerAndFullPipesDoNotDeadlock) {
  const Tensor large = counting(3'000'001);
  const Tensors got = run_all(*loaded_mock("noisy"), {{"x", large}}, {"x", "x"});
  EXPECT_TRUE(identical(got[0], large) && identical(got[1], large));
}

TEST(Protocol, FilesArriveWholeFromTheirPieces) {
  const auto backend = Backend::start({.spec = mock_spec("echo")});
  const BackendInfo info =
      backend->load({"onnx",
                     {{"m.onnx", std::vector<Bytes>(3000, Bytes::of("ab"))},  // past one writev
                      {"./sub/deep/w.bin", {Bytes::of("1"), {}, Bytes::of("23")}},
                      {"z.bin", {}}}});
  EXPECT_EQ(info.name + info.version + info.device + info.precision, "echo7abacusbf16");
  std::string model;
  for (int i = 0; i < 3000; ++i) model += "ab";
  EXPECT_TRUE(identical(
      run_all(*backend, {}, {"files"})[0],
      Tensor::from_strings({6}, {"m.onnx", model, "sub/deep/w.bin", "123", "z.bin", ""})));
}

TEST(Protocol, WhatCannotBeSentIsRefusedFirst) {
  const auto backend = loaded_mock("echo");
  for (const char* name : {"../w.bin", "/w.bin", "a/../../a/w.bin", "", "a/.."}) {
    EXPECT_THAT(message_of<InvalidInput>([&] {
                  backend->load({"onnx", {{name, {}}}});
                }),
                HasSubstr("not inside the model's folder"));
  }
  EXPECT_THAT(message_of<BackendFailure>([&] {
                backend->load({"tflite", kAnyProgram.files});
              }),
              HasSubstr("echo does not read tflite"));
  EXPECT_THAT(message_of<Unsupported>([&] { run_all(*backend, {}, {"\xff"}); }),
              HasSubstr("not UTF-8"));
}

TEST(Protocol, ResetForgetsState) {
  const auto backend = loaded_mock("echo");
  run_all(*backend, {}, {});
  EXPECT_TRUE(identical(run_all(*backend, {}, {"runs"})[0], Tensor::from_strings({1}, {"2"})));
  backend->reset();
  EXPECT_TRUE(identical(run_all(*backend, {}, {"runs"})[0], Tensor::from_strings({1}, {"1"})));
}

TEST(Protocol, AReceiverThatThrowsLeavesTheRunnerUsable) {
  const auto backend = loaded_mock("echo");
  const NamedTensors inputs = {{"x", counting(1'000'000)}};
  const auto refuse = [](size_t, const Tensor&) { unsupported("enough"); };
  EXPECT_EQ(message_of<Unsupported>([&] { backend->run(inputs, {"x", "x"}, refuse); }), "enough");
  EXPECT_TRUE(identical(run_all(*backend, inputs, {"x"})[0], inputs[0].tensor));
}

TEST(Protocol, ADeathNamesItsCause) {
  const struct {
    const char* mode;
    const char* message;
  } cases[] = {
      {"crash", "was killed by SIGSEGV while running the model"},
      {"crash", "early\n  last \uFFFD words"},
      {"guarded-crash", "status 139, which a shell gives for SIGSEGV"},
      {"die-mid-tensor", "was killed by SIGKILL"},
      {"crash-and-leave-a-child", "exited with status 7"},
  };
  for (const auto& c : cases) {
    const auto backend = loaded_mock(c.mode);
    const std::string message = failure_of_run(*backend);
    EXPECT_THAT(message, HasSubstr(c.message));
    EXPECT_LT(message.size(), 4000);
    EXPECT_EQ(failure_of_run(*backend), message);
  }
}

TEST(Protocol, AProgramThatIsNoRunnerFails) {
  const std::string hello = R"(echo ASSAY-RUNNER 1; read l; echo '{"status":"ok","name":"x",)"
                            R"("formats":["onnx"]}'; )";
  const struct {
    std::string command;
    const char* message;
  } cases[] = {
      {"echo usage: tool FILE", "exited with status 0 while starting\n  usage: tool FILE"},
      {"yes", "bytes without 'ASSAY-RUNNER '"},
      {"echo ASSAY-RUNNER 2; sleep 600", "speaks version 2"},
      {R"(printf 'ASSAY-RUNNER 1\r\n'; sleep 600)", "a terminal"},
      {"exec >&-; sleep 600", "closed its output"},
      {hello + "exit 5", "exited with status 5 while loading the model"},
      {hello + R"(echo '{"status":"ok"}'; sleep 600)", "replied before it had read the request"},
  };
  const Program large = {"onnx", {{"m.onnx", {counting(1'000'000).bytes()}}}};
  for (const auto& c : cases) {
    const auto backend = Backend::start({.spec = "exec:" + c.command});
    EXPECT_THAT(message_of<BackendFailure>([&] { backend->load(large); }), HasSubstr(c.message));
  }
}

TEST(Protocol, NothingInAReplyIsTrusted) {
  const auto with = [](const char* output, const char* bytes = "") {
    return fmt::format(R"(reply '{{"status":"ok","outputs":[{}]}}{}{}')", output, '\n', bytes);
  };
  const struct {
    std::string arguments;
    const char* message;
  } cases[] = {
      {"reply 'Segmentation\xff fault\n'", "expected a JSON object"},
      {"reply '{\"status\":3}\n'", "'status' is not a string"},
      {"reply '{}\n'", "is not a status"},
      {"endless-line", "a line of over 32 MB"},
      {"deep", "an item has the wrong form"},
      {with(""), "0 outputs came for the 1 asked"},
      {with("7"), "not an object"},
      {with(R"({"name":"z"})"), "output 0 is 'z', not 'y'"},
      {with(R"({"type":"f33"})"), "not an element type"},
      {with(R"({"type":"u8","shape":[-1],"bytes":1})"), "not a whole number"},
      {with(R"({"type":"u8","shape":[1.5],"bytes":1})"), "not a whole number"},
      {with(R"({"type":"u8","shape":[1]})"), "lacks 'bytes'"},
      {with(R"({"type":"f32","shape":[2],"bytes":4})"), "f32[2] cannot take 4 bytes"},
      {with(R"({"type":"u8","shape":[4294967296,4294967296],"bytes":0})"), "overflows"},
      {with(R"({"type":"u8","shape":[999999999999999],"bytes":999999999999999})"), "more than"},
      {with(R"({"type":"string","shape":[999999],"bytes":4})"), "cannot take 4 bytes"},
      {with(R"({"type":"string","shape":[1],"bytes":5})", "zzzzz"), "run past their bytes"},
      {with(R"({"type":"u8","form":"list","items":[{"type":"i8","shape":[0],"bytes":0}]})"),
       "another type"},
  };
  for (const auto& c : cases) {
    EXPECT_THAT(failure_of_run(*loaded_mock(c.arguments)), HasSubstr(c.message)) << c.arguments;
  }
}

TEST(TimeLimit, StopsARunnerThatIsSilentOrOnlyChatters) {
  for (const char* command : {"sleep 600", "yes >&2; true"}) {
    const auto backend =
        Backend::start({.spec = std::string("exec:") + command, .timeout_seconds = 0.1});
    EXPECT_THAT(failure_of_run(*backend), HasSubstr("timed out: it gave no answer in 0.1 s"));
  }
}

TEST(TimeLimit, LeavesOutTheCallersTime) {
  constexpr int kLimitSeconds = 3;
  const auto backend = loaded_mock("echo", kLimitSeconds);
  size_t received = 0;
  backend->run({{"x", counting(1'000'000)}}, {"x", "x"}, [&](size_t position, const Tensor&) {
    if (position == 0) std::this_thread::sleep_for(std::chrono::seconds(kLimitSeconds));
    ++received;
  });
  EXPECT_EQ(received, 2);
}

/// What the mock's mode `litter` has made.
class Litter {
 public:
  std::string spec() const { return mock_spec("litter " + report_); }

  bool is_made() {
    std::ifstream file(report_);
    return static_cast<bool>(file >> runner_ >> child_ >> folder_);
  }
  bool is_whole() const {
    return runs(runner_) && runs(child_) && std::filesystem::exists(folder_);
  }
  bool is_gone() const {
    return !runs(runner_) && !runs(child_) && !std::filesystem::exists(folder_);
  }

 private:
  /// An orphan stays a zombie where nothing reaps it, as in a container.
  static bool runs(pid_t pid) {
    std::string ignored;
    char state = 'Z';
    std::ifstream(fmt::format("/proc/{}/stat", pid)) >> ignored >> ignored >> state;
    return state != 'Z';
  }

  ScratchFolder scratch_;
  std::string report_ = scratch_.path() + "/report";
  pid_t runner_ = 0;
  pid_t child_ = 0;
  std::string folder_;
};

TEST(CleanUp, FollowsTheBackendAndNotTheThreadThatStartedIt) {
  Litter litter;
  std::unique_ptr<Backend> backend;
  std::thread([&] { backend = Backend::start({.spec = litter.spec()}); }).join();
  std::thread([&] { backend->load(kAnyProgram); }).join();
  backend->reset();
  ASSERT_TRUE(litter.is_made() && litter.is_whole());
  backend = nullptr;
  EXPECT_TRUE(eventually([&] { return litter.is_gone(); }));
}

TEST(CleanUp, FollowsAnAbortFromAnotherThread) {
  Litter litter;
  const auto backend = Backend::start({.spec = litter.spec()});
  backend->load(kAnyProgram);
  ASSERT_TRUE(litter.is_made() && litter.is_whole());
  const std::jthread stopper([&] { backend->abort(); });
  EXPECT_THAT(failure_of_run(*backend), HasSubstr("was stopped"));
  EXPECT_TRUE(eventually([&] { return litter.is_gone(); }));
}

TEST(CleanUp, FollowsTheDeathOfTheHost) {
  for (const int signal : {SIGINT, SIGKILL}) {
    Litter litter;
    const pid_t host = ::fork();
    if (host == 0) {
      ::setpgid(0, 0);
      std::signal(SIGINT, SIG_DFL);
      const auto backend = Backend::start({.spec = litter.spec()});
      backend->load(kAnyProgram);
      failure_of_run(*backend);
      ::_exit(1);
    }
    EXPECT_TRUE(eventually([&] { return litter.is_made(); }) && litter.is_whole());
    ::kill(-host, signal);  // its whole group, as a terminal does
    ::waitpid(host, nullptr, 0);
    EXPECT_TRUE(eventually([&] { return litter.is_gone(); })) << signal;
  }
}

}  // namespace
}  // namespace assay
