#include "loader/nnpackage/manifest.h"

#include <cstdio>
#include <nlohmann/json.hpp>

#include "ir/error.h"

namespace assay::nnpackage {
namespace {

using Json = nlohmann::json;

constexpr size_t kLargestManifest = 1 << 20;

std::string trimmed_text(const Json& value) {
  require(value.is_string(), "expected a string, but found {}", value.type_name());
  constexpr const char* kBlanks = " \t\r\n";
  std::string text = value;
  text.erase(text.find_last_not_of(kBlanks) + 1);
  return text.erase(0, text.find_first_not_of(kBlanks));
}

/// What `read` makes of each item under `key`. A key that is absent has none.
template <class Read>
auto read_list(const Json& object, const char* key, Read read) {
  std::vector<decltype(read(object))> items;
  const auto list = object.find(key);
  if (list == object.end() || list->is_null()) return items;
  at_place(fmt::format("\"{}\"", key), [&] {
    require(list->is_array(), "expected a list, but found {}", list->type_name());
    for (const Json& item : *list) items.push_back(read(item));
  });
  return items;
}

Port parse_port(const Json& value, size_t model_count) {
  const std::string text = trimmed_text(value);
  Port port;
  int subgraph = 0;
  int end = 0;
  std::sscanf(text.c_str(), "%9d :%9d :%9d%n", &port.model, &subgraph, &port.position, &end);
  require(end > 0 && end == std::ssize(text) && port.model >= 0 && port.position >= 0,
          "'{}' is not of the form model:subgraph:position", text);
  require(static_cast<size_t>(port.model) < model_count, "'{}' names a model that is not listed",
          text);
  if (subgraph != 0) unsupported("'{}': only a model's first subgraph can be connected", text);
  return port;
}

Json parse_object(std::string_view text) {
  require(text.size() <= kLargestManifest, "it is larger than the limit of 1 MB");
  require(text.find('\0') == std::string_view::npos, "it is UTF-16 or binary; save it as UTF-8");
  try {
    Json root = Json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
    require(root.is_object(), "it is not a JSON object");
    return root;
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();
    invalid("it is not JSON:{}", cause.substr(cause.find(']') + 1));
  }
}

}  // namespace

std::string to_string(const Port& port) {
  return fmt::format("{}:0:{}", port.model, port.position);
}

Manifest parse_manifest(std::string_view text) {
  const Json root = parse_object(text);
  Manifest manifest{read_list(root, "models", trimmed_text),
                    read_list(root, "model-types", trimmed_text)};
  require(!manifest.models.empty(), "it lists no \"models\"");
  for (const std::string& type : manifest.types) {
    if (type == "tflite" || type == "circle") continue;
    unsupported("it has a model of the type '{}', and assay reads 'tflite' and 'circle'", type);
  }
  if (manifest.models.size() == 1) return manifest;

  const auto port = [&](const Json& value) { return parse_port(value, manifest.models.size()); };
  manifest.inputs = read_list(root, "pkg-inputs", port);
  manifest.outputs = read_list(root, "pkg-outputs", port);
  require(!manifest.outputs.empty(), "it has several models, but no \"pkg-outputs\"");
  const auto fan_out = [&](const Json& edge) {
    require(edge.contains("from") && edge.contains("to"), "each entry needs \"from\" and \"to\"");
    return std::pair(port(edge["from"]), read_list(edge, "to", port));
  };
  for (const auto& [from, targets] : read_list(root, "model-connect", fan_out)) {
    for (const Port& to : targets) {
      require(from.model < to.model, "{} feeds {}, but a model may feed only later ones",
              to_string(from), to_string(to));
      manifest.connections.push_back({from, to});
    }
  }
  return manifest;
}

std::string write_manifest(const Manifest& manifest) {
  Json root = {{"major-version", "1"},
               {"minor-version", "3"},
               {"patch-version", "0"},
               {"models", manifest.models},
               {"model-types", manifest.types}};
  for (const Port& port : manifest.inputs) root["pkg-inputs"].push_back(to_string(port));
  for (const Port& port : manifest.outputs) root["pkg-outputs"].push_back(to_string(port));
  for (const auto& [from, to] : manifest.connections) {
    root["model-connect"].push_back(
        {{"from", to_string(from)}, {"to", Json::array({to_string(to)})}});
  }
  if (!manifest.output_names.empty()) root["output-names"] = manifest.output_names;
  return root.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace assay::nnpackage
