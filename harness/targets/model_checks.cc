// Every value here is a small number that any precision holds exactly, so results must be
// identical.
#include <algorithm>
#include <array>

#include "backend/refusal.h"
#include "harness/specimen.h"
#include "harness/subject.h"
#include "harness/targets/checks.h"
#include "loader/signature.h"

namespace assay::targets {
namespace {

/// y = h = x + h, in one RNN cell of f32[1,1]. tests/targets/test_runner_checks.py rebuilds it.
constexpr std::string_view kCounterModel =
#include "counter_model.inc"
    ;

struct Dialect {
  std::string format;
  std::string copy;
  std::string subtract;
  std::string relu;
  std::vector<DType> types;

  bool is_onnx() const { return format == "onnx"; }
};

std::optional<Dialect> dialect_for(const std::vector<std::string>& formats) {
  using enum DType;
  for (const std::string& format : formats) {
    if (format == "onnx") {
      return Dialect{format,
                     "Identity",
                     "Sub",
                     "Relu",
                     {f32, f64, f16, bf16, boolean, i8, u8, i16, u16, i32, u32, i64, u64, string}};
    }
    if (format == "tflite" || format == "circle") {
      return Dialect{
          format, "RESHAPE", "SUB", "RELU", {f32, boolean, i8, u8, i16, i32, i64, string}};
    }
  }
  return std::nullopt;
}

void add_node(Specimen& specimen, const std::string& op, std::vector<std::string> inputs,
              const std::string& output) {
  Draft& draft = specimen.draft;
  draft.tensors[output].type = draft.tensors.at(inputs[0]).type;
  draft.nodes.push_back({.op = op, .inputs = std::move(inputs), .outputs = {output}});
  draft.outputs = {output};
}

Specimen blank_specimen(const Dialect& dialect) {
  Specimen specimen{.draft = signature_of(dialect.format, dialect.relu).blank};
  specimen.draft.format = dialect.format;
  return specimen;
}

Tensor floats(const std::vector<double>& values) {
  return Tensor::from_doubles(DType::f32, {2, 3}, values);
}

/// result = Relu(inner), where inner = x - y.
struct Chain {
  std::string x = "x";
  std::string y = "y";
  std::string inner = "inner";
  std::string result = "result";

  const Tensors inputs = {floats({5, 1, 4, 0, 9, 2}), floats({2, 3, 0, 7, 1, 1})};
  const Tensor difference = floats({3, -2, 4, -7, 8, 1});
  const Tensor rectified = floats({3, 0, 4, 0, 8, 1});

  Workload workload(const Dialect& dialect) const {
    Specimen specimen = blank_specimen(dialect);
    specimen.set_input(x, inputs[0]);
    specimen.set_input(y, inputs[1]);
    add_node(specimen, dialect.subtract, {x, y}, inner);
    add_node(specimen, dialect.relu, {inner}, result);
    return workload_of(specimen, "the test model");
  }
};

void expect(const std::string& name, const Tensor& got, const Tensor& expected) {
  if (identical(got, expected)) return;
  if (!got) throw WrongAnswer(fmt::format("\"{}\" is missing", name));
  if (to_string(got) != to_string(expected)) {
    throw WrongAnswer(fmt::format("\"{}\" is {}, not {}", name, got, expected));
  }
  const bool has_numbers = !got.is_list() && got.dtype() != DType::string;
  for (int64_t i = 0; has_numbers && i < got.size(); ++i) {
    if (got.at(i) == expected.at(i)) continue;
    throw WrongAnswer(
        fmt::format("element {} of \"{}\" is {}, not {}", i, name, got.at(i), expected.at(i)));
  }
  throw WrongAnswer(fmt::format("\"{}\" has other bytes than it should", name));
}

void check_chain(Backend& backend, const Dialect& dialect, const Chain& chain) {
  const Workload workload = chain.workload(dialect);
  Subject subject(backend, workload, "");
  subject.load({});
  const std::vector<int>& outputs = workload.model.outputs;
  expect(chain.result, subject.run(0, chain.inputs, outputs)[0], chain.rectified);
  expect(chain.result + " in a second run",
         subject.run(1, {chain.inputs[1], chain.inputs[0]}, outputs)[0],
         floats({0, 2, 0, 7, 0, 0}));
}

void check_taps(Backend& backend, const Dialect& dialect) {
  const Chain chain;
  const Workload workload = chain.workload(dialect);
  const int inner = workload.model.find_tensor(chain.inner);
  const int result = workload.model.outputs[0];
  Subject subject(backend, workload, "");
  subject.load({});
  subject.load({inner});
  for (const std::vector<int>& asked : {std::vector{result, inner}, {inner, result}, {inner}}) {
    const Tensors got = subject.run(1, chain.inputs, asked);
    for (size_t i = 0; i < asked.size(); ++i) {
      expect(workload.model.tensors[asked[i]].name, got[i],
             asked[i] == inner ? chain.difference : chain.rectified);
    }
  }
}

void check_plain_reset(Backend& backend, const Dialect& dialect) {
  const Chain chain;
  const Workload workload = chain.workload(dialect);
  Subject subject(backend, workload, "");
  subject.load({});
  // A subject resets before each first step but the first.
  for (int pass = 0; pass < 2; ++pass) {
    expect(chain.result, subject.run(0, chain.inputs, workload.model.outputs)[0], chain.rectified);
  }
}

void check_state(Backend& backend, const std::vector<std::string>& formats) {
  if (std::ranges::count(formats, "tflite") == 0) unsupported("it needs the format tflite");
  const auto step = [&](const std::string& when, double sum) {
    Tensor got;
    backend.run({{"x", Tensor::from_doubles(DType::f32, {1, 1}, {1})}}, {"y"},
                [&](size_t, Tensor value) { got = std::move(value); });
    expect("the count " + when, got, Tensor::from_doubles(DType::f32, {1, 1}, {sum}));
  };
  backend.load({"tflite", {{"counter.tflite", {Bytes{kCounterModel}}}}});
  step("after one run", 1);
  step("after two runs", 2);
  backend.reset();
  step("after a reset and one run", 1);
}

void check_copy(Backend& backend, const Dialect& dialect, const Tensor& value) {
  Specimen specimen = blank_specimen(dialect);
  specimen.set_input("x", value);
  std::vector<std::string> operands = {"x"};
  if (!dialect.is_onnx()) {
    specimen.draft.set_constant(operands.emplace_back("shape"),
                                Tensor::from_ints(DType::i32, {value.rank()}, value.dims()));
  }
  add_node(specimen, dialect.copy, operands, "y");
  const Workload workload = workload_of(specimen, "the test model");
  Subject subject(backend, workload, "");
  subject.load({});
  expect("y", subject.run(0, {value}, workload.model.outputs)[0], value);
}

void check_damaged_model(Backend& backend, const Dialect& dialect) {
  const std::string noise(1 << 21, '\xff');
  try {
    backend.load({dialect.format, {{"model." + dialect.format, {Bytes::of(noise)}}}});
    backend.run({}, {"y"}, [](size_t, const Tensor&) {});
  } catch (const BackendRefusal&) {
    return backend.reset();
  }
  throw WrongAnswer("it loaded and ran a file that is no model");
}

Tensor sample_of(DType dtype) {
  if (dtype == DType::string) return Tensor::from_strings({3}, {"a\nb", "", "h\u00e9"});
  if (dtype == DType::boolean) return Tensor::from_ints(dtype, {2, 3}, {1, 0, 0, 1, 1, 0});
  const double low = is_float(dtype) || is_signed(dtype) ? -3 : 200;
  return Tensor::from_doubles(dtype, {2, 3}, {1, low, 0, 10, 13, is_float(dtype) ? 0.5 : 127});
}

Tensor large_sample() {
  std::vector<double> values(1 << 20);
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i % 251);
  return Tensor::from_doubles(DType::f32, {1024, 1024}, values);
}

}  // namespace

std::vector<Check> model_checks(Backend& backend, const std::vector<std::string>& formats) {
  const std::optional<Dialect> found = dialect_for(formats);
  if (!found) return {};
  const Dialect& dialect = *found;
  const Chain odd{"a/b:0", "say \"hi\"\\", "h\u00e9\t{}", "[1],\u4e2d"};
  std::vector<Check> checks = {
      {"models", "runs a model twice", false,
       [&backend, dialect] { check_chain(backend, dialect, {}); }},
      {"models", "takes any tensor name", true,
       [&backend, dialect, odd] { check_chain(backend, dialect, odd); }},
      {"models", "outlives a damaged model", false,
       [&backend, dialect] { check_damaged_model(backend, dialect); }},
  };
  const auto copies = [&](const std::string& name, const Tensor& value) {
    checks.push_back(
        {"types", name, true, [&backend, dialect, value] { check_copy(backend, dialect, value); }});
  };
  for (const DType dtype : dialect.types) copies(to_string(dtype), sample_of(dtype));
  copies("4 MB", large_sample());
  if (dialect.is_onnx()) {
    copies("scalar", Tensor::scalar(DType::f32, 7));
    copies("empty", Tensor::zeros(DType::f32, {0, 3}));
  }
  checks.push_back({"taps", "gives inner tensors in the order asked", false,
                    [&backend, dialect] { check_taps(backend, dialect); }});
  checks.push_back({"reset", "keeps the model", false,
                    [&backend, dialect] { check_plain_reset(backend, dialect); }});
  checks.push_back({"reset", "keeps state between runs, and forgets it", true,
                    [&backend, formats] { check_state(backend, formats); }});
  return checks;
}

}  // namespace assay::targets
