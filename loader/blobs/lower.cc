#include "loader/blobs/lower.h"

#include <algorithm>

#include "loader/custom/definitions.h"
#include "loader/model_builder.h"
#include "lower/driver.h"

namespace assay::blobs {
namespace {

custom::Attributes custom_attributes(const Step& step) {
  custom::Attributes all;
  for (const Attribute& given : step.attributes) {
    custom::Attribute attribute{
        given.name, {given.integers.begin(), given.integers.end()}, given.texts};
    if (given.reals) attribute.numbers = given.reals.doubles();
    attribute.is_unreadable = attribute.numbers.empty() && attribute.texts.empty();
    all.push_back(std::move(attribute));
  }
  return all;
}

Rule rule_of_step(std::shared_ptr<const Step> step, const Rules& rules) {
  if (const custom::Definition* definition = custom::find_definition(step->op)) {
    return (*definition)(custom_attributes(*step));
  }
  return [step = std::move(step), &rules](Builder& builder, const Exprs& operands,
                                          Promises& promises) {
    std::ranges::fill(promises, Type{rules.only_type});
    BlobNode node(*step, builder, operands);
    node.ignore(rules.harmless);
    Exprs results = rules.all().at(step->op)(node);
    node.require_all_read();
    if (results.size() < promises.size()) unsupported("output {} is not supported", results.size());
    return results;
  };
}

void lower_net(const std::shared_ptr<const Net>& net, const Rules& rules, bool structure_only,
               Model& model) {
  ModelBuilder built(model, structure_only);
  Builder& builder = built.builder();
  const auto tensor = [&](const std::string& name, Expr value, Type declared = {}) {
    SourceTensor result{.name = name, .value = value.id(), .declared = std::move(declared)};
    if (net->quantization.contains(name)) result.quantization = net->quantization.at(name);
    return result;
  };
  for (const auto& [name, value] : net->constants) {
    built.add_constant(tensor(name, builder.constant(value)));
  }
  for (const auto& [name, type] : net->inputs) {
    built.add_input(tensor(name, builder.input(type), type));
  }
  for (const Step& step : net->steps) {
    builder.enter(place_of(step));
    at_place(place_of(step), [&] {
      SourceNode node{step.index, step.name, step.op};
      Exprs operands;
      for (const std::string& name : step.inputs) {
        node.inputs.push_back(model.find_tensor(name));
        operands.emplace_back(builder, model.tensors.at(node.inputs.back()).value);
      }
      const Types declared(step.outputs.size(), {rules.only_type});
      const bool is_known =
          rules.all().contains(step.op) || custom::find_definition(step.op) != nullptr;
      const Lowered lowered =
          !structure_only && is_known
              ? apply_rule(builder, rule_of_step({net, &step}, rules), operands, declared)
              : make_opaque(builder, "unknown operator", operands, declared);
      node.unsupported = lowered.unsupported;
      std::vector<SourceTensor> results;
      for (size_t i = 0; i < step.outputs.size(); ++i) {
        results.push_back(tensor(step.outputs[i], lowered.results[i]));
      }
      built.add_node(std::move(node), std::move(results));
    });
  }
  std::vector<int> outputs;
  for (const std::string& name : net->outputs) outputs.push_back(model.find_tensor(name));
  built.finish(outputs);
}

}  // namespace

Bytes open_weights(const LoadOptions& options, Format format) {
  Bytes file = Bytes::map_file(options.weights);
  // An init net without weights has no field at all.
  if (file.size() == 0 && format == Format::caffe2) return file;
  refuse_other_files(file.view);
  // Nor has it a field that tells the two frameworks apart, if it only has a name.
  const Format found = format_of_content(file.view);
  const bool may_be_bare = format == Format::caffe2 && file.size() < 256;
  require(found == format || may_be_bare, "this is not {}",
          format == Format::caffe ? "a caffemodel" : "a Caffe2 init net");
  return file;
}

LoadedModel lower(Net net, const Rules& rules, const LoadOptions& options, Writer write) {
  LoadedModel model;
  model.cut_away = cut(net, options);
  const auto shared = std::make_shared<const Net>(std::move(net));
  lower_net(shared, rules, options.structure_only, model);
  std::vector<std::string> names;
  for (const SourceTensor& tensor : model.tensors) names.push_back(tensor.name);
  model.program = [shared, names = std::move(names),
                   write = std::move(write)](const std::vector<int>& taps) {
    std::vector<std::string> tapped;
    for (const int tensor : taps) tapped.push_back(names[tensor]);
    return write(*shared, tapped);
  };
  return model;
}

}  // namespace assay::blobs
