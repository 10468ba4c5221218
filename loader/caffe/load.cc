#include "loader/caffe/load.h"

#include <algorithm>
#include <deque>

#include "loader/blobs/lower.h"
#include "loader/caffe/layer.h"
#include "loader/caffe/rules.h"
#include "loader/caffe/schema.h"
#include "loader/text_proto/reader.h"
#include "loader/text_proto/writer.h"
#include "loader/wire.h"

namespace assay::caffe {
namespace {

enum NetField : uint8_t {
  kOldLayer = 2,
  kInput = 3,
  kInputDim = 4,
  kState = 6,
  kInputShape = 8,
  kLayer = 100
};

struct NetFile {
  explicit NetFile(const Bytes& file) : encoded(text_proto::as_wire(file, schema()["Net"])) {
    Dims sizes;
    wire::for_each_field(encoded.view, "the net", [&](const wire::Field& field) {
      if (field.number == kInput) inputs.push_back(field.text());
      if (field.number == kInputDim) field.append_integers(sizes);
      if (field.number == kInputShape) input_shapes.push_back(read_shape(field.bytes()));
      if (field.number == kState) read_state(field.bytes());
      if (field.number != kOldLayer && field.number != kLayer) return;
      require(layers.empty() || is_old == (field.number == kOldLayer),
              "the net has both `layer` and the older `layers`");
      is_old = field.number == kOldLayer;
      layers.emplace_back(encoded.part(field.bytes()), is_old);
    });
    require(sizes.size() % 4 == 0, "each input needs 4 of input_dim, but there are {}",
            sizes.size());
    for (auto size = sizes.begin(); size != sizes.end(); size += 4) {
      input_shapes.emplace_back(size, size + 4);
    }
  }

  void read_state(std::string_view bytes) {
    wire::for_each_field(bytes, "the net's state", [&](const wire::Field& field) {
      if (field.number == 2) state.level = field.integer();
      if (field.number == 3) state.stages.push_back(field.text());
    });
  }

  Bytes encoded;
  std::vector<std::string> inputs;
  std::vector<Dims> input_shapes;
  State state;
  std::vector<Layer> layers;
  bool is_old = false;
};

/// There may be a shape for each name, one for all, or none.
void add_inputs(blobs::Net& net, const std::vector<std::string>& names,
                const std::vector<Dims>& shapes) {
  require(shapes.size() <= 1 || shapes.size() == names.size(), "{} inputs have {} shapes",
          names.size(), shapes.size());
  for (size_t i = 0; i < names.size(); ++i) {
    net.inputs.push_back({names[i], {DType::f32}});
    if (shapes.empty()) continue;
    Dims dims = shapes[std::min(i, shapes.size() - 1)];
    for (Dim& size : dims) size = size > 0 ? size : kUnknown;
    net.inputs.back().type.shape = dims;
  }
}

blobs::Net net_of(const NetFile& file, const NetFile& trained) {
  // Layers that share a name take its weights in turn.
  std::unordered_map<std::string, std::deque<const Layer*>> saved;
  for (const Layer& layer : trained.layers) {
    if (layer.has_weights()) saved[layer.name()].push_back(&layer);
  }
  blobs::Net net;
  add_inputs(net, file.inputs, file.input_shapes);
  blobs::Names taken;
  for (int index = 0; index < std::ssize(file.layers); ++index) {
    const Layer& layer = file.layers[index];
    if (!layer.belongs_to(file.state)) {
      net.is_edited = true;
      continue;
    }
    blobs::Step step = layer.step(index);
    if (step.op == "Input" || (step.op.ends_with("Data") && step.inputs.empty())) {
      add_inputs(net, step.outputs, layer.input_shapes());
      net.is_edited = net.is_edited || step.op != "Input";
      continue;
    }
    std::deque<const Layer*>& candidates = saved[step.name];
    const Tensors weights = (candidates.empty() ? layer : *candidates.front()).weights();
    if (candidates.size() > 1) candidates.pop_front();
    const std::string owner =
        taken.insert(step.name).second ? step.name : fmt::format("{}@{}", step.name, index);
    for (const Tensor& blob : weights) {
      step.inputs.push_back(fmt::format("{}.blobs[{}]", owner, step.weight_count++));
      net.constants.push_back({step.inputs.back(), blob});
    }
    net.steps.push_back(std::move(step));
  }
  blobs::name_values(net, false);
  std::erase_if(net.steps, [](const blobs::Step& step) { return step.outputs.empty(); });
  return net;
}

/// No layer of it works in place, so every value is left in a blob of its own.
std::string prototxt_of(const blobs::Net& net, bool is_old) {
  std::string encoded;
  const bool are_shaped = std::ranges::all_of(
      net.inputs, [](const blobs::Input& input) { return input.type.shape.has_rank(); });
  for (const auto& [name, type] : net.inputs) {
    encoded += wire::field(kInput, name);
    if (!are_shaped) continue;
    std::string shape;
    for (const Dim size : type.dims()) shape += wire::field(1, size == kUnknown ? 1 : size);
    encoded += wire::field(kInputShape, shape);
  }
  for (const blobs::Step& step : net.steps) encoded += encode_layer(step, is_old);
  return text_proto::to_text(encoded, schema()["Net"]);
}

}  // namespace

LoadedModel load(const Bytes& file, const std::string& path, const LoadOptions& options) {
  const NetFile own(file);
  std::optional<NetFile> second;
  if (!options.weights.empty()) {
    at_place(options.weights, [&] { second.emplace(blobs::open_weights(options, Format::caffe)); });
  }
  const NetFile& trained = second ? *second : own;
  blobs::Net net = net_of(own, trained);
  // Runtimes take the net as text, and without a byte-order mark.
  net.is_edited = net.is_edited || !text_proto::is_text(file.view) || file.view.starts_with('\xef');
  const auto write = [file, weights = trained.encoded, is_old = own.is_old](
                         const blobs::Net& cut, const std::vector<std::string>& taps) {
    for (const blobs::Step& step : cut.steps) {
      for (const std::string& name : std::span(step.inputs).last(step.weight_count)) {
        if (std::ranges::count(cut.inputs, name, &blobs::Input::name) == 0) continue;
        unsupported("a backend cannot take the weights \"{}\" as an input", name);
      }
    }
    const Bytes text = cut.file_serves(taps) ? file : Bytes::of(prototxt_of(cut, is_old));
    return Program{"caffe", {{"model.prototxt", {text}}, {"model.caffemodel", {weights}}}};
  };
  LoadedModel model = blobs::lower(std::move(net), rules(), options, write);
  model.path = path;
  model.format = "caffe";
  return model;
}

}  // namespace assay::caffe
