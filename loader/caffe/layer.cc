#include "loader/caffe/layer.h"

#include <algorithm>
#include <cctype>

#include "ir/convert.h"
#include "kernels/blocks.h"
#include "loader/caffe/schema.h"
#include "loader/text_proto/reader.h"
#include "loader/wire.h"

namespace assay::caffe {
namespace {

using text_proto::Schema;

const Schema::Definition& layer_form(bool is_old) {
  return schema()[is_old ? "OldLayer" : "Layer"];
}

/// INNER_PRODUCT is now InnerProduct.
std::string modern_type(int64_t code) {
  const Schema::Member* old = schema()["OldType"].find(code);
  require(old != nullptr, "a layer has the type {}", code);
  for (const std::string_view type : {"AbsVal", "ArgMax", "BNLL", "LRN", "MVN", "ReLU", "TanH"}) {
    const auto is_same = [](unsigned char a, char b) { return std::toupper(a) == b; };
    if (std::ranges::equal(type, old->name, is_same)) return std::string(type);
  }
  std::string type;
  char previous = '_';
  for (const char c : old->name) {
    if (c != '_') type += previous == '_' ? c : static_cast<char>(std::tolower(c));
    previous = c;
  }
  return type;
}

Tensor read_blob(const Bytes& blob) {
  Dims dims;
  Dims old_dims(4);
  bool has_old_dims = false;
  DType dtype = DType::f32;
  std::string_view packed;
  std::string gathered;
  wire::for_each_field(blob.view, "a blob", [&](const wire::Field& field) {
    if (field.number <= 4) old_dims[field.number - 1] = field.integer();
    has_old_dims = has_old_dims || field.number <= 4;
    if (field.number == 7) dims = read_shape(field.bytes());
    // NVIDIA's fork, and OpenCV, have raw bytes and their type.
    if (field.number == 10) {
      constexpr std::array kTypes{DType::f64, DType::f32, DType::f16};
      if (field.integer() < 0 || field.integer() > 2) unsupported("a blob holds no floats");
      dtype = kTypes[field.integer()];
    }
    if (field.number == 8) dtype = DType::f64;
    if (field.number != 5 && field.number != 8 && field.number != 12) return;
    if (field.is_packed() && packed.empty() && gathered.empty()) {
      packed = field.bytes();
    } else {
      gathered += std::exchange(packed, {});
      field.append_fixed(gathered, byte_width(dtype));
    }
  });
  if (has_old_dims) dims = old_dims;
  require(std::ranges::all_of(dims, [](Dim size) { return size >= 0; }), "a blob has the shape {}",
          list_text(dims));
  const Bytes bytes = packed.empty() ? Bytes::of(std::move(gathered)) : blob.part(packed);
  return converted(Tensor::over(dtype, dims, bytes), DType::f32);
}

bool meets(const State& state, std::string_view rule) {
  bool holds = true;
  wire::for_each_field(rule, "a layer's rule", [&](const wire::Field& field) {
    constexpr int kTest = 1;
    const auto has_stage = [&] { return std::ranges::count(state.stages, field.bytes()) > 0; };
    if (field.number == 1) holds = holds && field.integer() == kTest;
    if (field.number == 2) holds = holds && state.level >= field.integer();
    if (field.number == 3) holds = holds && state.level <= field.integer();
    if (field.number == 4) holds = holds && has_stage();
    if (field.number == 5) holds = holds && !has_stage();
  });
  return holds;
}

class ParameterReader {
 public:
  void add(std::string_view encoded, const Schema::Definition& message, const std::string& path) {
    wire::for_each_field(encoded, "a layer's parameters", [&](const wire::Field& field) {
      const Schema::Member* member = message.find(field.number);
      if (member == nullptr) {
        values_[path + unknown_name(field)];
      } else if (member->kind != Schema::Kind::message) {
        add_value(field, *member, values_[path + std::string(member->name)]);
      } else if (!member->type->members.empty()) {
        add(field.bytes(), *member->type, fmt::format("{}{}.", path, member->name));
      }
    });
  }

  std::vector<blobs::Attribute> attributes() {
    std::vector<blobs::Attribute> all;
    for (auto& [name, value] : values_) {
      all.push_back({name, value.integers, blobs::floats_from(value.floats), value.texts});
    }
    return all;
  }

 private:
  struct Values {
    Dims integers;
    std::string floats;
    std::vector<std::string> texts;
  };

  static std::string unknown_name(const wire::Field& field) {
    if (field.number != text_proto::kUnknownField) return fmt::format("field {}", field.number);
    return field.text().substr(0, field.bytes().find_first_of(" \t\r\n:{<"));
  }

  static void add_value(const wire::Field& field, const Schema::Member& member, Values& values) {
    if (member.kind == Schema::Kind::f32) return field.append_fixed(values.floats, sizeof(float));
    if (member.kind == Schema::Kind::string) return values.texts.push_back(field.text());
    if (member.kind != Schema::Kind::enumeration) return field.append_integers(values.integers);
    const Schema::Member* word = member.type->find(field.integer());
    values.texts.emplace_back(word != nullptr ? word->name : std::to_string(field.integer()));
  }

  std::map<std::string, Values> values_;
};

}  // namespace

Dims read_shape(std::string_view encoded) {
  Dims dims;
  wire::for_each_field(encoded, "a shape", [&](const wire::Field& field) {
    if (field.number == 1) field.append_integers(dims);
  });
  return dims;
}

Layer::Layer(Bytes encoded, bool is_old) : step_{.encoded = std::move(encoded)} {
  const Schema::Definition& form = layer_form(is_old);
  wire::for_each_field(step_.encoded.view, "a layer", [&](const wire::Field& field) {
    const Schema::Member* member = form.find(field.number);
    if (member == nullptr) return;
    const std::string_view key = member->name;
    if (key == "name") step_.name = field.text();
    if (key == "type") step_.op = is_old ? modern_type(field.integer()) : field.text();
    if (key == "bottom") step_.inputs.push_back(field.text());
    if (key == "top") step_.outputs.push_back(field.text());
    if (key == "blobs") blobs_.push_back(field.bytes());
    if (key == "include") includes_.push_back(field.bytes());
    if (key == "exclude") excludes_.push_back(field.bytes());
    // Another fork may use the number for something else.
    if (key.ends_with("_param") && field.is_packed())
      parameters_.emplace_back(member, field.bytes());
  });
  if (is_old && step_.op.empty()) {
    unsupported("its layers have Caffe's first form, of 2013: convert it with upgrade_net_proto");
  }
  require(!step_.op.empty(), "the layer \"{}\" has no type", step_.name);
}

Tensors Layer::weights() const {
  Tensors tensors;
  for (const std::string_view blob : blobs_) {
    tensors.push_back(at_place(fmt::format("the weights of \"{}\"", name()),
                               [&] { return read_blob(step_.encoded.part(blob)); }));
  }
  return tensors;
}

bool Layer::belongs_to(const State& state) const {
  const auto is_met = [&](std::string_view rule) { return meets(state, rule); };
  return (includes_.empty() || std::ranges::any_of(includes_, is_met)) &&
         std::ranges::none_of(excludes_, is_met);
}

std::vector<Dims> Layer::input_shapes() const {
  std::vector<Dims> shapes;
  for (const auto& [member, encoded] : parameters_) {
    if (member->name != "input_param") continue;
    wire::for_each_field(encoded, "an input", [&](const wire::Field& field) {
      if (field.number == 1) shapes.push_back(read_shape(field.bytes()));
    });
  }
  return shapes;
}

blobs::Step Layer::step(int index) const {
  ParameterReader reader;
  for (const auto& [member, encoded] : parameters_) {
    if (reads_parameters(step_.op, member->name)) reader.add(encoded, *member->type, "");
  }
  blobs::Step step = step_;
  step.index = index;
  step.attributes = reader.attributes();
  return step;
}

std::string encode_layer(const blobs::Step& step, bool is_old) {
  const auto number = [&](std::string_view name) { return layer_form(is_old).find(name)->number; };
  return wire::field(is_old ? 2 : 100,
                     step.encode(number("bottom"), number("top"),
                                 {number("blobs"), number("include"), number("exclude")}));
}

}  // namespace assay::caffe
