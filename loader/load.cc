#include "loader/load.h"

#include "loader/caffe/load.h"
#include "loader/caffe/rules.h"
#include "loader/caffe2/load.h"
#include "loader/caffe2/rules.h"
#include "loader/format.h"
#include "loader/graphdef/load.h"
#include "loader/graphdef/rules.h"
#include "loader/nnpackage/load.h"
#include "loader/onnx/load.h"
#include "loader/onnx/rules.h"
#include "loader/tflite/load.h"
#include "loader/tflite/rules.h"

namespace assay {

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
    if (format == Format::caffe) return caffe::load(file, path, options);
    if (format == Format::caffe2) return caffe2::load(file, path, options);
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
  for (const auto& [op, rule] : caffe::rules().all()) by_domain["Caffe"].push_back(op);
  for (const auto& [op, rule] : caffe2::rules().all()) by_domain["Caffe2"].push_back(op);
  return {by_domain.begin(), by_domain.end()};
}

}  // namespace assay
