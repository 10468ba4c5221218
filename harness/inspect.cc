#include "harness/inspect.h"

#include <algorithm>
#include <map>

#include "harness/declared.h"
#include "harness/graph_text.h"
#include "harness/inputs/given_shapes.h"
#include "harness/json.h"
#include "loader/load.h"
#include "store/atomic_file.h"

namespace assay {
namespace {

struct Gap {
  std::string op;
  std::string why;
  std::vector<int> nodes;  // their positions in the file
};

struct Inventory {
  std::vector<std::pair<std::string, int>> operators;  // the commonest first
  std::vector<Gap> unsupported;
  std::vector<int> tensors;
  int64_t constant_bytes = 0;
};

Inventory take_inventory(const Model& model) {
  Inventory inventory;
  std::map<std::string, int> counts;
  std::map<std::pair<std::string, std::string>, std::vector<int>> gaps;
  for (const SourceNode& node : model.nodes) {
    ++counts[node.op];
    if (!node.unsupported.empty()) gaps[{node.op, node.unsupported}].push_back(node.index);
  }
  inventory.operators.assign(counts.begin(), counts.end());
  std::ranges::stable_sort(inventory.operators, std::greater(),
                           &std::pair<std::string, int>::second);
  for (const auto& [kind, nodes] : gaps)
    inventory.unsupported.push_back({kind.first, kind.second, nodes});
  for (int tensor = 0; tensor < std::ssize(model.tensors); ++tensor) {
    inventory.tensors.push_back(tensor);
    const Value& value = model.graph.values[model.tensors[tensor].value];
    if (value.producer == kNone)
      inventory.constant_bytes += std::ssize(value.type.value.bytes().view);
  }
  return inventory;
}

/// With the file's names for open axes: "f32[batch,3,32,32]".
std::string type_text(const Model& model, int tensor) {
  const Type& type = model.type_of(tensor);
  const std::vector<std::string>& names = model.tensors[tensor].axis_names;
  if (type.is_list() || !type.shape.has_rank() || std::ssize(names) != type.rank())
    return to_string(type);
  std::string sizes;
  for (int axis = 0; axis < type.rank(); ++axis) {
    const std::string open = names[axis].empty() ? "?" : printable(names[axis]);
    sizes += (axis > 0 ? "," : "") +
             (type.dim(axis) == kUnknown ? open : std::to_string(type.dim(axis)));
  }
  return fmt::format("{}[{}]", type.dtype, sizes);
}

std::string tensor_table(const Model& model, std::string_view heading,
                         const std::vector<int>& tensors) {
  size_t width = 0;
  for (const int tensor : tensors) width = std::max(width, model.tensors[tensor].name.size());
  std::string text = fmt::format("\n{}\n", bold(heading));
  for (const int tensor : tensors) {
    text += fmt::format("  {:<{}}  {}\n", printable(model.tensors[tensor].name),
                        std::min<size_t>(width, 60), type_text(model, tensor));
  }
  return text;
}

std::string overview_text(const Model& model, const Inventory& inventory,
                          const Contradictions& contradictions) {
  std::string text = fmt::format("{}  {}, {}, {} kB of constants\n", bold(printable(model.path)),
                                 model.format, count_of(std::ssize(model.nodes), "node"),
                                 with_commas((inventory.constant_bytes + 999) / 1000));
  text +=
      tensor_table(model, "inputs", model.inputs) + tensor_table(model, "outputs", model.outputs);
  text += "\n" + bold("operators") + "\n";
  for (const auto& [op, count] : inventory.operators) {
    text += fmt::format("  {:>5}  {}\n", count, printable(op));
  }
  if (!inventory.unsupported.empty()) text += "\n" + bold("unsupported") + "\n";
  for (const Gap& gap : inventory.unsupported) {
    const std::string more =
        gap.nodes.size() > 1 ? fmt::format(" and {} more", gap.nodes.size() - 1) : "";
    text += fmt::format("  {} (#{}{}): {}\n", printable(gap.op), gap.nodes[0], more,
                        printable(gap.why));
  }
  if (!contradictions.all().empty()) text += "\n" + bold("wrong declarations") + "\n";
  for (const std::string& sentence : contradictions.all())
    text += "  " + printable(sentence) + "\n";
  return text;
}

std::string inventory_json(const Model& model, const Inventory& inventory,
                           const Contradictions& contradictions) {
  const auto listed = [&](const std::vector<int>& tensors) {
    Json list = Json::array();
    for (const int id : tensors)
      list.push_back(tensor_json(model.tensors[id].name, model.type_of(id)));
    return list;
  };
  Json operators = Json::object();
  for (const auto& [op, count] : inventory.operators) operators[op] = count;
  Json unsupported = Json::array();
  for (const Gap& gap : inventory.unsupported) {
    unsupported.push_back({{"op", gap.op}, {"reason", gap.why}, {"nodes", gap.nodes}});
  }
  return dump({{"model", model.path},
               {"format", model.format},
               {"inputs", listed(model.inputs)},
               {"outputs", listed(model.outputs)},
               {"operators", operators},
               {"unsupported", unsupported},
               {"contradictions", contradictions.all()},
               {"tensors", listed(inventory.tensors)}});
}

LoadedModel load_with_shapes(const InspectOptions& options) {
  LoadOptions load{
      .outputs = options.outputs, .signature = options.signature, .weights = options.weights};
  LoadedModel model = load_model(options.model, load);
  if (options.shapes.empty()) return model;
  load.input_shapes = input_shapes(model, options.shapes);
  return load_model(options.model, load);
}

}  // namespace

Report inspect(const InspectOptions& options) {
  const LoadedModel model = load_with_shapes(options);
  const Inventory inventory = take_inventory(model);
  const Contradictions contradictions(model);
  Report report{0, overview_text(model, inventory, contradictions),
                inventory_json(model, inventory, contradictions)};
  if (options.tensors) report.text += tensor_table(model, "tensors", inventory.tensors);
  if (options.source) report.text += "\n" + source_text(model);
  if (options.canonical) report.text += "\n" + canonical_text(model);
  if (options.dot == "-") {
    report.text = graphviz_text(model);
  } else if (!options.dot.empty()) {
    write_file(options.dot, graphviz_text(model));
  }
  return report;
}

}  // namespace assay
