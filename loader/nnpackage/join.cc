#include "loader/nnpackage/join.h"

#include <algorithm>
#include <map>

namespace assay::nnpackage {
namespace {

int tensor_at(const std::vector<int>& listed, const Port& port, std::string_view side) {
  require(port.position < std::ssize(listed), "{}: there is no {} {}; model {} has {}",
          kManifestName, side, to_string(port), port.model, listed.size());
  return listed[port.position];
}

std::vector<int> mapped(std::vector<int> ids, const std::vector<int>& map) {
  for (int& id : ids) id = map[id];
  return ids;
}

void require_connectable(const SourceTensor& from, const SourceTensor& to, const Connection& edge) {
  const std::string place = fmt::format("{} ({}) feeds {} ({})", to_string(edge.from),
                                        from.declared, to_string(edge.to), to.declared);
  if (from.declared.dtype != to.declared.dtype) {
    unsupported("{}, and assay does not convert between models", place);
  }
  require(may_equal(from.declared.shape, to.declared.shape), "{}, which has another shape", place);
}

class Joiner {
 public:
  Joiner(const Manifest& manifest, const std::vector<Part>& parts, Joined& joined)
      : manifest_(manifest), parts_(parts), model_(joined.model), tensor_of_(joined.tensor_of) {
    for (int number = 0; number < std::ssize(parts); ++number) append(number);
    for (const Port& port : manifest.inputs) {
      model_.inputs.push_back(tensor_of_[port.model][input_at(port)]);
    }
    for (const Port& port : manifest.outputs) add_output(tensor_of_[port.model][output_at(port)]);
    name_tensors();
  }

  void finish(const std::vector<std::string>& outputs) {
    if (!outputs.empty()) model_.outputs.clear();
    for (const std::string& name : outputs) {
      require(model_.find_tensor(name) != kNone, "--output: the model has no tensor named \"{}\"",
              name);
      add_output(model_.find_tensor(name));
    }
    Graph& graph = model_.graph;
    for (const int input : model_.inputs) graph.inputs.push_back(model_.tensors[input].value);
    for (const int output : model_.outputs) graph.outputs.push_back(model_.tensors[output].value);
    for (const StateSlot& slot : model_.state) {
      graph.inputs.push_back(slot.before);
      graph.outputs.push_back(slot.after);
    }
    graph.whole = slice(graph, graph.outputs, graph.inputs);
  }

 private:
  int input_at(const Port& port) const {
    return tensor_at(parts_[port.model].inputs, port, "input");
  }
  int output_at(const Port& port) const {
    return tensor_at(parts_[port.model].outputs, port, "output");
  }

  void add_output(int tensor) {
    if (std::ranges::count(model_.outputs, tensor) == 0) model_.outputs.push_back(tensor);
  }

  /// From each connected input of a part to the joined tensor that feeds it.
  std::map<int, int> feeds_of(int number) const {
    const Part& part = parts_[number];
    std::map<int, int> feeds;
    std::vector<int> sources(part.model.tensors.size());
    for (const Connection& edge : manifest_.connections) {
      if (edge.to.model != number) continue;
      const int from = tensor_of_[edge.from.model][output_at(edge.from)];
      require_connectable(model_.tensors[from], part.model.tensors[input_at(edge.to)], edge);
      feeds[input_at(edge.to)] = from;
      ++sources[input_at(edge.to)];
    }
    for (const Port& port : manifest_.inputs) {
      if (port.model == number) ++sources[input_at(port)];
    }
    for (int position = 0; position < std::ssize(part.inputs); ++position) {
      const int count = sources[part.inputs[position]];
      require(
          count == 1,
          "{}: the input {} needs one source in \"pkg-inputs\" or \"model-connect\", but has {}",
          kManifestName, to_string(Port{number, position}), count);
    }
    return feeds;
  }

  /// `value_of` has the values that are connected, and gets all the others.
  void append_graph(const Graph& part, const std::string& file, ValueIds& value_of) {
    Graph& graph = model_.graph;
    const auto first_node = static_cast<int>(graph.nodes.size());
    const auto first_place = static_cast<int>(graph.places.size());
    for (size_t id = 0; id < part.values.size(); ++id) {
      if (value_of[id] != kNone) continue;
      value_of[id] = static_cast<ValueId>(graph.values.size());
      Value& value = graph.values.emplace_back(part.values[id]);
      if (value.producer != kNone) value.producer += first_node;
    }
    for (const std::string& place : part.places)
      graph.places.push_back(fmt::format("{}: {}", file, place));
    for (Node node : part.nodes) {
      node.inputs = mapped(node.inputs, value_of);
      node.outputs = mapped(node.outputs, value_of);
      if (node.place != kNone) node.place += first_place;
      graph.nodes.push_back(std::move(node));
    }
  }

  void append(int number) {
    const Model& part = parts_[number].model;
    std::vector<int> tensor_of(part.tensors.size(), kNone);
    ValueIds value_of(part.graph.values.size(), kNone);
    for (const auto& [input, feed] : feeds_of(number)) {
      tensor_of[input] = feed;
      value_of[part.tensors[input].value] = model_.tensors[feed].value;
    }
    append_graph(part.graph, manifest_.models[number], value_of);
    for (const StateSlot& slot : part.state) {
      model_.state.push_back({fmt::format("{}:{}", number, slot.name), slot.initial,
                              value_of[slot.before], value_of[slot.after]});
    }

    const auto first_node = static_cast<int>(model_.nodes.size());
    for (size_t id = 0; id < part.tensors.size(); ++id) {
      if (tensor_of[id] != kNone) continue;
      tensor_of[id] = static_cast<int>(model_.tensors.size());
      SourceTensor& tensor = model_.tensors.emplace_back(part.tensors[id]);
      tensor.value = value_of[tensor.value];
      if (tensor.producer != kNone) tensor.producer += first_node;
      part_of_.push_back(number);
    }
    for (SourceNode node : part.nodes) {
      node.index += first_node;
      node.inputs = mapped(node.inputs, tensor_of);
      node.outputs = mapped(node.outputs, tensor_of);
      model_.nodes.push_back(std::move(node));
    }
    tensor_of_.push_back(std::move(tensor_of));
  }

  void name_tensors() {
    std::vector<int> order = model_.inputs;
    order.insert(order.end(), model_.outputs.begin(), model_.outputs.end());
    for (int id = 0; id < std::ssize(model_.tensors); ++id) order.push_back(id);
    for (const int id : order) model_.tensor_named.emplace(model_.tensors[id].name, id);
    for (const int id : order) {
      std::string& name = model_.tensors[id].name;
      while (model_.tensor_named.emplace(name, id).first->second != id) {
        name = fmt::format("{}:{}", part_of_[id], name);
      }
    }
    for (SourceNode& node : model_.nodes) {
      if (!node.outputs.empty()) node.name = model_.tensors[node.outputs[0]].name;
    }
  }

  const Manifest& manifest_;
  const std::vector<Part>& parts_;
  Model& model_;
  std::vector<std::vector<int>>& tensor_of_;
  std::vector<int> part_of_;  // of each joined tensor
};

}  // namespace

Joined join(const Manifest& manifest, const std::vector<Part>& parts,
            const std::vector<std::string>& outputs) {
  Joined joined;
  Joiner(manifest, parts, joined).finish(outputs);
  return joined;
}

}  // namespace assay::nnpackage
