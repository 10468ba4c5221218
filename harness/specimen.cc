#include "harness/specimen.h"

#include "interpreter/interpreter.h"
#include "store/atomic_file.h"

namespace assay {
namespace {

Tensors inputs_in_order(const Specimen& specimen, const Model& model) {
  Tensors inputs;
  for (const int input : model.inputs)
    inputs.push_back(specimen.inputs.at(model.tensors[input].name));
  return inputs;
}

}  // namespace

void Specimen::set_input(const std::string& name, const Tensor& value) {
  draft.set_input(name, Type::of(value));
  inputs[name] = value;
}

NamedTensors Specimen::named_inputs() const {
  NamedTensors named;
  for (const std::string& name : draft.inputs) named.push_back({name, inputs.at(name)});
  return named;
}

Specimen specimen_of(const Workload& workload, const Tensors& inputs) {
  Specimen specimen{.draft = draft_of(workload.model), .rounding = workload.cuts.rounding};
  for (const auto& [name, value] : workload.named(inputs)) specimen.inputs[name] = value;
  return specimen;
}

Workload workload_of(const Specimen& specimen, const std::string& name) {
  LoadedModel model = load_draft(specimen.draft, name, {.rounding = specimen.rounding});
  const Case only{"its inputs", {inputs_in_order(specimen, model)}};
  Workload workload(std::move(model), only);
  workload.cuts.rounding = specimen.rounding;
  return workload;
}

void save_specimen(const Specimen& specimen, const std::string& model_path,
                   const std::string& inputs_path) {
  const Bytes model = write_draft(specimen.draft);
  const auto inputs = inputs_path.empty() ? nullptr : TensorWriter::create(inputs_path);
  for (const auto& [name, value] : specimen.named_inputs()) {
    if (inputs) inputs->add({}, name, value);
  }
  write_file(model_path, model.view);
  if (inputs) inputs->commit();
}

Tensors true_values(const Model& model, const Tensors& inputs, const std::vector<int>& tensors) {
  ValueIds wanted;
  for (const int tensor : tensors) wanted.push_back(model.tensors[tensor].value);
  Tensors given = inputs;
  for (const StateSlot& slot : model.state) given.push_back(slot.initial);
  return Interpreter().run(model.graph, slice(model.graph, wanted, model.graph.inputs), given);
}

Specimen part_of(const Specimen& whole, const Model& model, const std::vector<bool>& kept,
                 const OtherSource& otherwise) {
  Specimen part = whole;
  std::vector<int> open;
  for (const std::string& name : keep_nodes(part.draft, kept)) {
    open.push_back(model.find_tensor(name));
  }
  Tensors values;
  try {
    values = true_values(model, inputs_in_order(whole, model), open);
  } catch (const Unsupported&) {
    if (!otherwise) throw;
    values = otherwise(open);
  }
  for (size_t i = 0; i < open.size(); ++i) {
    const SourceTensor& tensor = model.tensors[open[i]];
    if (tensor.is_private) unsupported("the model cannot be cut at \"{}\"", tensor.name);
    const std::string name = part.draft.detach(tensor.name);
    if (tensor.is_constant && !values[i].is_list()) {
      part.draft.set_constant(name, values[i]);
    } else {
      part.set_input(name, values[i]);
    }
  }
  std::erase_if(part.inputs,
                [&](const auto& one) { return !part.draft.tensors.contains(one.first); });
  return part;
}

}  // namespace assay
