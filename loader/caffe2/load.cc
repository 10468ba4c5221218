#include "loader/caffe2/load.h"

#include <algorithm>

#include "kernels/movement/strided_copy.h"
#include "loader/blobs/lower.h"
#include "loader/caffe2/fills.h"
#include "loader/caffe2/net_file.h"
#include "loader/caffe2/rules.h"
#include "loader/wire.h"

namespace assay::caffe2 {
namespace {

/// Absent unless the step only fills a tensor from its arguments.
Tensor filled_by(const Step& step) {
  if (!step.inputs.empty() || step.outputs.size() != 1) return {};
  Builder unused;
  const Exprs none;
  BlobNode node(step, unused, none);
  if (given_fills().contains(step.op)) return given_tensor(node);
  if (step.op != "ConstantFill") return {};
  const Dims dims = node.integers("shape");
  require(std::ranges::all_of(dims, [](Dim size) { return size >= 0; }), "it has the shape {}",
          list_text(dims));
  return broadcast_to(fill_value(node), dims);
}

/// Every blob had to exist before the net could be made, so exporters fill its data with a dummy.
bool is_dummy_input(const Step& fill, const Tensor& value, const NetFile& predict) {
  if (fill.outputs.size() != 1 || predict.steps.empty()) return false;
  const std::vector<std::string>& first = predict.steps[0].inputs;
  if (first.empty() || first[0] != fill.outputs[0]) return false;
  return given_fills().contains(fill.op) ? value.size() == 1 : fill.op.ends_with("Fill");
}

QuantizationParameters declared_steps(const Step& step) {
  const Attribute* scale = step.find("Y_scale");
  const Attribute* zero = step.find("Y_zero_point");
  return {{scale != nullptr && scale->reals ? scale->reals.at(0) : 1},
          {zero != nullptr && !zero->integers.empty() ? zero->integers[0] : 0}};
}

/// The Int8 operators keep a scale and a zero point with each blob.
void follow_quantization(Net& net) {
  for (Step& step : net.steps) {
    if (!step.op.starts_with("Int8")) continue;
    for (const std::string& name : step.inputs) {
      const auto found = net.quantization.find(name);
      step.input_steps.push_back(found == net.quantization.end() ? QuantizationParameters()
                                                                 : found->second);
    }
    if (step.op == "Int8Dequantize" || step.outputs.empty()) continue;
    net.quantization[step.outputs[0]] = step.output_steps = declared_steps(step);
  }
}

/// The encoded step that gives each constant.
using Fills = std::unordered_map<std::string, Bytes>;

/// Fills become constants. Any other step of the init net runs first, numbered after the last.
Fills add_init_net(Net& net, const NetFile& init, const NetFile& predict) {
  Fills fills;
  std::unordered_map<std::string, size_t> position;
  for (const Step& step : init.steps) {
    const Tensor value = at_place(place_of(step), [&] { return filled_by(step); });
    if (is_dummy_input(step, value, predict)) continue;
    if (!value) {
      net.steps.push_back(step);
      net.steps.back().index += static_cast<int>(predict.steps.size());
      continue;
    }
    const std::string& name = step.outputs[0];
    if (position.emplace(name, net.constants.size()).second) net.constants.push_back({name});
    net.constants[position[name]].tensor = value;
    if (step.op.starts_with("Int8")) net.quantization[name] = declared_steps(step);
    fills[name] = step.encoded;
  }
  return fills;
}

/// The blobs that are read before anything writes them, in the order in which the net lists them.
/// The file gives neither their types nor their shapes.
void add_unwritten_as_inputs(Net& net, const std::vector<std::string>& listed) {
  Names known;
  for (const NamedTensor& constant : net.constants) known.insert(constant.name);
  for (const Step& step : net.steps) {
    for (const std::string& name : step.inputs) {
      if (!known.insert(name).second) continue;
      const bool holds_pixels = step.op.starts_with("PackedInt8") && name == step.inputs[0];
      net.inputs.push_back({name, {holds_pixels ? DType::u8 : DType::unknown}});
    }
    known.insert(step.outputs.begin(), step.outputs.end());
  }
  std::unordered_map<std::string_view, size_t> rank;
  for (const std::string& name : listed) rank.emplace(name, rank.size());
  std::ranges::stable_sort(net.inputs, {}, [&](const Input& input) {
    return rank.contains(input.name) ? rank.at(input.name) : rank.size();
  });
}

/// A constant that is fed has become an input, and so has no fill.
std::vector<Bytes> encode_fills(const Net& net, const Fills& fills) {
  std::vector<Bytes> pieces;
  for (const NamedTensor& constant : net.constants) {
    const Bytes& step = fills.at(constant.name);
    pieces.insert(pieces.end(), {Bytes::of(wire::header(kOperator, step.size())), step});
  }
  return pieces;
}

std::string encode_net(const Net& net, const std::vector<std::string>& taps) {
  std::string encoded;
  for (const Step& step : net.steps) encoded += encode_operator(step);
  for (const Input& input : net.inputs) encoded += wire::field(kExternalInput, input.name);
  for (const NamedTensor& one : net.constants) encoded += wire::field(kExternalInput, one.name);
  Names listed;
  for (const auto* names : {&net.outputs, &taps}) {
    for (const std::string& name : *names) {
      if (listed.insert(name).second) encoded += wire::field(kExternalOutput, name);
    }
  }
  return encoded;
}

}  // namespace

LoadedModel load(const Bytes& file, const std::string& path, const LoadOptions& options) {
  NetFile predict(file);
  Net net;
  Bytes init_net;
  Fills fills;
  if (!options.weights.empty()) {
    at_place(options.weights, [&] {
      const NetFile init(open_weights(options, Format::caffe2));
      init_net = init.encoded;
      fills = add_init_net(net, init, predict);
    });
  }
  std::ranges::move(predict.steps, std::back_inserter(net.steps));
  add_unwritten_as_inputs(net, predict.inputs);
  net.outputs = predict.outputs;
  name_values(net, true);
  follow_quantization(net);

  const auto write = [own = predict.encoded, init_net, fills](
                         const Net& cut, const std::vector<std::string>& taps) {
    const auto is_output = [&](const auto& name) {
      return std::ranges::count(cut.outputs, name) > 0;
    };
    if (cut.file_serves(taps) && std::ranges::all_of(taps, is_output)) {
      return Program{"caffe2", {{"predict_net.pb", {own}}, {"init_net.pb", {init_net}}}};
    }
    return Program{"caffe2",
                   {{"predict_net.pb", {Bytes::of(encode_net(cut, taps))}},
                    {"init_net.pb", encode_fills(cut, fills)}}};
  };
  LoadedModel model = lower(std::move(net), rules(), options, write);
  model.path = path;
  model.format = "caffe2";
  // A net may list an input that it never reads.
  for (const std::string& name : predict.inputs) {
    if (model.find_tensor(name) == kNone) model.cut_away.insert(name);
  }
  return model;
}

}  // namespace assay::caffe2
