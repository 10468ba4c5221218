#include "harness/explain/element.h"

#include <algorithm>
#include <charconv>

#include "harness/explain/arithmetic.h"
#include "harness/explain/numbers.h"
#include "harness/json.h"
#include "harness/report.h"

namespace assay::diagnosis {

int64_t parse_position(std::string_view index, const Tensor& tensor) {
  if (tensor.is_list()) unsupported("{} is a list, whose elements have no index", tensor);
  std::string text(index);
  std::erase(text, ' ');
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  Dims numbers;
  for (const char *at = text.data(), *end = at + text.size(); at < end; ++at) {
    const auto [stop, error] = std::from_chars(at, end, numbers.emplace_back());
    require(error == std::errc() && (stop == end || *stop == ','),
            "\"{}\" is no index: write one like [0,17,3]", index);
    at = stop;
  }
  const Dims dims = numbers.size() == 1 ? Dims{tensor.size()} : tensor.dims();
  require(numbers.size() == dims.size(), "{} has {} axes, but the index {} has {}", tensor,
          dims.size(), list_text(numbers), numbers.size());
  int64_t position = 0;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const int64_t i = numbers[axis];
    require(i >= -dims[axis] && i < dims[axis], "the index {} is outside {}", list_text(numbers),
            tensor);
    position = position * dims[axis] + (i < 0 ? i + dims[axis] : i);
  }
  return position;
}

Element explain_element(const Trace& trace, const Tensor& tolerance, int64_t position,
                        int most_terms) {
  const Tensor& truth = trace.truth();
  Element element{trace.source(trace.last())->name, unravel(position, truth.dims()),
                  arithmetic_of(trace, position, most_terms), element_text(truth, position),
                  truth.at(position)};
  bool is_exact = true;
  for (int step = 0; step < trace.steps(); ++step) {
    const Traits traits = trace.op(step).traits();
    is_exact = is_exact && !traits.arithmetic && !traits.step && !traits.nested;
  }
  element.limit = is_exact ? 0 : tolerance.at(position);
  element.rounding = element.limit / (trace.rounding_step() == kNone ? kScoreLimit : 1);
  if (trace.is_in_steps()) element.real = trace.real().at(position);
  return element;
}

Element explain_element(const Model& model, int tensor, const Tensors& inputs,
                        std::string_view index, const Criteria& criteria) {
  Known known{model.graph.inputs, inputs};
  std::ranges::copy(initial_state(model), std::back_inserter(known.values));
  const Trace trace(model, tensor, known, criteria);
  const int64_t position = parse_position(index, trace.truth());
  return explain_element(trace, trace.tolerance(trace.real()), position);
}

std::string to_text(const Element& element, const std::string& got) {
  std::string text;
  for (const Line& line : element.lines) {
    text += fmt::format("  {}\n", line.text);
    for (const std::string& detail : line.details) text += fmt::format("      {}\n", detail);
  }
  text += fmt::format("  true {}{}   ", element.truth, got.empty() ? "" : "   got " + got);
  if (element.real) {
    return text + fmt::format("rounding explains {:.3f} steps from {:.3f}\n", element.rounding,
                              *element.real);
  }
  return text + (element.rounding < 0x1p-120
                     ? "the result is exact\n"
                     : fmt::format("rounding explains {:.1e}\n", element.rounding));
}

std::string to_json(const Element& element) {
  Json steps = Json::array();
  for (const Line& line : element.lines) {
    steps.push_back({{"op", line.op},
                     {"text", line.text},
                     {"value", number_json(line.value)},
                     {"details", line.details}});
  }
  Json object{{"tensor", element.tensor},
              {"index", element.index},
              {"steps", steps},
              {"true", number_json(element.true_value)},
              {"rounding", element.rounding},
              {"limit", element.limit}};
  if (element.real) object["real"] = number_json(*element.real);
  return dump(object);
}

}  // namespace assay::diagnosis
