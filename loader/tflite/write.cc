// Writes a draft as a new file. See loader/tflite/draft.h.
#include <algorithm>
#include <bit>

#include "ir/convert.h"
#include "ir/strings.h"
#include "loader/packed.h"
#include "loader/tflite/draft.h"
#include "loader/tflite/fields.h"
#include "loader/tflite/operator_names.h"
#include "loader/tflite/signatures.h"
#include "loader/tflite/table_writer.h"

namespace assay::tflite {
namespace writing {

using Part = TableWriter::Part;
using Fields = TableWriter::Fields;

int64_t type_code(DType dtype, bool is_circle) {
  if (is_circle && dtype == DType::u4) return -1;
  for (int code = 0; code < 32 && dtype != DType::unknown; ++code) {
    if (dtype_from_code(code) == dtype) return code;
  }
  unsupported("TFLite has no element type {}", dtype);
}

int64_t builtin_code(const std::string& op, bool is_circle) {
  if (op.starts_with("BUILTIN:")) return std::stoi(op.substr(op.find(':') + 1));
  for (int code = -16; code < 512; ++code) {
    if (builtin_name(code, is_circle) == op.substr(0, op.find(':'))) return code;
  }
  unsupported("there is no operator {}", op);
}

/// A count, then where each string starts and the last one ends, then their bytes.
Bytes stored_strings(const Tensor& tensor) {
  Dims header = {tensor.size(), 4 * (tensor.size() + 2)};
  std::string text;
  for (const int64_t handle : tensor.ints()) {
    text += interned(handle);
    header.push_back(header[1] + std::ssize(text));
  }
  const Tensor numbers = Tensor::from_ints(DType::i32, {std::ssize(header)}, header);
  return Bytes::of(std::string(numbers.bytes().view) + text);
}

int64_t option_number(const OptionField& field, const AttributeValue& value) {
  if (const auto* word = std::get_if<std::string>(&value)) {
    const auto found = std::ranges::find(field.words, *word);
    require(found != field.words.end(), "option \"{}\" cannot be \"{}\"", field.name, *word);
    return found - field.words.begin();
  }
  const auto* integer = std::get_if<int64_t>(&value);
  if (!is_float(field.dtype)) return std::get<int64_t>(value);
  return std::bit_cast<uint32_t>(integer != nullptr ? static_cast<float>(*integer)
                                                    : static_cast<float>(std::get<double>(value)));
}

class FileWriter {
 public:
  explicit FileWriter(const Draft& draft) : is_circle_(draft.format == "circle") {
    if (const auto* file = std::any_cast<FilePtr>(&draft.origin)) file_ = *file;
    buffers_.push_back(out_.table({}));  // tensors without data refer to this one
    subgraphs_.push_back(subgraph(draft));
    for (size_t i = 1; has_calls_ && file_ && i < file_->subgraphs.size(); ++i) {
      subgraphs_.push_back(subgraph(draft_subgraph(file_, file_->subgraphs[i])));
    }
  }

  Bytes finish() {
    using namespace model_field;
    const int64_t version = file_ ? file_->root.scalar<uint32_t>(kVersion) : is_circle_ ? 0 : 3;
    const Part root = out_.table({{{kVersion, version}},
                                  {{kOperatorCodes, out_.tables(codes_)},
                                   {kSubgraphs, out_.tables(subgraphs_)},
                                   {kBuffers, out_.tables(buffers_)}}});
    return out_.finish(root, is_circle_ ? "CIR0" : "TFL3");
  }

 private:
  Part subgraph(const Draft& draft) {
    using namespace sub_graph_field;
    tensors_.clear();
    std::map<std::string, int64_t> index_of = {{"", kNone}};
    const auto indices = [&](const std::vector<std::string>& names) {
      Dims list;
      for (const std::string& name : names) {
        if (!index_of.contains(name)) index_of[name] = add_tensor(name, draft.tensors.at(name));
        list.push_back(index_of[name]);
      }
      return out_.integers(list);
    };
    Fields fields{.parts = {{kInputs, indices(draft.inputs)}}};
    std::vector<Part> nodes;
    for (const DraftNode& one : draft.nodes) {
      nodes.push_back(node(one, {.parts = {{operator_field::kInputs, indices(one.inputs)},
                                           {operator_field::kOutputs, indices(one.outputs)}}}));
    }
    fields.parts[kOutputs] = indices(draft.outputs);
    fields.parts[kOperators] = out_.tables(nodes);
    fields.parts[kTensors] = out_.tables(tensors_);
    fields.parts[kName] =
        out_.text(subgraphs_.empty() ? "main" : std::to_string(subgraphs_.size()));
    return out_.table(fields);
  }

  int64_t add_tensor(const std::string& name, const DraftTensor& tensor) {
    using namespace tensor_field;
    const auto* origin = std::any_cast<TensorOrigin>(&tensor.origin);
    const TensorInfo* old = origin == nullptr ? nullptr : origin->info;
    const bool is_foreign = old != nullptr && old->kind != TensorInfo::Kind::plain;
    if (old != nullptr && !is_foreign && !old->unsupported.empty()) {
      unsupported("tensor \"{}\": {}", name, old->unsupported);
    }
    Fields fields{.parts = {{kName, out_.text(name)}}};
    fields.numbers[kType] =
        is_foreign ? old->table.scalar<int8_t>(kType) : type_code(tensor.type.dtype, is_circle_);
    if (old != nullptr && old->is_variable) fields.numbers[kIsVariable] = 1;
    Shape shape = tensor.type.shape;
    // The reference holds a complex number as a last axis of size 2.
    if (is_foreign) shape = old->saved_dims;
    if (is_foreign && tensor.type.shape.has_rank() && tensor.type.rank() > 0) {
      shape = Dims(tensor.type.dims().begin(), tensor.type.dims().end() - 1);
    }
    add_shape(shape, old, fields);
    fields.parts[kQuantization] = quantization(name, tensor, old);

    Bytes data;
    if (old != nullptr && tensor.constant.data() == origin->constant.data() &&
        (!tensor.constant || tensor.constant.dims() == origin->constant.dims())) {
      data = old->data;
      fields.parts[kSparsity] = sparsity(old->table.table(kSparsity));
    } else if (tensor.constant) {
      const bool is_text = tensor.constant.dtype() == DType::string;
      data = is_text ? stored_strings(tensor.constant) : to_packed(tensor.constant);
    }
    // onert and ONE's tools want a buffer of its own for each tensor.
    constexpr size_t kWeightAlignment = 16;
    fields.numbers[kBuffer] = std::ssize(buffers_);
    const Part bytes = data.size() == 0 ? Part() : out_.vector(data.view, 1, kWeightAlignment);
    buffers_.push_back(out_.table({.parts = {{buffer_field::kData, bytes}}}));
    tensors_.push_back(out_.table(fields));
    return std::ssize(tensors_) - 1;
  }

  void add_shape(const Shape& shape, const TensorInfo* old, Fields& fields) {
    using namespace tensor_field;
    Dims saved = shape.has_rank() ? shape.dims() : Dims();
    if (shape.has_rank()) fields.numbers[kHasRank] = 1;
    if (shape.has_rank() && !shape.is_known()) {
      fields.parts[kShapeSignature] = out_.integers(saved);
      std::ranges::replace(saved, kUnknown, 1);
      if (old != nullptr && may_equal(shape, old->saved_dims)) saved = old->saved_dims;
    }
    fields.parts[kShape] = out_.integers(saved);
  }

  Part quantization(const std::string& name, const DraftTensor& tensor, const TensorInfo* old) {
    using namespace quantization_parameters_field;
    const QuantizationParameters& given = tensor.quantization;
    Fields fields;
    if (old != nullptr && old->quantization == given) {
      const Table table = old->table.table(tensor_field::kQuantization);
      for (const int field : {kMin, kMax}) fields.parts[field] = out_.copy_vector(table, field, 4);
    }
    if (given.block > 0) {
      constexpr int kBlockwise = 2;
      fields.numbers[kDetailsType] = kBlockwise;
      fields.parts[kDetails] = blocks(name, tensor);
    } else if (given) {
      fields.parts[kScale] = out_.floats(given.scales);
      fields.parts[kZeroPoint] = out_.integers(given.zero_points, DType::i64);
      fields.numbers[kQuantizedDimension] = given.axis;
    }
    return out_.table(fields);
  }

  /// The scales of blocks are tensors of their own.
  Part blocks(const std::string& name, const DraftTensor& tensor) {
    using namespace blockwise_quantization_field;
    const QuantizationParameters& given = tensor.quantization;
    const Dims dims = {tensor.type.dim(0), std::ssize(given.scales) / tensor.type.dim(0)};
    const auto add = [&](const char* suffix, const Tensor& values) {
      return add_tensor(name + suffix, {.type = Type::of(values), .constant = values});
    };
    const bool are_halves = std::ranges::all_of(
        given.scales, [](double scale) { return round_to(DType::f16, scale) == scale; });
    const DType stored = are_halves ? DType::f16 : DType::f32;
    Fields fields{{{kScales, add("/scales", Tensor::from_doubles(stored, dims, given.scales))},
                   {kZeroPoints, kNone},
                   {kBlockSize, given.block}}};
    if (std::ranges::count(given.zero_points, 0) < std::ssize(given.zero_points)) {
      fields.numbers[kZeroPoints] =
          add("/zero_points", Tensor::from_ints(DType::i32, dims, given.zero_points));
    }
    return out_.table(fields);
  }

  Part sparsity(const Table& table) {
    if (!table) return {};
    std::vector<Part> levels;
    for (const Table& level : table.tables(sparsity_parameters_field::kDimMetadata)) {
      using namespace dimension_metadata_field;
      Fields fields{numbers_in(level, file_->bytes.view)};
      for (const int field : {kArraySegments, kArrayIndices}) {
        fields.numbers.erase(field);
        const int kind = level.scalar<uint8_t>(field - 1);  // int32, uint16 or uint8
        if (kind == 0) continue;
        const size_t width = kind == 1 ? 4 : kind == 2 ? 2 : 1;
        fields.parts[field] =
            out_.table({.parts = {{0, out_.copy_vector(level.table(field), 0, width)}}});
      }
      levels.push_back(out_.table(fields));
    }
    using namespace sparsity_parameters_field;
    return out_.table({.parts = {{kTraversalOrder, out_.copy_vector(table, kTraversalOrder, 4)},
                                 {kBlockMap, out_.copy_vector(table, kBlockMap, 4)},
                                 {kDimMetadata, out_.tables(levels)}}});
  }

  int64_t code_index(const std::string& op, int version) {
    using namespace operator_code_field;
    const auto [entry, is_new] = code_of_.try_emplace({op, version}, std::ssize(codes_));
    if (!is_new) return entry->second;
    const int64_t code = builtin_code(op, is_circle_);
    Fields fields{{{kDeprecatedBuiltinCode, std::min<int64_t>(code, 127)},
                   {kVersion, version},
                   {kBuiltinCode, code}}};
    if (op.starts_with("CUSTOM:"))
      fields.parts[kCustomCode] = out_.text(op.substr(op.find(':') + 1));
    codes_.push_back(out_.table(fields));
    return entry->second;
  }

  /// `fields` has the inputs and outputs.
  Part node(const DraftNode& draft, Fields fields) {
    using namespace operator_field;
    NewNode fresh = new_node(draft.op);
    fields.numbers[kOpcodeIndex] =
        code_index(draft.op, draft.version > 0 ? draft.version : fresh.version);
    int tag = fresh.options == nullptr ? 0 : fresh.options->tag;
    std::map<std::string, AttributeValue> attributes = draft.attributes;
    Fields options;
    if (const auto* origin = std::any_cast<NodeOrigin>(&draft.origin)) {
      const OperatorInfo& old = *origin->info;
      tag = old.options ? old.options_tag : 0;
      options.numbers = numbers_in(old.options, file_->bytes.view);
      if (!old.custom_options.empty())
        fields.parts[kCustomOptions] = out_.vector(old.custom_options, 1, 16);
      fields.numbers[kCustomOptionsFormat] = old.table.scalar<int8_t>(kCustomOptionsFormat);
      fields.parts[kMutatingVariableInputs] =
          out_.copy_vector(old.table, kMutatingVariableInputs, 1);
      Dims intermediates;
      for (const int index : old.intermediates) {
        const TensorInfo& info = origin->graph->tensors[index];
        intermediates.push_back(add_tensor(info.name, draft_tensor(info)));
      }
      if (!intermediates.empty()) fields.parts[kIntermediates] = out_.integers(intermediates);
    } else {
      for (const auto& [name, code] : fresh.defaults) attributes.try_emplace(name, int64_t{code});
    }
    set_options(tag, std::move(attributes), options);
    if (tag == 0) return out_.table(fields);
    const bool is_second = tag >= kSecondUnion;
    fields.numbers[is_second ? kBuiltinOptions2Type : kBuiltinOptionsType] = tag % kSecondUnion;
    fields.parts[is_second ? kBuiltinOptions2 : kBuiltinOptions] = out_.table(options);
    return out_.table(fields);
  }

  void set_options(int tag, std::map<std::string, AttributeValue> attributes, Fields& options) {
    const auto table = std::ranges::find(option_tables(), tag, &OptionTable::tag);
    for (size_t i = 0; table != option_tables().end() && i < table->fields.size(); ++i) {
      const OptionField& field = table->fields[i];
      options.numbers.erase(field.number);
      has_calls_ = has_calls_ || field.name.find("subgraph") != std::string::npos ||
                   field.name == "called_computations";
      const auto given = attributes.extract(field.name);
      if (given.empty()) continue;
      const AttributeValue& value = given.mapped();
      if (field.dtype == DType::string) {
        options.parts[field.number] = out_.text(std::get<std::string>(value));
      } else if (!field.is_vector) {
        options.numbers[field.number] = option_number(field, value);
      } else if (is_float(field.dtype)) {
        options.parts[field.number] = out_.floats(std::get<std::vector<double>>(value));
      } else {
        options.parts[field.number] = out_.integers(std::get<Dims>(value), field.dtype);
      }
    }
    if (!attributes.empty()) invalid("there is no option \"{}\"", attributes.begin()->first);
  }

  bool is_circle_;
  FilePtr file_;
  TableWriter out_;
  std::vector<Part> buffers_;
  std::vector<Part> codes_;
  std::map<std::pair<std::string, int>, int64_t> code_of_;
  std::vector<Part> subgraphs_;
  std::vector<Part> tensors_;  // of the subgraph being written
  bool has_calls_ = false;
};

}  // namespace writing

Bytes write_draft(const Draft& draft) { return writing::FileWriter(draft).finish(); }

}  // namespace assay::tflite
