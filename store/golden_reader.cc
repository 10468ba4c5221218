#include <algorithm>

#include "ir/strings.h"
#include "store/formats.h"
#include "store/golden_file.h"
#include "store/hdf5_input.h"
#include "store/rehearsal.h"

namespace assay {
namespace hdf5 {
namespace {

/// 0 if the attribute is absent.
int64_t read_number(hid_t object, const char* key) {
  const auto value = read_attribute(object, key);
  require(!value || is_integer(value->dtype()), "its attribute '{}' is not an integer", key);
  return value ? value->int_at(0) : 0;
}

bool can_bound(const Tensor& bound, const Tensor& value) {
  if (bound.form() != value.form()) return false;
  if (value.is_list()) return std::ranges::equal(bound.items(), value.items(), can_bound);
  const bool is_widened = is_float(value.dtype()) && bit_width(value.dtype()) < 16;
  return bound.dims() == value.dims() &&
         (value.size() == 0 || bound.dtype() == (is_widened ? DType::f32 : value.dtype()));
}

class GoldenReader {
 public:
  GoldenReader(const std::string& path, const Bytes& bytes)
      : file_(at_place("it is truncated or damaged", [&] {
          return std::make_unique<InputFile>(path, bytes, ExpansionLimit::for_file(bytes.size()));
        })) {}

  Golden read(bool with_layers) {
    require(has_own_layout(*file_) && read_attribute(open("/about"), "kind") &&
                read_text_attribute(open("/about"), "kind") == "golden",
            "it has no bounds, so it is not a golden file; `assay golden` writes those");
    Golden golden{at_place("/about", [&] { return read_about(); })};
    for_each_in("/quantization", [&](const std::string& path) { add_scales(path, golden.about); });
    for_each_in("/model", [&](const std::string& path) {
      const Tensor bytes = read_value(*file_, path);
      require(!bytes.is_list() && bytes.dtype() == DType::u8, "it is not the bytes of a file");
      golden.about.files.push_back({text(path, "name"), {bytes.bytes()}});
    });
    const int cases = count_in("/cases");
    require(cases > 0, "it holds no case");
    for (int index = 0; index < cases; ++index) add_case(index, with_layers, golden.vectors);
    return golden;
  }

 private:
  Id open(const std::string& path) { return file_->open(path); }
  std::string text(const std::string& path, const char* key) {
    return read_text_attribute(open(path), key);
  }

  int count_in(const std::string& group) {
    const std::vector<std::string> keys = file_->keys(group);
    for (size_t i = 0; i < keys.size(); ++i) {
      require(keys[i] == std::to_string(i), "{}/{} is missing", group, i);
    }
    return static_cast<int>(keys.size());
  }

  template <class Visit>
  void for_each_in(const std::string& group, Visit visit) {
    for (int i = 0, count = count_in(group); i < count; ++i) {
      const std::string path = fmt::format("{}/{}", group, i);
      at_place(path, [&] { visit(path); });
    }
  }

  std::vector<std::string> texts(const std::string& path) {
    const Tensor list = file_->dataset(open(path)).tensor;
    require(list.dtype() == DType::string, "{} does not hold text", path);
    std::vector<std::string> items;
    for (const int64_t handle : list.as<int64_t>()) items.emplace_back(interned(handle));
    return items;
  }

  GoldenAbout read_about() {
    const Id group = open("/about");
    return {.model = read_text_attribute(group, "model"),
            .model_format = read_text_attribute(group, "model_format"),
            .model_sha256 = read_text_attribute(group, "model_sha256"),
            .precision = read_text_attribute(group, "precision"),
            .rounding = read_text_attribute(group, "rounding"),
            .is_rounding_demanded = read_number(group, "rounding_demanded") != 0,
            .command = read_text_attribute(group, "command"),
            .written_by = read_text_attribute(group, "written_by"),
            .weights = read_text_attribute(group, "weights"),
            .signature = read_text_attribute(group, "signature"),
            .outputs = texts("/about/outputs"),
            .carry = texts("/about/carry")};
  }

  void add_scales(const std::string& path, GoldenAbout& about) {
    const Id entry = open(path);
    const QuantizationParameters parameters{
        file_->dataset(open(path + "/scales")).tensor.doubles(),
        file_->dataset(open(path + "/zero_points")).tensor.ints(),
        static_cast<int>(read_number(entry, "axis")), read_number(entry, "block")};
    require(parameters.scales.size() == parameters.zero_points.size(),
            "it has not as many zero points as scales");
    about.quantization[read_text_attribute(entry, "name")] = parameters;
  }

  void add_case(int index, bool with_layers, std::vector<GoldenVector>& vectors) {
    const std::string group = fmt::format("/cases/{}", index);
    const std::string origin = at_place(group, [&] { return text(group, "origin"); });
    const int steps = count_in(group + "/steps");
    require(steps > 0, "{} holds no step", group);
    for (int step = 0; step < steps; ++step) {
      const std::string path = fmt::format("{}/steps/{}", group, step);
      vectors.push_back(with_tensors(path, {index, step, origin}));
      for (int i = 0, count = with_layers ? count_in(path + "/layers") : 0; i < count; ++i) {
        const std::string place = fmt::format("{}/layers/{}", path, i);
        const GoldenLayer layer = at_place(place, [&] {
          return GoldenLayer{static_cast<int>(read_number(open(place), "index")),
                             text(place, "name"), text(place, "op")};
        });
        vectors.push_back(with_tensors(place, {index, step, origin, layer}));
      }
    }
  }

  GoldenVector with_tensors(const std::string& group, GoldenVector vector) {
    for_each_in(group + "/inputs", [&](const std::string& path) {
      vector.inputs.push_back(
          {text(path, "name"), read_value(*file_, path), read_number(open(path), "constant") != 0});
    });
    for_each_in(group + "/reference", [&](const std::string& path) {
      const auto bound = [&](std::string_view side) {
        return at_place(fmt::format("its {} bound", side), [&] {
          return read_value(*file_, fmt::format("{}/{}/{}", group, side, vector.outputs.size()));
        });
      };
      GoldenOutput output{text(path, "name"), read_value(*file_, path), bound("low"), bound("high"),
                          read_number(open(path), "drifts") != 0};
      require(can_bound(output.low, output.value) && can_bound(output.high, output.value),
              "it is {}, but its bounds are {} and {}", output.value, output.low, output.high);
      vector.outputs.push_back(std::move(output));
    });
    return vector;
  }

  std::unique_ptr<InputFile> file_;
};

}  // namespace
}  // namespace hdf5

bool is_hdf5_file(const std::string& path) {
  try {
    return is_hdf5(Bytes::map_file(path));
  } catch (const Error&) {
    return false;  // a package's folder, or a mistake that loading it will name
  }
}

Golden read_golden(const std::string& path, bool with_layers) {
  return at_place(path, [&] {
    const Bytes bytes = Bytes::map_file(path);
    require(!bytes.view.starts_with("version https://git-lfs"),
            "it is a Git LFS pointer, not the data; run `git lfs pull`");
    require(is_hdf5(bytes), "it is not a golden file, which `assay golden -o FILE.h5` writes");
    const hdf5::Lock lock;
    const auto read = [&] { return hdf5::GoldenReader(path, bytes).read(with_layers); };
    require(survives_rehearsal(read), "it is damaged: the HDF5 library crashes or hangs on it");
    return read();
  });
}

}  // namespace assay
