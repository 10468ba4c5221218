#include "loader/nnpackage/load.h"

#include <algorithm>

#include "loader/nnpackage/join.h"
#include "loader/tflite/load.h"
#include "loader/tflite/patch.h"

namespace assay::nnpackage {
namespace {

Bytes read_model(const Package& package, const std::string& name) {
  Bytes bytes = package.read(name);
  require(!bytes.view.starts_with("version https://git-lfs"),
          "'{}' is a Git LFS pointer, not the model: run `git lfs pull`", name);
  const std::string_view identifier = bytes.size() >= 8 ? bytes.view.substr(4, 4) : "";
  require(identifier == "TFL3" || identifier == "CIR0", "'{}' is neither TFLite nor Circle", name);
  return bytes;
}

LoadedModel load_single(const Package& package, const std::string& name,
                        const LoadOptions& options) {
  const Bytes bytes = read_model(package, name);
  LoadedModel model = at_place(name, [&] { return tflite::load(bytes, name, options); });
  model.program = [alone = std::move(model.program)](const std::vector<int>& taps) {
    Program program = alone(taps);
    const Manifest manifest{{program.files[0].name}, {program.format}};
    program.files.push_back({kManifestName, {Bytes::of(write_manifest(manifest))}});
    return program;
  };
  return model;
}

/// What it takes to write a package of several models again, with taps.
struct Repacker {
  /// Where a joined tensor is computed.
  struct Origin {
    int model = kNone;
    int index = kNone;  // among the tensors of the file's first subgraph
    std::string name;   // in the joined model
  };

  Manifest manifest;
  std::vector<tflite::File> files;
  std::vector<Origin> origins;
  std::vector<int> shipped;  // the joined tensor of each of `manifest.outputs`

  Program with_outputs(const std::vector<int>& tensors) const {
    Manifest edited = manifest;
    std::vector<tflite::Entry> entries;
    for (const tflite::File& file : files) entries.push_back({file.subgraphs[0]});
    std::vector<int> listed = shipped;
    for (const int tensor : tensors) {
      if (std::ranges::count(listed, tensor) > 0 || origins[tensor].model == kNone) continue;
      listed.push_back(tensor);
      const Origin& origin = origins[tensor];
      // onert lets no output feed both a model and the package, so this may list a tensor twice.
      tflite::Entry& entry = entries[origin.model];
      edited.outputs.push_back({origin.model, static_cast<int>(entry.graph.outputs.size())});
      entry.graph.outputs.push_back(origin.index);
      entry.is_edited = true;
    }
    for (const int tensor : listed) edited.output_names.push_back(origins[tensor].name);
    edited.types.clear();
    Program program{"nnpackage"};
    for (size_t i = 0; i < files.size(); ++i) {
      edited.types.emplace_back(files[i].is_circle ? "circle" : "tflite");
      edited.models[i] = fmt::format("model{}.{}", i, edited.types[i]);
      program.files.push_back({edited.models[i], tflite::patched(files[i], entries[i], {})});
    }
    program.files.push_back({kManifestName, {Bytes::of(write_manifest(edited))}});
    return program;
  }
};

Part load_part(const tflite::File& file, const LoadOptions& options) {
  Part part{tflite::load(file.bytes, "", options)};
  const tflite::SubgraphInfo& graph = file.subgraphs[0];
  const auto tensor_of = [&](int index) {
    return part.model.find_tensor(graph.tensors[index].name);
  };
  std::ranges::transform(graph.inputs, std::back_inserter(part.inputs), tensor_of);
  std::ranges::transform(graph.outputs, std::back_inserter(part.outputs), tensor_of);
  return part;
}

LoadedModel load_several(const Package& package, const Manifest& manifest,
                         const LoadOptions& options) {
  require(options.signature.empty(), "a package of several models has no signatures");
  LoadOptions uncut = options;
  uncut.outputs.clear();
  uncut.fed.clear();
  const auto repacker = std::make_shared<Repacker>(Repacker{manifest});
  std::vector<Part> parts;
  for (const std::string& name : manifest.models) {
    const Bytes bytes = read_model(package, name);
    at_place(name, [&] {
      parts.push_back(load_part(repacker->files.emplace_back(tflite::parse_file(bytes)), uncut));
    });
  }
  Joined joined = join(manifest, parts, options.outputs);

  repacker->origins.resize(joined.model.tensors.size());
  for (int number = 0; number < std::ssize(parts); ++number) {
    const auto& tensors = repacker->files[number].subgraphs[0].tensors;
    for (int index = 0; index < std::ssize(tensors); ++index) {
      const int own = parts[number].model.find_tensor(tensors[index].name);
      if (own == kNone) continue;
      const int tensor = joined.tensor_of[number][own];
      Repacker::Origin& origin = repacker->origins[tensor];
      if (origin.model == kNone) origin = {number, index, joined.model.tensors[tensor].name};
    }
  }
  for (const Port& port : manifest.outputs) {
    repacker->shipped.push_back(
        joined.tensor_of[port.model][parts[port.model].outputs[port.position]]);
  }
  LoadedModel model{std::move(joined.model)};
  model.program = [repacker, outputs = model.outputs](std::vector<int> taps) {
    taps.insert(taps.begin(), outputs.begin(), outputs.end());
    return repacker->with_outputs(taps);
  };
  return model;
}

}  // namespace

LoadedModel load(const Package& package, const std::string& path, const LoadOptions& options) {
  const Bytes text = package.read(kManifestName);
  const Manifest manifest = at_place(kManifestName, [&] { return parse_manifest(text.view); });
  LoadedModel model = manifest.models.size() == 1
                          ? load_single(package, manifest.models[0], options)
                          : load_several(package, manifest, options);
  model.path = path;
  model.format = "nnpackage";
  return model;
}

}  // namespace assay::nnpackage
