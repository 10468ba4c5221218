#include "harness/pairing/report.h"

#include <algorithm>
#include <array>

#include "harness/json.h"
#include "harness/report.h"

namespace assay::pairing {
namespace {

constexpr size_t kMostEndsListed = 12;
constexpr size_t kLongestName = 60;

std::string_view word_for(Basis basis) {
  constexpr std::array kWords{"name", "position", "shape", "values", "--map"};
  return kWords[static_cast<size_t>(basis)];
}

/// TFLite's converter joins the names of all that it fuses.
std::string shortened(const std::string& name) {
  const size_t end = name.size() > kLongestName ? name.find(';') : std::string::npos;
  return printable(end == std::string::npos ? name : name.substr(0, end) + ";...");
}

std::vector<int> inner_pairs(const Model& model, const Pairing& pairing) {
  std::vector<int> tensors;
  for (int i = 0; i < std::ssize(model.tensors); ++i) {
    const SourceTensor& tensor = model.tensors[i];
    if (pairing.twins[i].tensor != kNone && tensor.producer != kNone && !tensor.is_constant &&
        std::ranges::count(model.outputs, i) == 0) {
      tensors.push_back(i);
    }
  }
  return tensors;
}

std::vector<std::string> extra_outputs(const Pairing& pairing) {
  std::vector<std::string> names;
  for (const int output : pairing.other.outputs) {
    if (std::ranges::count(pairing.twins, output, &Twin::tensor) > 0) continue;
    names.push_back(pairing.other.tensors[output].name);
  }
  return names;
}

std::string end_lines(const Model& model, const Pairing& pairing, std::string_view role,
                      const std::vector<int>& ends) {
  std::string text;
  for (size_t i = 0; i < std::min(ends.size(), kMostEndsListed); ++i) {
    const Twin& twin = pairing.twins[ends[i]];
    text += fmt::format("  {:<6} {}", role, shortened(model.tensors[ends[i]].name));
    if (twin.tensor == kNone) {
      text += " has no pair\n";
      continue;
    }
    text +=
        fmt::format(" = {}, by {}{}{}\n", shortened(pairing.other.tensors[twin.tensor].name),
                    word_for(twin.basis), twin.view.is_plain() ? "" : ", ", to_string(twin.view));
  }
  if (ends.size() > kMostEndsListed) {
    text += fmt::format("  and {} more\n", ends.size() - kMostEndsListed);
  }
  return text;
}

}  // namespace

bool is_remarkable(const Model& model, const Pairing& pairing) {
  const auto is_odd = [&](int tensor) {
    return pairing.twins[tensor].basis != Basis::name || !pairing.twins[tensor].view.is_plain();
  };
  return pairing.is_conversion || std::ranges::any_of(model.inputs, is_odd) ||
         std::ranges::any_of(model.outputs, is_odd) ||
         std::ranges::any_of(inner_pairs(model, pairing), is_odd);
}

std::string pairing_text(const Model& model, const Pairing& pairing) {
  std::string text = end_lines(model, pairing, "input", model.inputs) +
                     end_lines(model, pairing, "output", model.outputs);
  const std::vector<std::string> extra = extra_outputs(pairing);
  if (!extra.empty()) {
    text += fmt::format("  not compared: the other's output {}{}\n", shortened(extra[0]),
                        extra.size() > 1 ? fmt::format(" and {} more", extra.size() - 1) : "");
  }
  const std::vector<int> inner = inner_pairs(model, pairing);
  if (inner.empty()) return text;
  text += "  inner  " + count_of(std::ssize(inner), "pair");
  for (const Basis basis : {Basis::name, Basis::values, Basis::map}) {
    const auto count =
        std::ranges::count(inner, basis, [&](int x) { return pairing.twins[x].basis; });
    if (count > 0) text += fmt::format(", {} by {}", with_commas(count), word_for(basis));
  }
  return text + "\n";
}

std::string pairing_json(const Model& model, const Pairing& pairing) {
  const auto list = [&](const std::vector<int>& tensors) {
    Json entries = Json::array();
    for (const int tensor : tensors) {
      const Twin& twin = pairing.twins[tensor];
      Json entry{{"name", model.tensors[tensor].name}, {"other", nullptr}};
      if (twin.tensor != kNone) {
        entry["other"] = pairing.other.tensors[twin.tensor].name;
        entry["by"] = twin.basis == Basis::map ? "map" : word_for(twin.basis);
        entry["axes"] = twin.view.order.empty() ? Json() : Json(twin.view.order);
      }
      entries.push_back(entry);
    }
    return entries;
  };
  return dump({{"other", pairing.other.path},
               {"inputs", list(model.inputs)},
               {"outputs", list(model.outputs)},
               {"inner", list(inner_pairs(model, pairing))},
               {"extra_outputs", extra_outputs(pairing)}});
}

const SourceNode* their_node(const Pairing& pairing, int tensor) {
  const int theirs = pairing.twins[tensor].tensor;
  if (theirs == kNone || pairing.other.tensors[theirs].producer == kNone) return nullptr;
  return &pairing.other.nodes[pairing.other.tensors[theirs].producer];
}

std::string their_node_text(const Pairing& pairing, int tensor) {
  const SourceNode* node = their_node(pairing, tensor);
  if (node == nullptr) return "";
  const std::string& name = pairing.other.tensors[pairing.twins[tensor].tensor].name;
  const SourceNode shown{node->index, node->name == name ? "" : shortened(node->name), node->op};
  return fmt::format("    in {}: {}, which gives \"{}\"\n", printable(pairing.other.path),
                     printable(assay::to_string(shown)), shortened(name));
}

}  // namespace assay::pairing
