#include "store/atomic_file.h"
#include "store/file_tree.h"
#include "store/golden_file.h"
#include "store/hdf5_output.h"

namespace assay {
namespace hdf5 {
namespace {

void set_number(hid_t object, const std::string& key, int64_t number) {
  set_attribute(object, key, Tensor::from_ints(DType::i64, {}, {number}));
}

Id write_named(hid_t group, size_t index, const std::string& name, const Tensor& tensor) {
  Id object = write_value(group, index, tensor);
  set_text_attribute(object, "name", name);
  return object;
}

void write_about(hid_t group, const GoldenAbout& about) {
  set_text_attribute(group, "kind", "golden");
  set_text_attribute(group, "model", about.model);
  set_text_attribute(group, "model_format", about.model_format);
  set_text_attribute(group, "model_sha256", about.model_sha256);
  set_text_attribute(group, "precision", about.precision);
  set_text_attribute(group, "rounding", about.rounding);
  set_number(group, "rounding_demanded", about.is_rounding_demanded ? 1 : 0);
  set_text_attribute(group, "command", about.command);
  set_text_attribute(group, "written_by", about.written_by);
  set_text_attribute(group, "weights", about.weights);
  set_text_attribute(group, "signature", about.signature);
  write_dataset(group, "outputs", Tensor::from_strings({std::ssize(about.outputs)}, about.outputs));
  write_dataset(group, "carry", Tensor::from_strings({std::ssize(about.carry)}, about.carry));
}

void write_quantization(hid_t group, const GoldenAbout& about) {
  int index = 0;
  for (const auto& [name, one] : about.quantization) {
    const Id entry = open_or_make_group(group, std::to_string(index++));
    set_text_attribute(entry, "name", name);
    set_number(entry, "axis", one.axis);
    set_number(entry, "block", one.block);
    write_dataset(entry, "scales",
                  Tensor::from_doubles(DType::f64, {std::ssize(one.scales)}, one.scales));
    write_dataset(entry, "zero_points", Tensor::of_sizes(one.zero_points));
  }
}

void write_model(hid_t group, const std::vector<FileImage>& files) {
  for (size_t i = 0; i < files.size(); ++i) {
    const Bytes bytes = joined(files[i]);
    write_named(group, i, files[i].name, Tensor::over(DType::u8, {std::ssize(bytes.view)}, bytes));
  }
}

class GoldenFileWriter final : public GoldenWriter {
 public:
  GoldenFileWriter(const std::string& path, const GoldenAbout& about)
      : output_(path), file_(create_file(output_.temporary_path())) {
    const Lock lock;
    begin_own_layout(file_);
    write_about(open_or_make_group(file_, "about"), about);
    write_quantization(open_or_make_group(file_, "quantization"), about);
    write_model(open_or_make_group(file_, "model"), about.files);
  }

  void add(const GoldenVector& vector) override {
    const Lock lock;
    std::string path = fmt::format("/cases/{}", vector.case_index);
    if (!vector.layer) {
      set_text_attribute(open_or_make_group(file_, path), "origin", vector.origin);
      open_or_make_group(file_, path + "/steps");
      in_step_.clear();
      layers_ = 0;
    }
    path += fmt::format("/steps/{}", vector.step);
    if (vector.layer) {
      path += fmt::format("/layers/{}", layers_++);
      const Id layer = open_or_make_group(file_, path);
      set_number(layer, "index", vector.layer->index);
      set_text_attribute(layer, "name", vector.layer->name);
      set_text_attribute(layer, "op", vector.layer->op);
    } else {
      open_or_make_group(open_or_make_group(file_, path), "layers");
    }
    add_inputs(path + "/inputs", vector.inputs);
    add_outputs(path, vector);
  }

  void commit() override {
    const Lock lock;
    check(H5Fclose(file_.release()));
    output_.commit();
  }

 private:
  /// A tensor that the file has already gets a second link, which readers cannot tell from a copy.
  void add_inputs(const std::string& path, const std::vector<GoldenInput>& inputs) {
    const Id group = open_or_make_group(file_, path);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const GoldenInput& input = inputs[i];
      const std::string key = fmt::format("{}/{}", path, i);
      const auto [first, is_new] =
          (input.is_constant ? constants_ : in_step_).emplace(input.name, key);
      if (is_new) {
        const Id object = write_named(group, i, input.name, input.value);
        if (input.is_constant) set_number(object, "constant", 1);
      } else {
        check(H5Lcreate_hard(file_, first->second.c_str(), file_, key.c_str(), H5P_DEFAULT,
                             H5P_DEFAULT));
      }
    }
  }

  void add_outputs(const std::string& path, const GoldenVector& vector) {
    const Id values = open_or_make_group(file_, path + "/reference");
    const Id lows = open_or_make_group(file_, path + "/low");
    const Id highs = open_or_make_group(file_, path + "/high");
    for (size_t i = 0; i < vector.outputs.size(); ++i) {
      const GoldenOutput& output = vector.outputs[i];
      const Id value = write_named(values, i, output.name, output.value);
      if (output.drifts) set_number(value, "drifts", 1);
      write_named(lows, i, output.name, output.low);
      write_named(highs, i, output.name, output.high);
      if (vector.layer) in_step_.emplace(output.name, fmt::format("{}/reference/{}", path, i));
    }
  }

  AtomicFile output_;
  Id file_;
  // Paths, by tensor name.
  std::map<std::string, std::string> constants_;
  std::map<std::string, std::string> in_step_;
  int layers_ = 0;
};

}  // namespace
}  // namespace hdf5

std::unique_ptr<GoldenWriter> golden_hdf5_writer(const std::string& path,
                                                 const GoldenAbout& about) {
  return std::make_unique<hdf5::GoldenFileWriter>(path, about);
}

}  // namespace assay
