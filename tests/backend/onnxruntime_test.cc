// The real runner. Set ASSAY_PYTHON to test another release of onnxruntime.
#include <filesystem>
#include <fstream>

#include "backend/launch.h"
#include "tests/backend/helpers.h"

namespace assay {
namespace {

using testing::HasSubstr;

Program onnx_program(const std::string& graph) {
  const char* told = std::getenv("ASSAY_TEST_PYTHON");  // the one that has the onnx package
  const std::string command = fmt::format("'{}' {} '{}'", told != nullptr ? told : local_python(),
                                          test_file("make_model.py"), graph);
  return {"onnx", {{"model.onnx", {Bytes::of(output_of(command))}}}};
}

const Program& square_plus_x() {
  static const Program program = onnx_program(
      "g (float[N] x) => (float[N] y, float[N] tap) { tap = Mul(x, x) y = Add(tap, x) }");
  return program;
}

Tensor floats(const std::vector<double>& values) {
  return Tensor::from_doubles(DType::f32, {std::ssize(values)}, values);
}

void expect_it_computes(const BackendOptions& options) {
  const auto backend = Backend::start(options);
  backend->load(square_plus_x());
  EXPECT_TRUE(identical(run_all(*backend, {{"x", floats({2, -3})}}, {"y"})[0], floats({6, 6})));
}

TEST(Onnxruntime, GivesOutputsAndTapsInTheOrderAsked) {
  const auto backend = Backend::start({.spec = "onnxruntime"});
  const BackendInfo info = backend->load(square_plus_x());
  EXPECT_EQ(info.name, "onnxruntime");
  EXPECT_THAT(info.version, testing::StartsWith("1."));
  EXPECT_EQ(info.device, "cpu");
  EXPECT_EQ(info.precision, "fp32");
  const Tensors got = run_all(*backend, {{"x", floats({1, 2, 3})}}, {"tap", "nope", "y", "tap"});
  ASSERT_EQ(got.size(), 4);
  EXPECT_TRUE(identical(got[0], floats({1, 4, 9})));
  EXPECT_FALSE(got[1]);
  EXPECT_TRUE(identical(got[2], floats({2, 6, 12})));
  EXPECT_TRUE(identical(got[3], got[0]));
  backend->reset();
  EXPECT_TRUE(identical(run_all(*backend, {{"x", floats({})}}, {"y"})[0], floats({})));
}

TEST(Onnxruntime, RefusalsHaveItsOwnWordsAndLeaveItUsable) {
  const auto backend = Backend::start({.spec = "onnxruntime"});
  const Program junk = {"onnx", {{"junk.onnx", {Bytes::of("\xff\xff no model")}}}};
  EXPECT_THAT(message_of<BackendFailure>([&] { backend->load(junk); }),
              HasSubstr("Load model from junk.onnx failed:Protobuf parsing failed"));
  EXPECT_THAT(message_of<BackendFailure>([&] {
                run_all(*backend, {{"x", floats({1})}}, {"y"});
              }),
              HasSubstr("no model is loaded"));
  backend->load(square_plus_x());
  const Tensor integers = Tensor::of_sizes({1});
  EXPECT_THAT(message_of<BackendFailure>([&] {
                run_all(*backend, {{"x", integers}}, {"y"});
              }),
              HasSubstr("Unexpected input data type"));
  EXPECT_TRUE(identical(run_all(*backend, {{"x", floats({4})}}, {"y"})[0], floats({20})));
}

TEST(Onnxruntime, ReadsExternalDataInPiecesFromASubfolder) {
  Program program = onnx_program(
      "g (float[2] x) => (float[2] y) <float[2] external = {0, 0}> { y = Add(x, external) }");
  program.files.push_back({"weights/w.bin", {floats({10}).bytes(), {}, floats({20}).bytes()}});
  const auto backend = Backend::start({.spec = "onnxruntime"});
  backend->load(program);
  EXPECT_TRUE(identical(run_all(*backend, {{"x", floats({1, 2})}}, {"y"})[0], floats({11, 22})));
}

TEST(Onnxruntime, CarriesStringsSequencesAndOptionals) {
  const auto backend = Backend::start({.spec = "onnxruntime"});
  backend->load(onnx_program(R"(
      g (string[3] a, seq(float[N]) b, seq(float[N]) c, optional(float[1]) d, optional(float[1]) e,
         bool f, float16[1] g)
      => (string[3] A, seq(float[N]) B, seq(float[N]) C, optional(float[1]) D, optional(float[1]) E,
          bool F, float16[1] G) {
        A = Identity(a) B = Identity(b) C = Identity(c) D = Identity(d) E = Identity(e)
        F = Identity(f) G = Identity(g)
      })"));
  const NamedTensors inputs = {
      {"a", Tensor::from_strings({3}, {"", "naïve\n", "z"})},
      {"b", Tensor::list(DType::f32, {floats({1}), floats({2, 3})})},
      {"c", Tensor::list(DType::f32, {})},
      {"d", Tensor::list(DType::f32, {floats({5})}, Form::optional_tensor)},
      {"e", Tensor::list(DType::f32, {}, Form::optional_tensor)},
      {"f", Tensor::scalar(DType::boolean, 1)},
      {"g", Tensor::from_doubles(DType::f16, {1}, {0.5})}};
  const Tensors got = run_all(*backend, inputs, {"A", "B", "C", "D", "E", "F", "G"});
  for (size_t i = 0; i < inputs.size(); ++i) {
    EXPECT_TRUE(identical(got[i], inputs[i].tensor)) << inputs[i].name << ": " << to_string(got[i]);
  }
}

// The runtime converts each, so a packing that is wrong both ways cannot cancel.
TEST(Onnxruntime, ReturnsTypesThatNumpyLacks) {
  const auto backend = Backend::start({.spec = "onnxruntime"});
  backend->load(onnx_program(R"(
      g (float[3] x) => (bfloat16[3] b, float8e4m3fn[3] e, int4[3] i, uint4[3] u, seq(float[3]) s)
      <float one = {1}> {
        b = Cast<to = 16>(x) e = Cast<to = 17>(x) s = SequenceConstruct(x)
        i = QuantizeLinear<output_dtype = 22>(x, one) u = QuantizeLinear<output_dtype = 21>(x, one)
      })"));
  const Tensor x = floats({-8, 7, 3});
  const Tensors got = run_all(*backend, {{"x", x}}, {"b", "e", "i", "u", "s"});
  EXPECT_TRUE(identical(got[0], Tensor::from_doubles(DType::bf16, {3}, {-8, 7, 3})));
  EXPECT_TRUE(identical(got[1], Tensor::from_doubles(DType::f8e4m3fn, {3}, {-8, 7, 3})));
  EXPECT_TRUE(identical(got[2], Tensor::from_ints(DType::i4, {3}, {-8, 7, 3})));
  EXPECT_TRUE(identical(got[3], Tensor::from_ints(DType::u4, {3}, {0, 7, 3})));
  EXPECT_TRUE(identical(got[4], Tensor::list(DType::f32, {x})));
}

TEST(Onnxruntime, TakesTypesThatNumpyLacks) {
  const auto backend = Backend::start({.spec = "onnxruntime"});
  const BackendInfo info = backend->load(onnx_program(R"(
      g (bfloat16[3] b, float8e5m2[3] e, int4[3] i) => (float[3] B, float[3] E, float[3] I)
      <float one = {1}> { B = Cast<to = 1>(b) E = Cast<to = 1>(e) I = DequantizeLinear(i, one) })"));
  const std::vector<double> values = {-8, 7, -1};
  const NamedTensors inputs = {{"b", Tensor::from_doubles(DType::bf16, {3}, values)},
                               {"e", Tensor::from_doubles(DType::f8e5m2, {3}, values)},
                               {"i", Tensor::from_doubles(DType::i4, {3}, values)}};
  if (info.version.starts_with("1.19.")) {
    EXPECT_THAT(message_of<BackendFailure>([&] { run_all(*backend, inputs, {"B"}); }),
                HasSubstr("cannot take bf16"));
    return;
  }
  for (const Tensor& got : run_all(*backend, inputs, {"B", "E", "I"})) {
    EXPECT_TRUE(identical(got, floats(values)));
  }
}

// Optimization folds 1/a * b into b / a, which is finite where the reciprocal overflows.
TEST(Onnxruntime, TheLevelReachesTheRuntime) {
  const Program program = onnx_program(
      "g (float[1] x) => (float[1] y) <float one = {1}> { r = Div(one, x) y = Mul(r, x) }");
  for (const std::string level : {"disable", "off", "basic", "layout", "all,threads=1"}) {
    const auto backend = Backend::start({.spec = "onnxruntime:provider=CPU,level=" + level});
    backend->load(program);
    EXPECT_EQ(run_all(*backend, {{"x", floats({1e-40})}}, {"y"})[0].at(0),
              level == "disable" || level == "off" ? HUGE_VAL : 1)
        << level;
  }
}

TEST(Onnxruntime, WrongOptionsListWhatIsValid) {
  const struct {
    BackendOptions options;
    const char* message;
  } cases[] = {
      {{.spec = "onnx"}, "onnxruntime, "},
      {{.spec = "exec:"}, "needs a command"},
      {{.spec = "onnxruntime:level"}, "key=value"},
      {{.spec = "onnxruntime:level=all,level=basic"}, "given twice"},
      {{.spec = "onnxruntime:speed=9"}, "'speed'; choose from level, threads, provider"},
      {{.spec = "onnxruntime:level=max"}, "choose from disable, basic, extended, layout, all"},
      {{.spec = "onnxruntime:threads=-1"}, "from 1 to 1024"},
      {{.spec = "onnxruntime", .precision = "fp8"}, "fp32, tf32, fp16, bf16"},
      {{.spec = "onnxruntime", .timeout_seconds = 0}, "above 0"},
  };
  for (const auto& c : cases) {
    EXPECT_THAT(message_of<InvalidInput>([&] { Backend::start(c.options)->reset(); }),
                HasSubstr(c.message));
  }
}

TEST(Onnxruntime, WhatItCannotGiveIsAFailure) {
  const struct {
    BackendOptions options;
    const char* message;
  } cases[] = {
      {{.spec = "onnxruntime:provider=cuda"}, "has no provider 'cuda' here"},
      {{.spec = "onnxruntime", .precision = "bf16"}, "cannot compute in bf16, only in fp32"},
      {{.spec = "onnxruntime", .python = "/no/python"}, "cannot start /no/python: No such file"},
      {{.spec = "onnxruntime", .via = "no-such-command"}, "no-such-command: not found"},
      // Without `site`, this Python has no packages.
      {{.spec = "onnxruntime", .via = R"(sh -c 'exec "$0" -S "$@"')"}, "pip install onnxruntime"},
  };
  for (const auto& c : cases) {
    EXPECT_THAT(message_of<BackendFailure>([&] { expect_it_computes(c.options); }),
                HasSubstr(c.message));
  }
}

// Every wheel has the Azure provider, which takes only its own operators and is idle otherwise.
TEST(Onnxruntime, AProviderThatTakesNoNodeIsAFailure) {
  if (Backend::start({.spec = "onnxruntime"})->load(square_plus_x()).version.starts_with("1.19.")) {
    GTEST_SKIP() << "this release does not say where nodes run";
  }
  const auto backend = Backend::start({.spec = "onnxruntime:provider=AzureExecutionProvider"});
  EXPECT_THAT(message_of<BackendFailure>([&] { backend->load(square_plus_x()); }),
              HasSubstr("fell back from azure to cpu"));
}

TEST(Onnxruntime, TakesAnEnvironmentByItsFolder) {
  const std::string folder =
      output_of(fmt::format("'{}' -c 'import sys; print(end=sys.prefix)'", local_python()));
  expect_it_computes({.spec = "onnxruntime", .python = folder});
}

TEST(Onnxruntime, RunsThroughACommandThatExecsItsArguments) {
  expect_it_computes({.spec = "onnxruntime", .via = "env 'X=a b'"});
}

TEST(Onnxruntime, RunsThroughARemoteShell) {
  const ScratchFolder remote;
  expect_it_computes(
      {.spec = "onnxruntime", .via = test_file("remote_shell.sh") + " " + remote.path()});
  EXPECT_TRUE(eventually([&] { return std::filesystem::is_empty(remote.path()); }));
}

TEST(Onnxruntime, ARemoteRunnerThatHangsEndsWithTheConnection) {
  const Program endless = onnx_program(R"(
      g (float[1] x) => (float[1] y) <int64 n = {9000000000000000000}, bool yes = {1}> {
        y = Loop(n, yes, x) <body = b (int64 i, bool c, float[1] v) => (bool d, float[1] w) {
          d = Identity(c) w = Neg(v) }>
      })");
  const ScratchFolder remote;
  auto backend = Backend::start(
      {.spec = "onnxruntime", .via = test_file("remote_shell.sh") + " " + remote.path()});
  backend->load(endless);
  ASSERT_FALSE(std::filesystem::is_empty(remote.path()));
  const std::jthread stopper([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    backend->abort();
  });
  EXPECT_THAT(message_of<BackendFailure>([&] {
                run_all(*backend, {{"x", floats({1})}}, {"y"});
              }),
              HasSubstr("was stopped"));
  // The guard removes the folder only once it has reaped the runner.
  EXPECT_TRUE(eventually([&] { return std::filesystem::is_empty(remote.path()); }));
}

TEST(Onnxruntime, ImportsNothingFromTheWorkingDirectory) {
  const ScratchFolder folder;
  for (const char* name : {"json", "numpy", "onnxruntime", "types", "assay_protocol"}) {
    std::ofstream(fmt::format("{}/{}.py", folder.path(), name)) << "raise SystemExit(9)\n";
  }
  expect_it_computes({.spec = "onnxruntime", .via = "env -C " + folder.path()});
}

}  // namespace
}  // namespace assay
