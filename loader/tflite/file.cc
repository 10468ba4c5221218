#include "loader/tflite/file.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "loader/tflite/constants.h"
#include "loader/tflite/fields.h"
#include "loader/tflite/operator_names.h"

namespace assay::tflite {
namespace {

enum TypeCode : uint8_t { kComplex64 = 8, kComplex128 = 11, kResource = 13 };

template <class T>
const T& item(const std::vector<T>& list, int64_t index, std::string_view what) {
  require(index >= 0 && index < std::ssize(list), "there is no {} {}", what, index);
  return list[index];
}

std::vector<int> tensor_list(const Table& table, int field, const SubgraphInfo& graph,
                             bool may_leave_out = false) {
  std::vector<int> list = table.numbers<int32_t, int>(field);
  for (const int index : list) {
    if (index != kNone || !may_leave_out) item(graph.tensors, index, "tensor");
  }
  return list;
}

/// The first tensor with a name keeps it, and inputs and outputs come first.
void make_names_unique(SubgraphInfo& graph) {
  std::vector<int> order = graph.inputs;
  order.insert(order.end(), graph.outputs.begin(), graph.outputs.end());
  for (int i = 0; i < std::ssize(graph.tensors); ++i) order.push_back(i);
  std::unordered_set<std::string> taken = {""};
  std::vector<bool> keeps_name(graph.tensors.size());
  for (const int i : order) {
    if (taken.insert(graph.tensors[i].name).second) keeps_name[i] = true;
  }
  for (size_t i = 0; i < keeps_name.size(); ++i) {
    if (keeps_name[i]) continue;
    std::string& name = graph.tensors[i].name;
    if (name.empty()) name = "tensor";
    do {
      name += fmt::format("#{}", i);
    } while (!taken.insert(name).second);
  }
}

Shape declared_shape(const Table& tensor, const Dims& saved) {
  require(saved.size() <= kMaxRank, "its rank is {}", saved.size());
  // Old converters wrote no sizes for a tensor whose shape they did not know.
  if (saved.empty() && tensor.scalar<uint8_t>(tensor_field::kHasRank) == 0) return {};
  Dims dims = saved;
  const Dims signature = tensor.numbers<int32_t>(tensor_field::kShapeSignature);
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    require(dims[axis] >= kUnknown, "its shape is {}", list_text(saved));
    if (signature.size() == dims.size() && signature[axis] < 0) dims[axis] = kUnknown;
  }
  return dims;
}

QuantizationParameters read_quantization(const Table& table, const Dims& dims) {
  using namespace quantization_parameters_field;
  QuantizationParameters found{table.numbers<float, double>(kScale),
                               table.numbers<int64_t>(kZeroPoint)};
  if (std::ranges::all_of(found.scales, [](double scale) { return scale == 0; })) return {};
  for (const double scale : found.scales) {
    require(std::isfinite(scale) && scale >= 0, "its scale is {}", scale);
  }
  for (const int64_t zero : found.zero_points) {
    require(zero == static_cast<int32_t>(zero), "its zero point is {}", zero);
  }
  const Dim count = std::ssize(found.scales);
  if (found.zero_points.size() <= 1) {
    found.zero_points.assign(count, found.zero_points.empty() ? 0 : found.zero_points.front());
  }
  require(std::ssize(found.zero_points) == count, "it has {} scales, but {} zero points", count,
          found.zero_points.size());
  if (count == 1) return found;
  // Some converters give a bias the channel axis of its weights.
  found.axis = dims.size() == 1 ? 0 : table.scalar<int32_t>(kQuantizedDimension);
  require(found.axis >= 0 && found.axis < std::ssize(dims) && dims[found.axis] == count,
          "it has {} scales along axis {}, but its shape is {}", count, found.axis,
          dims_text(dims));
  return found;
}

/// Scales that are kept in another tensor, one for each block of the last axis.
void read_blockwise(const SubgraphInfo& graph, bool is_circle, TensorInfo& tensor) {
  constexpr int kBlockwise = 2;
  const Table table = tensor.table.table(tensor_field::kQuantization);
  const int kind = table.scalar<uint8_t>(quantization_parameters_field::kDetailsType);
  if (kind == 0) return;
  using namespace blockwise_quantization_field;
  const Table details = table.table(quantization_parameters_field::kDetails);
  if (kind != kBlockwise || is_circle || details.target(kBlockShape) != nullptr) {
    tensor.unsupported = "its kind of quantization is not supported";
    return;
  }
  const auto values = [&](int field) {
    return constant_of(item(graph.tensors, details.scalar<int32_t>(field), "tensor"));
  };
  QuantizationParameters& found = tensor.quantization;
  found = {.scales = values(kScales).doubles(), .block = details.scalar<int32_t>(kBlockSize)};
  found.zero_points = details.scalar<int32_t>(kZeroPoints) < 0 ? Dims(found.scales.size())
                                                               : values(kZeroPoints).ints();
  require(found.block > 0 && found.zero_points.size() == found.scales.size() &&
              found.block * std::ssize(found.scales) == product(tensor.saved_dims),
          "{} blocks of {} do not fill its shape, {}", found.scales.size(), found.block,
          dims_text(tensor.saved_dims));
}

class Parser {
 public:
  explicit Parser(const File& file)
      : file_(file),
        buffers_(file.root.tables(model_field::kBuffers)),
        codes_(file.root.tables(model_field::kOperatorCodes)) {}

  SubgraphInfo subgraph(const Table& table) const {
    SubgraphInfo graph{.table = table};
    for (const Table& one : table.tables(sub_graph_field::kTensors)) {
      at_place(fmt::format("tensor {}", graph.tensors.size()),
               [&] { graph.tensors.push_back(tensor(one)); });
    }
    graph.inputs = tensor_list(table, sub_graph_field::kInputs, graph);
    graph.outputs = tensor_list(table, sub_graph_field::kOutputs, graph);
    make_names_unique(graph);
    for (TensorInfo& one : graph.tensors) {
      at_place(one.name, [&] { read_blockwise(graph, file_.is_circle, one); });
    }
    for (const Table& one : table.tables(sub_graph_field::kOperators)) {
      at_place(fmt::format("node #{}", graph.operators.size()),
               [&] { graph.operators.push_back(node(one, graph)); });
    }
    return graph;
  }

 private:
  /// Data may lie after the flatbuffer, at an offset from the start of the file.
  std::string_view data(const Table& table, int inside, int offset_field, int size_field) const {
    const auto offset = table.scalar<uint64_t>(offset_field);
    if (offset <= 1) return table.bytes(inside);
    const auto size = table.scalar<uint64_t>(size_field);
    require(offset <= file_.bytes.size() && size <= file_.bytes.size() - offset,
            "the file is damaged or cut short: {} bytes at {} lie past its end", size, offset);
    return file_.bytes.view.substr(offset, size);
  }

  TensorInfo tensor(const Table& table) const {
    using namespace tensor_field;
    TensorInfo info{.name = std::string(table.bytes(kName)), .table = table};
    const auto code = table.scalar<int8_t>(kType);
    info.saved_dims = table.numbers<int32_t>(kShape);
    info.type = {dtype_from_code(code, file_.is_circle), declared_shape(table, info.saved_dims)};
    info.is_variable = table.scalar<uint8_t>(kIsVariable) != 0;
    if (code == kComplex64 || code == kComplex128) {
      info.kind = TensorInfo::Kind::complex;
    } else if (code == kResource) {
      info.kind = TensorInfo::Kind::resource;
    } else if (info.type.dtype == DType::unknown) {
      info.kind = TensorInfo::Kind::other;
      info.unsupported = fmt::format("its element type, {}, is not supported", code);
    }
    if (info.kind != TensorInfo::Kind::plain) info.type = {};
    if (is_integer(info.type.dtype)) {
      info.quantization = read_quantization(table.table(kQuantization), info.saved_dims);
    }
    if (const auto buffer = table.scalar<uint32_t>(kBuffer); buffer != 0) {
      info.data = file_.bytes.part(data(item(buffers_, buffer, "buffer"), buffer_field::kData,
                                        buffer_field::kOffset, buffer_field::kSize));
    }
    if (info.kind == TensorInfo::Kind::complex && info.data.size() > 0) {
      info.unsupported = "complex constants are not supported";
    }
    // The two formats use this field differently.
    if (file_.is_circle && table.scalar<uint8_t>(kExternalBuffer) != 0) {
      info.unsupported = "compressed weights are not supported";
    } else if (!file_.is_circle && table.scalar<uint32_t>(kExternalBuffer) != 0) {
      info.unsupported = "weights in another file are not supported";
    }
    return info;
  }

  std::string name_of(const Table& code) const {
    using namespace operator_code_field;
    constexpr int kSeeWideCode = 127;
    const auto narrow = code.scalar<int8_t>(kDeprecatedBuiltinCode);
    const auto wide = code.scalar<int32_t>(kBuiltinCode);
    // Circle's own operators have negative codes, which old files hold only in the narrow field.
    const bool is_narrow = file_.is_circle && narrow < 0;
    const int number = is_narrow                               ? narrow
                       : narrow == kSeeWideCode || narrow == 0 ? wide
                                                               : std::max<int>(narrow, wide);
    const std::string name = builtin_name(number, file_.is_circle);
    return name == "CUSTOM" ? fmt::format("CUSTOM:{}", code.bytes(kCustomCode)) : name;
  }

  OperatorInfo node(const Table& table, const SubgraphInfo& graph) const {
    using namespace operator_field;
    const Table& code = item(codes_, table.scalar<uint32_t>(kOpcodeIndex), "operator code");
    OperatorInfo info{.index = static_cast<int>(graph.operators.size()),
                      .op = name_of(code),
                      .version = code.scalar<int32_t>(operator_code_field::kVersion, 1),
                      .inputs = tensor_list(table, kInputs, graph, true),
                      .outputs = tensor_list(table, kOutputs, graph),
                      .intermediates = tensor_list(table, kIntermediates, graph),
                      .options_tag = table.scalar<uint8_t>(kBuiltinOptionsType),
                      .options = table.table(kBuiltinOptions),
                      .custom_options = data(table, kCustomOptions, kLargeCustomOptionsOffset,
                                             kLargeCustomOptionsSize),
                      .table = table};
    if (const int second = table.scalar<uint8_t>(kBuiltinOptions2Type); second != 0) {
      info.options_tag = kSecondUnion + second;
      info.options = table.table(kBuiltinOptions2);
    }
    return info;
  }

  const File& file_;
  std::vector<Table> buffers_;
  std::vector<Table> codes_;
};

Signature read_signature(const Table& table, const File& file) {
  using namespace signature_def_field;
  Signature signature{std::string(table.bytes(kSignatureKey)),
                      table.scalar<int32_t>(kSubgraphIndex)};
  const SubgraphInfo& graph = item(file.subgraphs, signature.subgraph, "subgraph");
  for (const int side : {kInputs, kOutputs}) {
    for (const Table& entry : table.tables(side)) {
      const auto tensor = entry.scalar<int32_t>(tensor_map_field::kTensorIndex);
      item(graph.tensors, tensor, "tensor");
      signature.tensors.emplace_back(entry.bytes(tensor_map_field::kName), tensor);
    }
  }
  return signature;
}

}  // namespace

double TensorInfo::scale() const {
  require(quantization.scales.size() == 1, "\"{}\" must have one scale, not {}", name,
          quantization.scales.size());
  return quantization.scales[0];
}

int64_t TensorInfo::zero_point() const {
  require(quantization.zero_points.size() == 1, "\"{}\" must have one zero point, not {}", name,
          quantization.zero_points.size());
  return quantization.zero_points[0];
}

DType dtype_from_code(int code, bool is_circle) {
  using enum DType;
  constexpr DType kByCode[] = {f32,     f16, i32,  u8,      i64, string,   boolean, i16,
                               unknown, i8,  f64,  unknown, u64, unknown,  unknown, u32,
                               u16,     i4,  bf16, i2,      u4,  f8e4m3fn, f8e5m2};
  if (is_circle && code == -1) return u4;
  return code >= 0 && code < std::ssize(kByCode) ? kByCode[code] : unknown;
}

File parse_file(const Bytes& bytes) {
  File file{bytes, bytes.view.substr(4, 4) == "CIR0", Table::root(bytes.view)};
  const Parser parser(file);
  for (const Table& table : file.root.tables(model_field::kSubgraphs)) {
    at_place(fmt::format("subgraph {}", file.subgraphs.size()),
             [&] { file.subgraphs.push_back(parser.subgraph(table)); });
  }
  require(!file.subgraphs.empty(), "the model has no graph");
  for (const Table& table : file.root.tables(model_field::kSignatureDefs)) {
    at_place("signatures", [&] { file.signatures.push_back(read_signature(table, file)); });
  }
  return file;
}

}  // namespace assay::tflite
