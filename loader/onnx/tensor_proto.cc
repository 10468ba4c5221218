#include "loader/onnx/tensor_proto.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>

#include "ir/strings.h"
#include "loader/packed.h"
#include "loader/wire.h"

namespace assay::onnx {
namespace {

namespace fs = std::filesystem;

// By code. 14 and 15 are the complex types.
constexpr std::array kTypeCodes = {
    DType::unknown,    DType::f32,  DType::u8,       DType::i8,         DType::u16,
    DType::i16,        DType::i32,  DType::i64,      DType::string,     DType::boolean,
    DType::f16,        DType::f64,  DType::u32,      DType::u64,        DType::unknown,
    DType::unknown,    DType::bf16, DType::f8e4m3fn, DType::f8e4m3fnuz, DType::f8e5m2,
    DType::f8e5m2fnuz, DType::u4,   DType::i4,       DType::f4e2m1,     DType::f8e8m0,
    DType::u2,         DType::i2};

// clang-format off
enum TensorField : uint8_t {
  kDims = 1, kDataType = 2, kFloatData = 4, kInt32Data = 5, kStringData = 6, kInt64Data = 7,
  kTensorName = 8, kRawData = 9, kDoubleData = 10, kUint64Data = 11, kExternalData = 13,
  kDataLocation = 14,
};
// clang-format on

struct TensorMessage {
  std::string name;
  Dims dims;
  int64_t code = 0;
  std::optional<std::string_view> raw;
  std::string fixed;
  std::vector<int64_t> integers;
  std::vector<std::string> strings;
  bool is_external = false;
  std::map<std::string, std::string> external;
};

TensorMessage parse_tensor(std::string_view bytes) {
  TensorMessage message;
  wire::for_each_field(bytes, "a tensor", [&](const wire::Field& field) {
    const uint32_t number = field.number;
    if (number == kDims) field.append_integers(message.dims);
    if (number == kDataType) message.code = field.integer();
    if (number == kTensorName) message.name = field.text();
    if (number == kRawData) message.raw = field.bytes();
    if (number == kFloatData) field.append_fixed(message.fixed, sizeof(float));
    if (number == kDoubleData) field.append_fixed(message.fixed, sizeof(double));
    if (number == kStringData) message.strings.push_back(field.text());
    if (number == kDataLocation) message.is_external = field.integer() == 1;
    if (number == kInt32Data || number == kInt64Data || number == kUint64Data) {
      field.append_integers(message.integers);
    }
    if (number == kExternalData) {
      std::array<std::string, 3> entry;
      wire::for_each_field(field.bytes(), "an external data entry", [&](const wire::Field& part) {
        if (part.number < entry.size()) entry[part.number] = part.text();
      });
      message.external[entry[1]] = entry[2];
    }
  });
  return message;
}

Bytes external_bytes(const TensorMessage& message, size_t size, ExternalFiles* files) {
  const auto number = [&](const char* key, size_t otherwise) {
    const auto entry = message.external.find(key);
    if (entry == message.external.end()) return otherwise;
    const std::string& text = entry->second;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), otherwise);
    require(error == std::errc() && *end == 0, "its external {} is \"{}\"", key, text);
    return otherwise;
  };
  require(files != nullptr, "its data is in another file");
  require(message.external.contains("location"), "its external data has no location");
  const std::string& location = message.external.at("location");
  const Bytes& file = files->open(location);
  const size_t offset = number("offset", 0);
  const size_t stated = number("length", 0);
  const size_t length = stated == 0 ? size : stated;
  require(offset <= file.size() && length <= file.size() - offset,
          "{} is truncated: it has {} bytes, and this tensor needs {} from byte {}", location,
          file.size(), length, offset);
  return file.part(file.view.substr(offset, length));
}

Tensor decode(TensorMessage& message, const Bytes& owner, ExternalFiles* files) {
  const DType dtype = dtype_from_code(message.code);
  const Dims& dims = message.dims;
  for (const Dim size : dims) require(size >= 0, "it has the size {}", size);
  if (dtype == DType::string) return Tensor::from_strings(dims, message.strings);
  if (message.is_external) {
    return from_packed(dtype, dims, external_bytes(message, packed_size(dtype, dims), files));
  }
  if (message.raw) return from_packed(dtype, dims, owner.part(*message.raw));
  // Small floats keep their bits in an integer, and so does each byte of packed elements.
  for (const int64_t value : message.integers) {
    message.fixed.append(reinterpret_cast<const char*>(&value), byte_width(dtype));
  }
  return from_packed(dtype, dims, Bytes::of(std::move(message.fixed)));
}

bool lies_within(const fs::path& folder, const fs::path& file) {
  const fs::path relative = file.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

}  // namespace

DType dtype_from_code(int64_t code) {
  require(code > 0, "the element type is not set");
  if (code == 14 || code == 15) unsupported("complex numbers are not supported");
  if (code >= std::ssize(kTypeCodes)) unsupported("element type {} is not supported", code);
  return kTypeCodes[code];
}

int64_t code_of(DType dtype) {
  return std::find(kTypeCodes.begin(), kTypeCodes.end(), dtype) - kTypeCodes.begin();
}

const Bytes& ExternalFiles::open(const std::string& location) {
  const fs::path relative = fs::path(location).lexically_normal();
  if (const auto found = opened_.find(relative); found != opened_.end()) return found->second;
  return at_place("external data \"" + location + "\"", [&]() -> const Bytes& {
    require(!relative.empty() && relative.is_relative() && *relative.begin() != ".." &&
                location.find('\0') == std::string::npos,
            "it lies outside the model's folder");
    // A download cache links each file of a model into one folder, which then counts as its own.
    std::error_code ignored;
    const fs::path model = fs::absolute(model_path_, ignored);
    const fs::path folder = fs::weakly_canonical(model.parent_path(), ignored);
    const fs::path file = fs::weakly_canonical(folder / relative, ignored);
    require(lies_within(folder, file) ||
                file.parent_path() == fs::weakly_canonical(model, ignored).parent_path(),
            "it links to a file outside the model's folder");
    return opened_.emplace(relative, Bytes::map_file(file)).first->second;
  });
}

NamedTensor read_tensor(const Bytes& message, ExternalFiles* files) {
  TensorMessage parsed = parse_tensor(message.view);
  return {parsed.name, at_place("tensor \"" + parsed.name + "\"", [&] {
            Tensor tensor = decode(parsed, message, files);
            if (tensor.dtype() != DType::boolean) return tensor;
            return Tensor::from_ints(DType::boolean, tensor.dims(), tensor.ints());  // only 0 and 1
          })};
}

NamedTensor read_sparse_tensor(const Bytes& message, ExternalFiles* files) {
  NamedTensor values;
  Tensor indices;
  Dims dims;
  wire::for_each_field(message.view, "a sparse tensor", [&](const wire::Field& field) {
    if (field.number == 1) values = read_tensor(message.part(field.bytes()), files);
    if (field.number == 2) indices = read_tensor(message.part(field.bytes()), files).tensor;
    if (field.number == 3) field.append_integers(dims);
  });
  require(static_cast<bool>(values.tensor), "a sparse tensor has no values");
  return {values.name, at_place("sparse tensor \"" + values.name + "\"", [&] {
            Tensor dense = Tensor::zeros(values.tensor.dtype(), dims);
            const int64_t count = values.tensor.size();
            const Dims bounds = indices.rank() == 2 ? dims : Dims{dense.size()};
            require(indices.size() == count * std::ssize(bounds), "{} values have the indices {}",
                    count, indices);
            const int width = byte_width(dense.dtype());
            for (int64_t i = 0, next = 0; i < count; ++i) {
              int64_t position = 0;
              for (const Dim bound : bounds) {
                const int64_t index = indices.int_at(next++);
                require(index >= 0 && index < bound, "index {} is out of range", index);
                position = position * bound + index;
              }
              std::copy_n(values.tensor.data() + i * width, width,
                          dense.mutable_data() + position * width);
            }
            return dense;
          })};
}

std::string write_tensor(const std::string& name, const Tensor& tensor) {
  std::string message;
  for (const Dim size : tensor.dims()) message += wire::field(kDims, size);
  message += wire::field(kDataType, code_of(tensor.dtype()));
  if (tensor.dtype() == DType::string) {
    for (const int64_t handle : tensor.ints())
      message += wire::field(kStringData, interned(handle));
    return message + wire::field(kTensorName, name);
  }
  message += wire::field(kTensorName, name);
  return message + wire::field(kRawData, to_packed(tensor).view);
}

}  // namespace assay::onnx
