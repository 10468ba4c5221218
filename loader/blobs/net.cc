#include "loader/blobs/net.h"

#include <algorithm>

#include "loader/wire.h"

namespace assay::blobs {
namespace {

/// Where the values of one blob are written or read.
struct Value {
  int writer = kNone;  // none for an input or a constant
  bool is_in_place = false;
  bool is_read = false;
  std::vector<std::string*> mentions;
};
using History = std::vector<Value>;

std::unordered_map<std::string, History> histories_of(Net& net) {
  std::unordered_map<std::string, History> histories;
  for (const Input& input : net.inputs) histories[input.name].resize(1);
  for (const NamedTensor& constant : net.constants) histories[constant.name].resize(1);
  for (Step& step : net.steps) {
    for (std::string& name : step.inputs) {
      if (!histories.contains(name)) invalid("{}: nothing writes \"{}\"", place_of(step), name);
      histories[name].back().is_read = true;
      histories[name].back().mentions.push_back(&name);
    }
    for (std::string& name : step.outputs) {
      const bool is_in_place = std::ranges::count(step.inputs, name) > 0;
      histories[name].push_back({step.index, is_in_place, false, {&name}});
    }
  }
  return histories;
}

void drop_unneeded_steps(Net& net, const Names& fed, Names& needed) {
  std::vector<Step> kept;
  for (auto step = net.steps.rbegin(); step != net.steps.rend(); ++step) {
    for (std::string& name : step->outputs) {
      if (fed.contains(name)) name += " (before the cut)";
    }
    const auto is_needed = [&](const std::string& name) { return needed.contains(name); };
    if (std::ranges::none_of(step->outputs, is_needed)) continue;
    needed.insert(step->inputs.begin(), step->inputs.end());
    kept.push_back(std::move(*step));
  }
  std::ranges::reverse(kept);
  net.steps = std::move(kept);
}

/// Either framework sizes a net by what it is fed, so the file's sizes are only a default.
void size_input(Input& input, const LoadOptions& options) {
  const auto fed = std::ranges::find(options.fed, input.name, &std::pair<std::string, Type>::first);
  if (fed != options.fed.end()) {
    const Type& type = fed->second;
    if (input.type.dtype == DType::unknown) input.type.dtype = type.dtype;
    const Shape& own = input.type.shape;
    if (!own.has_rank() || (type.shape.has_rank() && type.rank() == own.rank())) {
      input.type.shape = type.shape;
    }
  }
  const auto given = options.input_shapes.find(input.name);
  if (given != options.input_shapes.end()) input.type.shape = given->second;
  if (input.type.dtype == DType::unknown) input.type.dtype = DType::f32;
}

}  // namespace

Tensor floats_from(std::string bytes) {
  if (bytes.empty()) return {};
  const Dims dims{std::ssize(bytes) / 4};
  return Tensor::over(DType::f32, dims, Bytes::of(std::move(bytes)));
}

const Attribute* Step::find(std::string_view attribute) const {
  const auto found = std::ranges::find(attributes, attribute, &Attribute::name);
  return found == attributes.end() ? nullptr : &*found;
}

std::string Step::encode(uint32_t input_field, uint32_t output_field, const Dims& left_out) const {
  std::string bytes;
  for (int i = 0; i < std::ssize(inputs) - weight_count; ++i) {
    bytes += wire::field(input_field, inputs[i]);
  }
  for (const std::string& output : outputs) bytes += wire::field(output_field, output);
  wire::for_each_field(encoded.view, "a node", [&](const wire::Field& field) {
    if (field.number == input_field || field.number == output_field) return;
    if (std::ranges::count(left_out, field.number) == 0) bytes += field.whole;
  });
  return bytes;
}

std::string place_of(const Step& step) {
  return fmt::format("node #{}{} ({})", step.index,
                     step.name.empty() ? "" : " \"" + step.name + "\"", step.op);
}

bool Net::file_serves(const std::vector<std::string>& taps) const {
  const auto is_final = [&](const std::string& name) { return final_names.contains(name); };
  return !is_edited && std::ranges::all_of(outputs, is_final) &&
         std::ranges::all_of(taps, is_final);
}

void name_values(Net& net, bool only_first) {
  std::unordered_map<std::string, History> histories = histories_of(net);
  if (net.outputs.empty()) {
    for (const Step& step : net.steps) {
      for (const std::string& name : step.outputs) {
        const Value& last = histories[name].back();
        if (last.writer == step.index && !last.is_read) net.outputs.push_back(name);
        if (only_first) break;
      }
    }
  }
  for (std::string& name : net.outputs) {
    require(histories.contains(name), "nothing writes the output \"{}\"", name);
    histories[name].back().mentions.push_back(&name);
  }
  const Names outputs(net.outputs.begin(), net.outputs.end());
  for (const auto& [blob, values] : histories) {
    size_t heir = 0;
    if (values[0].writer != kNone) {
      while (heir + 1 < values.size() && values[heir + 1].is_in_place) ++heir;
      if (outputs.contains(blob)) heir = values.size() - 1;
    }
    if (heir + 1 == values.size()) net.final_names.insert(blob);
    for (size_t i = 0; i < values.size(); ++i) {
      if (i == heir) continue;
      std::string name = fmt::format("{}@{}", blob, values[i].writer);
      while (histories.contains(name)) name += '\'';
      for (std::string* mention : values[i].mentions) *mention = name;
    }
  }
}

Names cut(Net& net, const LoadOptions& options) {
  Names inner;
  for (const NamedTensor& constant : net.constants) inner.insert(constant.name);
  for (const Step& step : net.steps) inner.insert(step.outputs.begin(), step.outputs.end());
  for (Input& input : net.inputs) size_input(input, options);
  for (const std::string& name : options.outputs) {
    require(inner.contains(name) || std::ranges::count(net.inputs, name, &Input::name) > 0,
            "--output: the model has no tensor named \"{}\"", name);
  }
  Names fed;
  for (const auto& [name, type] : options.fed) {
    if (inner.contains(name) && fed.insert(name).second) net.inputs.push_back({name, type});
  }
  if (fed.empty() && options.outputs.empty()) return {};

  if (!options.outputs.empty()) net.outputs = options.outputs;
  require(!std::ranges::all_of(net.outputs, [&](const auto& name) { return fed.contains(name); }),
          "every output is also given as an input, so there is nothing to compute");
  Names needed(net.outputs.begin(), net.outputs.end());
  drop_unneeded_steps(net, fed, needed);
  std::erase_if(net.constants, [&](const NamedTensor& constant) {
    return !needed.contains(constant.name) || fed.contains(constant.name);
  });
  Names dropped;
  std::erase_if(net.inputs, [&](const Input& input) {
    if (!needed.contains(input.name)) dropped.insert(input.name);
    return !needed.contains(input.name);
  });
  net.is_edited = true;
  return dropped;
}

}  // namespace assay::blobs
