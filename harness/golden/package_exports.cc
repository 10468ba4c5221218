// The model beside its test values, as ONNX's and ONE's test runners want them. Those know only one
// tolerance, so the bounds lie in files that they pass over.
#include <algorithm>

#include "harness/golden/exports.h"
#include "loader/nnpackage/manifest.h"
#include "store/file_tree.h"
#include "store/formats.h"
#include "store/names.h"

namespace assay {
namespace {

class TestDataExport final : public GoldenWriter {
 public:
  TestDataExport(const std::string& path, const Program& program) : tree_(path) {
    for (const FileImage& file : program.files) tree_.add(file);
  }

  void add(const GoldenVector& vector) override {
    const auto put = [&](std::string_view role, size_t i, const std::string& name,
                         const Tensor& tensor) {
      AtomicFile& file = tree_.open(fmt::format("{}{}/{}_{}.pb", kTestDataSet, sets_, role, i));
      append_onnx_value(name, tensor, file);
      file.close();
    };
    for (size_t i = 0; i < vector.inputs.size(); ++i) {
      put("input", i, vector.inputs[i].name, vector.inputs[i].value);
    }
    for (size_t i = 0; i < vector.outputs.size(); ++i) {
      const GoldenOutput& output = vector.outputs[i];
      put("output", i, output.name, output.value);
      put("low", i, output.name, output.low);
      put("high", i, output.name, output.high);
    }
    ++sets_;
  }

  void commit() override { tree_.commit(); }

 private:
  FileTree tree_;
  int sets_ = 0;
};

class PackageExport final : public GoldenWriter {
 public:
  PackageExport(const std::string& path, const Program& program) : tree_(path) {
    using nnpackage::kManifestName;
    for (const FileImage& file : program.files) tree_.add(file);
    if (std::ranges::count(program.files, kManifestName, &FileImage::name) > 0) return;
    const nnpackage::Manifest manifest{{program.files[0].name}, {program.format}};
    tree_.add({kManifestName, {Bytes::of(write_manifest(manifest))}});
  }

  void add(const GoldenVector& vector) override {
    require(files_.empty(), "an nnpackage holds one case and step, but there are several");
    TensorWriter& inputs = open("input.h5");
    for (const GoldenInput& input : vector.inputs) inputs.add({}, input.name, input.value);
    for (const auto& [name, part] : {std::pair("expected.h5", &GoldenOutput::value),
                                     std::pair("bounds/low.h5", &GoldenOutput::low),
                                     std::pair("bounds/high.h5", &GoldenOutput::high)}) {
      TensorWriter& file = open(name);
      for (const GoldenOutput& output : vector.outputs) file.add({}, output.name, output.*part);
    }
  }

  void commit() override {
    for (const auto& file : files_) file->commit();
    tree_.commit();
  }

 private:
  TensorWriter& open(const std::string& name) {
    return *files_.emplace_back(
        hdf5_writer(tree_.place_for("metadata/tc/" + name), Layout::one_flat));
  }

  FileTree tree_;
  std::vector<std::unique_ptr<TensorWriter>> files_;
};

}  // namespace

GoldenWriterPtr golden_test_data_writer(const std::string& path, const Program& program) {
  return std::make_unique<TestDataExport>(path, program);
}

GoldenWriterPtr golden_package_writer(const std::string& path, const Program& program) {
  require(!program.files.empty(), "an nnpackage needs the model, which the golden file lacks");
  require(program.format == "tflite" || program.format == "circle" || program.format == "nnpackage",
          "an nnpackage holds TFLite or Circle models, but this one is {}", program.format);
  return std::make_unique<PackageExport>(path, program);
}

}  // namespace assay
