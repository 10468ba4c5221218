#include "loader/caffe2/fills.h"

#include <algorithm>
#include <cctype>

#include "kernels/blocks.h"

namespace assay::caffe2 {

const std::map<std::string, DType>& given_fills() {
  static const std::map<std::string, DType> kTypes = {
      {"GivenTensorFill", DType::f32},         {"GivenTensorDoubleFill", DType::f64},
      {"GivenTensorBoolFill", DType::boolean}, {"GivenTensorInt16Fill", DType::i16},
      {"GivenTensorIntFill", DType::i32},      {"GivenTensorInt64Fill", DType::i64},
      {"Int8GivenIntTensorFill", DType::i32},  {"GivenTensorByteStringToUInt8Fill", DType::u8},
      {"Int8GivenTensorFill", DType::u8},
  };
  return kTypes;
}

Tensor given_tensor(blobs::BlobNode& node) {
  node.ignore({"values", "Y_scale", "Y_zero_point"});
  const DType dtype = type_argument(node, "dtype", given_fills().at(node.step().op));
  const blobs::Attribute* values = node.step().find("values");
  require(values != nullptr, "\"values\" is missing");
  Tensor flat = values->reals;
  if (!values->texts.empty()) {
    flat = Tensor::over(DType::u8, {std::ssize(values->texts[0])}, Bytes::of(values->texts[0]));
  }
  if (!flat) flat = Tensor::of_sizes(values->integers);
  const Dims dims = node.integers("shape");
  require(
      std::ranges::all_of(dims, [](Dim size) { return size >= 0; }) && product(dims) == flat.size(),
      "it has {} values for the shape {}", flat.size(), list_text(dims));
  return converted(flat, dtype).reshaped(dims);
}

Tensor fill_value(blobs::BlobNode& node) {
  const blobs::Attribute* value = node.step().find("value");
  const bool is_whole = value != nullptr && !value->integers.empty();
  const DType dtype = type_argument(node, "dtype", is_whole ? DType::i64 : DType::f32);
  return is_whole ? Tensor::from_ints(dtype, {}, {node.integers("value").back()})
                  : Tensor::scalar(dtype, node.real("value", 0));
}

DType type_argument(blobs::BlobNode& node, std::string_view name, DType otherwise) {
  struct Row {
    int64_t code;
    std::string_view word;
    DType dtype;
  };
  constexpr Row kRows[] = {
      {1, "float", DType::f32},   {2, "int32", DType::i32},  {5, "bool", DType::boolean},
      {6, "uint8", DType::u8},    {7, "int8", DType::i8},    {8, "uint16", DType::u16},
      {9, "int16", DType::i16},   {10, "int64", DType::i64}, {12, "float16", DType::f16},
      {13, "double", DType::f64},
  };
  if (!node.has(name)) return otherwise;
  const bool is_word = !node.step().find(name)->texts.empty();
  std::string word = is_word ? node.text(name, "") : std::to_string(node.integer(name));
  for (char& c : word) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  for (const Row& row : kRows) {
    if (word == row.word || word == std::to_string(row.code)) return row.dtype;
  }
  unsupported("the element type {} is not supported", word);
}

}  // namespace assay::caffe2
