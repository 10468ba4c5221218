#include "harness/workload.h"

#include <algorithm>

#include "harness/inputs/bind.h"
#include "harness/inputs/generate.h"
#include "harness/inputs/given_shapes.h"
#include "harness/report.h"
#include "ir/random.h"
#include "loader/custom/definitions.h"

namespace assay {
namespace {

size_t position_named(const Model& model, const std::vector<int>& list, const std::string& name,
                      std::string_view role) {
  const auto found = std::find(list.begin(), list.end(), model.find_tensor(name));
  if (found == list.end()) {
    invalid("--carry: the model has no {} named \"{}\"; it has {}", role, name,
            quoted_names(model, list));
  }
  return found - list.begin();
}

}  // namespace

std::string workload_arguments(const WorkloadOptions& work) {
  std::string words;
  const auto add = [&](std::string_view flag, const std::string& value) {
    if (!value.empty()) words += fmt::format(" {} {}", flag, shell_word(value));
  };
  add("--weights", work.weights);
  add("--rounding", work.rounding);
  for (const std::string& value : work.inputs) add("--inputs", value);
  for (const std::string& value : work.shapes) add("--shape", value);
  add("--signature", work.signature);
  for (const std::string& value : work.outputs) add("--output", value);
  for (const std::string& value : work.carry) add("--carry", value);
  if (work.seed != 0) add("--seed", std::to_string(work.seed));
  if (work.samples > 1) add("--samples", std::to_string(work.samples));
  if (work.steps > 0) add("--steps", std::to_string(work.steps));
  for (const auto& [flag, value] : custom::given_options()) add(flag, value);
  return words;
}

Workload::Workload(const WorkloadOptions& options)
    : is_generated(options.inputs.empty()),
      seed_(options.seed),
      samples_(options.samples),
      steps_(options.steps) {
  require(is_generated || (options.shapes.empty() && options.samples == 1),
          "--shape and --samples are for generated inputs, but --inputs is given");
  std::vector<InputCase> files = options.cases;
  for (const std::string& path : options.inputs) {
    if (!options.cases.empty()) break;
    for (InputCase& one : read_input_cases(path)) files.push_back(std::move(one));
  }
  cuts = {options.outputs, fed_tensors(files)};
  cuts.rounding = options.rounding;
  cuts.signature = options.signature;
  cuts.weights = options.weights;
  model = load_model(options.model, cuts);
  if (has_default_sizes(model) && !options.shapes.empty()) {
    cuts.input_shapes = at_place(model.path, [&] { return input_shapes(model, options.shapes); });
    model = load_model(options.model, cuts);
  }

  for (const std::string& pair : options.carry) {
    const size_t equals = pair.rfind('=');
    require(equals != std::string::npos, "--carry takes OUT=IN, not \"{}\"", pair);
    carried_.emplace_back(position_named(model, model.outputs, pair.substr(0, equals), "output"),
                          position_named(model, model.inputs, pair.substr(equals + 1), "input"));
  }
  for (const InputCase& file : files) {
    Case& bound = given_.emplace_back(Case{file.origin});
    for (const NamedTensors& step : file.steps) {
      bound.steps.push_back(at_place(file.origin, [&] { return bind_inputs(model, step, file); }));
    }
    require(!bound.steps.empty(), "{}: it holds no inputs", file.origin);
  }
  if (is_generated) {
    generate_ = at_place(model.path, [&] { return input_generator(model, options.shapes); });
  }
}

Workload::Workload(LoadedModel loaded, Case only)
    : model(std::move(loaded)),
      is_generated(false),
      given_{std::move(only)},
      seed_(0),
      samples_(1),
      steps_(0) {}

Case Workload::case_at(int index) const {
  if (!is_generated) {
    Case one = given_[index];
    if (steps_ > 0) one.steps.resize(steps_, one.steps.back());
    return one;
  }
  // Sample n is the first sample of seed + n, so that one command repeats it alone.
  const uint64_t seed = seed_ + index;
  Case one{fmt::format("seed {}", seed)};
  for (int step = 0; step < std::max(steps_, 1); ++step) {
    one.steps.push_back(generate_(derive_seed(seed, step)));
  }
  return one;
}

std::vector<std::string> Workload::chosen_shapes() const {
  std::vector<std::string> chosen;
  const auto is_open = [&](int tensor) { return !model.type_of(tensor).shape.is_known(); };
  if (!is_generated || std::none_of(model.inputs.begin(), model.inputs.end(), is_open)) return {};
  const Tensors inputs = generate_(0);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!is_open(model.inputs[i])) continue;
    chosen.push_back(fmt::format("{} {}", model.tensors[model.inputs[i]].name, inputs[i]));
  }
  return chosen;
}

void Workload::carry(const Tensors& outputs, Tensors& inputs) const {
  for (const auto& [output, input] : carried_) {
    const Tensor& value = outputs[output];
    const SourceTensor& target = model.tensors[model.inputs[input]];
    require(value && may_equal(Type::of(value), target.declared),
            "--carry: \"{}\" is {}, but the input \"{}\" takes {}",
            model.tensors[model.outputs[output]].name, value, target.name, target.declared);
    inputs[input] = value;
  }
}

NamedTensors Workload::named(const Tensors& inputs) const {
  NamedTensors result;
  for (size_t i = 0; i < inputs.size(); ++i) {
    result.push_back({model.tensors[model.inputs[i]].name, inputs[i]});
  }
  return result;
}

std::vector<bool> needed_nodes(const Model& model) {
  std::vector<bool> needed(model.nodes.size());
  const auto need = [&](int tensor) {
    if (model.tensors[tensor].producer != kNone) needed[model.tensors[tensor].producer] = true;
  };
  std::for_each(model.outputs.begin(), model.outputs.end(), need);
  for (size_t node = needed.size(); node-- > 0;) {
    if (model.nodes[node].uses_state) needed[node] = true;
    if (!needed[node]) continue;
    std::for_each(model.nodes[node].inputs.begin(), model.nodes[node].inputs.end(), need);
  }
  return needed;
}

void require_supported(const Model& model) {
  constexpr int kMostListed = 10;
  const std::vector<bool> needed = needed_nodes(model);
  std::string list;
  int count = 0;
  for (size_t i = 0; i < model.nodes.size(); ++i) {
    const SourceNode& node = model.nodes[i];
    if (!needed[i] || node.unsupported.empty() || ++count > kMostListed) continue;
    list += fmt::format("\n  node {}: {}", to_string(node), node.unsupported);
  }
  if (count > kMostListed) list += fmt::format("\n  and {} more", count - kMostListed);
  if (count > 0) unsupported("{}: unsupported model:{}", model.path, list);
}

}  // namespace assay
