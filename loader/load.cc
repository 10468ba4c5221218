#include "loader/load.h"

#include "loader/format.h"
#include "loader/graphdef/load.h"
#include "loader/graphdef/rules.h"
#include "loader/nnpackage/load.h"
#include "loader/onnx/load.h"
#include "loader/onnx/rules.h"
#include "loader/tflite/load.h"
#include "loader/tflite/rules.h"

namespace assay {
namespace {

/// Names what a file is if it is clearly not a model, which says more than a parser's complaint.
void refuse_other_files(std::string_view content) {
  require(!content.empty(), "the file is empty");
  require(!content.starts_with("version https://git-lfs"),
          "this is a Git LFS pointer, not the model: run `git lfs pull`");
  require(!content.starts_with("PK\x03\x04"),
          "this is a zip archive, not a model: it has no metadata/MANIFEST");
  require(!content.starts_with("\x1f\x8b"), "this is a gzip archive: unpack the model first");
  require(!content.starts_with("\x89HDF"), "this is an HDF5 file, not a model");
  require(!content.starts_with("<"), "this is a web page or XML, not a model");
  require(!content.starts_with("\xff\xfe") && !content.starts_with("\xfe\xff"),
          "this is UTF-16 text: save it as UTF-8");
  if (content.size() >= 8 && content.substr(4, 4) == "ORTM") {
    unsupported("this is an ORT-format model: give the ONNX original");
  }
}

}  // namespace

LoadedModel load_model(const std::string& path, const LoadOptions& options) {
  return at_place(path, [&] {
    if (const auto package = nnpackage::Package::open(path))
      return nnpackage::load(*package, path, options);
    const Bytes file = Bytes::map_file(path);
    refuse_other_files(file.view);
    const Format format = format_of_content(file.view);
    if (format == Format::tflite || format == Format::circle) {
      return tflite::load(file, path, options);
    }
    require(options.signature.empty(), "only TFLite and Circle models have signatures");
    if (format == Format::graphdef) return graphdef::load(file, path, options);
    if (format != Format::other) unsupported("assay does not read {} models", to_string(format));
    return onnx::load(file, path, options);
  });
}

std::vector<std::pair<std::string, std::vector<std::string>>> supported_operators() {
  std::map<std::string, std::vector<std::string>> by_domain;
  for (const auto& [op, rule] : onnx::rules().all()) {
    const size_t dot = op.rfind('.');
    const bool is_default = dot == std::string::npos;
    by_domain[is_default ? "ONNX" : "ONNX, " + op.substr(0, dot)].push_back(
        op.substr(is_default ? 0 : dot + 1));
  }
  for (const auto& [op, rule] : tflite::rules().all()) by_domain["TFLite and Circle"].push_back(op);
  for (const auto& [op, rule] : graphdef::rules().all()) by_domain["GraphDef"].push_back(op);
  return {by_domain.begin(), by_domain.end()};
}

}  // namespace assay
