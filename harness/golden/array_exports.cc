// npz and raw files: an array for each tensor and bound, and an index that says what each is.
#include "harness/golden/exports.h"
#include "harness/json.h"
#include "store/file_tree.h"
#include "store/flat_keys.h"
#include "store/formats.h"
#include "store/names.h"

namespace assay {
namespace {

class IndexedArrays : public GoldenWriter {
 public:
  explicit IndexedArrays(const GoldenAbout& about) : about_(about) {}

  void add(const GoldenVector& vector) final {
    std::string folder = fmt::format("case{}.step{}", vector.case_index, vector.step);
    Json entry{{"case", vector.case_index}, {"step", vector.step}, {"layer", nullptr}};
    if (const auto& layer = vector.layer) {
      layers_ += 1;
      folder += fmt::format("/layer{}", layers_ - 1);
      entry["layer"] = {{"index", layer->index}, {"name", layer->name}, {"op", layer->op}};
    } else {
      layers_ = 0;
    }
    entry["inputs"] = entry["outputs"] = Json::array();
    for (const GoldenInput& input : vector.inputs) {
      const std::string place = input.is_constant ? "constants" : folder + "/inputs";
      for (const auto& [name, value] : flatten_lists(input.name, input.value)) {
        entry["inputs"].push_back(described(place, name, value));
      }
    }
    for (const GoldenOutput& output : vector.outputs) {
      const NamedTensors values = flatten_lists(output.name, output.value);
      const NamedTensors lows = flatten_lists(output.name, output.low);
      const NamedTensors highs = flatten_lists(output.name, output.high);
      for (size_t i = 0; i < values.size(); ++i) {
        Json one = described(folder + "/reference", values[i].name, values[i].tensor);
        one["low"] = put_once(folder + "/low", lows[i].name, lows[i].tensor);
        one["high"] = put_once(folder + "/high", highs[i].name, highs[i].tensor);
        one["bounds_type"] = to_string(lows[i].tensor.dtype());
        one["drifts"] = output.drifts;
        entry["outputs"].push_back(std::move(one));
      }
    }
    vectors_.push_back(std::move(entry));
  }

 protected:
  std::string index() const {
    return dump({{"assay_format", 1},
                 {"model", about_.model},
                 {"model_sha256", about_.model_sha256},
                 {"precision", about_.precision},
                 {"rounding", about_.rounding},
                 {"command", about_.command},
                 {"vectors", vectors_}});
  }

 private:
  virtual std::string key_for(const std::string& place, const std::string& name) const = 0;
  virtual void put(const std::string& key, const Tensor& tensor) = 0;

  std::string put_once(const std::string& place, const std::string& name, const Tensor& tensor) {
    std::string key = key_for(place, name);
    if (written_.insert(key).second) at_place("'" + name + "'", [&] { put(key, tensor); });
    return key;
  }

  Json described(const std::string& place, const std::string& name, const Tensor& tensor) {
    Json entry = tensor_json(name, Type::of(tensor));
    if (const auto found = about_.quantization.find(name); found != about_.quantization.end()) {
      const QuantizationParameters& one = found->second;
      entry["quantization"] = {{"scales", one.scales},
                               {"zero_points", one.zero_points},
                               {"axis", one.axis},
                               {"block", one.block}};
    }
    entry["values"] = put_once(place, name, tensor);
    return entry;
  }

  GoldenAbout about_;
  Json vectors_ = Json::array();
  std::set<std::string> written_;
  int layers_ = 0;
};

class NpzExport final : public IndexedArrays {
 public:
  NpzExport(const std::string& path, const GoldenAbout& about)
      : IndexedArrays(about), file_(npz_writer(path)) {}

  void commit() override {
    put("index.json", Tensor::from_strings({}, {index()}));
    file_->commit();
  }

 private:
  std::string key_for(const std::string& place, const std::string& name) const override {
    return place + "/" + name;
  }
  void put(const std::string& key, const Tensor& tensor) override { file_->add({}, key, tensor); }

  std::unique_ptr<TensorWriter> file_;
};

class RawExport final : public IndexedArrays {
 public:
  RawExport(const std::string& path, const GoldenAbout& about)
      : IndexedArrays(about), tree_(path) {}

  void commit() override {
    tree_.add({"index.json", {Bytes::of(index())}});
    tree_.commit();
  }

 private:
  std::string key_for(const std::string& place, const std::string& name) const override {
    return fmt::format("{}/{}.raw", place, escape_file_stem(name));
  }
  void put(const std::string& key, const Tensor& tensor) override {
    if (tensor.dtype() == DType::string) unsupported("a raw file cannot hold strings");
    tree_.add({key, {tensor.bytes()}});
  }

  FileTree tree_;
};

}  // namespace

GoldenWriterPtr golden_npz_writer(const std::string& path, const GoldenAbout& about) {
  return std::make_unique<NpzExport>(path, about);
}

GoldenWriterPtr golden_raw_writer(const std::string& path, const GoldenAbout& about) {
  return std::make_unique<RawExport>(path, about);
}

}  // namespace assay
