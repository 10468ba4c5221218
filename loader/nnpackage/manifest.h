// An nnpackage's MANIFEST: its models, and how they are connected.
#pragma once

#include <compare>
#include <string>
#include <string_view>
#include <vector>

namespace assay::nnpackage {

constexpr const char* kManifestName = "metadata/MANIFEST";

/// An input or an output of a model's first subgraph: "model:0:position".
struct Port {
  int model = 0;
  int position = 0;  // among its inputs or its outputs, and not among its tensors

  auto operator<=>(const Port&) const = default;
};
std::string to_string(const Port& port);

struct Connection {
  Port from;  // an output
  Port to;    // an input of a later model
};

struct Manifest {
  std::vector<std::string> models;  // paths within the package; at least one
  std::vector<std::string> types;   // "tflite" or "circle"; may be empty
  // These are empty if there is one model.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Connection> connections;
  /// Only written: what a runner is to call each of `outputs`.
  std::vector<std::string> output_names;
};

/// Every port names a model that exists. Whether the model has that position is not checked.
Manifest parse_manifest(std::string_view text);
std::string write_manifest(const Manifest& manifest);

}  // namespace assay::nnpackage
