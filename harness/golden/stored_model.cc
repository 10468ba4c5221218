#include "harness/golden/stored_model.h"

#include <openssl/sha.h>

#include <algorithm>
#include <array>

#include "backend/process.h"
#include "harness/program_files.h"
#include "loader/nnpackage/manifest.h"
#include "loader/nnpackage/package.h"
#include "store/file_tree.h"

namespace assay {
namespace {

constexpr const char* kWeightsFile = "weights";

/// Uncut, so that nodes keep their numbers and the hash is that of the user's file.
std::vector<FileImage> original_files(const WorkloadOptions& options, const LoadedModel& model) {
  std::vector<FileImage> files;
  if (const auto package = nnpackage::Package::open(options.model)) {
    const Bytes manifest = package->read(nnpackage::kManifestName);
    for (const std::string& name : nnpackage::parse_manifest(manifest.view).models) {
      files.push_back({name, {package->read(name)}});
    }
    files.push_back({nnpackage::kManifestName, {manifest}});
    return files;
  }
  files = model.program({}).files;
  files[0].pieces = {Bytes::map_file(options.model)};
  if (options.weights.empty()) return files;
  return {files[0], {kWeightsFile, {Bytes::map_file(options.weights)}}};
}

std::string sha256_of(const std::vector<FileImage>& files) {
  std::string text;
  for (const FileImage& file : files) {
    const Bytes bytes = joined(file);
    std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
    SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
    if (!text.empty()) text += ' ';
    for (const unsigned char byte : digest) text += fmt::format("{:02x}", byte);
  }
  return text;
}

}  // namespace

void store_model(const WorkloadOptions& options, const LoadedModel& model, GoldenAbout& about) {
  about.model = options.model;
  about.model_format = model.format;
  about.files = at_place(options.model, [&] { return original_files(options, model); });
  about.model_sha256 = sha256_of(about.files);
  about.weights = options.weights.empty() ? "" : kWeightsFile;
  about.signature = options.signature;
  about.outputs = options.outputs;
  about.carry = options.carry;
}

WorkloadOptions stored_options(const std::string& path, const Golden& golden) {
  const GoldenAbout& about = golden.about;
  WorkloadOptions options{
      .model = about.model, .signature = about.signature, .outputs = about.outputs};
  options.inputs = {path};
  options.carry = about.carry;
  if (about.is_rounding_demanded) options.rounding = about.rounding;
  for (const GoldenVector& vector : golden.vectors) {
    if (vector.layer) continue;
    if (vector.step == 0) options.cases.push_back({vector.origin});
    NamedTensors& inputs = options.cases.back().steps.emplace_back();
    for (const GoldenInput& input : vector.inputs) inputs.push_back({input.name, input.value});
  }
  return options;
}

Workload embedded_workload(WorkloadOptions options, const GoldenAbout& about) {
  return at_place(options.inputs[0] + ": its model", [&] {
    // The files stay mapped once the folder is gone.
    const ScratchFolder folder;
    options.model = write_program({about.model_format, about.files}, folder.path());
    if (!about.weights.empty()) options.weights = folder.path() + "/" + kWeightsFile;
    Workload workload(options);
    workload.model.path = about.model;
    return workload;
  });
}

Workload matching_workload(const WorkloadOptions& options, const GoldenAbout& about) {
  LoadOptions structure{.structure_only = true, .signature = options.signature};
  structure.weights = options.weights;
  const std::string hash = sha256_of(original_files(options, load_model(options.model, structure)));
  require(hash == about.model_sha256,
          "{}: it is not the model that {} was made from: its SHA-256 is {}, not {}", options.model,
          options.inputs[0], hash, about.model_sha256);
  return Workload(options);
}

}  // namespace assay
