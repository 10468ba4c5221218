#include "loader/tflite/signatures.h"

#include <algorithm>

namespace assay::tflite {
namespace naming {

/// A file names neither the operands of an operator nor its table of options. An operand without a
/// type is in the group of the usual f32, and so is a result.
struct Row {
  std::string_view ops;
  std::string_view operands;
  std::string_view options = {};  // the table, then "name=default" or "name!" for a required one
  std::string_view results = "output";
};

// Operators with subgraphs, state, resources or complex numbers need more than one node's worth of
// model, and have no row.
// clang-format off
constexpr Row kRows[] = {
    {"ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOG LOGISTIC LOG_SOFTMAX MATRIX_DIAG NEG RELU RELU6 "
     "RELU_0_TO_1 RELU_N1_TO_1 ROUND RSQRT SIGN SIN SQRT SQUARE TANH ZEROS_LIKE BITCAST", "input"},
    {"ATAN2 FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM POW SQUARED_DIFFERENCE STABLEHLO_ADD "
     "STABLEHLO_MAXIMUM STABLEHLO_MINIMUM STABLEHLO_MULTIPLY", "lhs rhs"},
    {"BITWISE_XOR RIGHT_SHIFT BROADCAST_ARGS", "lhs:i32:T rhs:i32:T"},
    {"EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL", "lhs rhs", "", "output:bool"},
    {"LOGICAL_AND LOGICAL_OR", "lhs:bool:T rhs:bool:T"},
    {"LOGICAL_NOT", "input:bool:T"},
    {"ADD", "lhs rhs", "Add"},
    {"SUB", "lhs rhs", "Sub"},
    {"MUL", "lhs rhs", "Mul"},
    {"DIV", "lhs rhs", "Div"},
    {"ADD_N", "inputs*"},
    {"PRELU", "input alpha"},
    {"LEAKY_RELU", "input", "LeakyRelu alpha!"},
    {"GELU", "input", "Gelu"},
    {"SOFTMAX", "input", "Softmax beta=1"},
    {"L2_NORMALIZATION", "input", "L2Norm"},
    {"LOCAL_RESPONSE_NORMALIZATION", "input", "LocalResponseNormalization radius! bias=1 alpha=1 beta!"},
    {"CAST", "input", "Cast", "output::out_data_type"},
    {"QUANTIZE", "input", "", "output:i8"},
    {"DEQUANTIZE", "input:i8:T", "", "output:f32"},
    {"FAKE_QUANT", "input", "FakeQuant min! max! num_bits=8"},
    {"BUCKETIZE", "input", "Bucketize boundaries!", "output:i32"},

    {"CONV_2D", "input filter bias?:f32:B", "Conv2D"},
    {"DEPTHWISE_CONV_2D", "input filter bias?:f32:B", "DepthwiseConv2D depth_multiplier=1"},
    {"CONV_3D", "input filter bias?:f32:B", "Conv3D"},
    {"TRANSPOSE_CONV", "output_shape:i32 weights:f32:W input bias?:f32:B", "TransposeConv"},
    {"CONV_3D_TRANSPOSE", "output_shape:i32 filter input bias?:f32:B", "Conv3D"},
    {"FULLY_CONNECTED", "input filter bias?:f32:B", "FullyConnected"},
    {"BATCH_MATMUL", "x y", "BatchMatMul"},
    {"AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D", "input", "Pool2D filter_width! filter_height!"},
    {"RESIZE_BILINEAR", "input size:i32", "ResizeBilinear"},
    {"RESIZE_NEAREST_NEIGHBOR", "input size:i32", "ResizeNearestNeighbor"},

    {"MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD", "input axes:i32", "Reducer"},
    {"REDUCE_ALL REDUCE_ANY", "input:bool:T axes:i32", "Reducer"},
    {"ARG_MAX", "input dim:i32", "ArgMax output_type=2", "output::output_type"},
    {"ARG_MIN", "input dim:i32", "ArgMin output_type=2", "output::output_type"},
    {"CUMSUM", "input axis:i32", "Cumsum"},
    {"TOPK_V2", "input k:i32", "", "values indices:i32"},
    {"UNIQUE", "input", "Unique", "output idx::idx_out_type"},
    {"SEGMENT_SUM", "input segment_ids:i32"},
    {"UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM",
     "input segment_ids:i32 num_segments:i32"},
    {"NON_MAX_SUPPRESSION_V4", "boxes scores max_output_size:i32 iou_threshold score_threshold", "",
     "selected_indices:i32 valid_outputs:i32"},
    {"NON_MAX_SUPPRESSION_V5", "boxes scores max_output_size:i32 iou_threshold score_threshold soft_nms_sigma",
     "", "selected_indices:i32 selected_scores valid_outputs:i32"},

    {"RESHAPE", "input shape?:i32", "Reshape"},
    {"SQUEEZE", "input", "Squeeze"},
    {"EXPAND_DIMS", "input dim:i32"},
    {"TRANSPOSE", "input perm:i32"},
    {"BROADCAST_TO", "input shape:i32"},
    {"TILE", "input multiples:i32"},
    {"CONCATENATION", "values*", "Concatenation"},
    {"PACK", "values*", "Pack values_count!"},
    {"UNPACK", "input", "Unpack num!", "outputs*"},
    {"SPLIT", "split_dim:i32 value", "Split num_splits!", "outputs*"},
    {"SPLIT_V", "value size_splits:i32 split_dim:i32", "SplitV num_splits!", "outputs*"},
    {"SLICE", "input begin:i32 size:i32"},
    {"STRIDED_SLICE", "input begin:i32 end:i32 strides:i32", "StridedSlice"},
    {"DYNAMIC_UPDATE_SLICE", "operand update start_indices:i32"},
    {"PAD", "input padding:i32"},
    {"PADV2", "input padding:i32 constant_values"},
    {"MIRROR_PAD", "input pad:i32", "MirrorPad"},
    {"STABLEHLO_PAD", "operand padding_value", "StablehloPad edge_padding_low! edge_padding_high! interior_padding!"},
    {"DILATE", "input dilations:i32 padding_value"},
    {"REVERSE_V2", "input axis:i32"},
    {"REVERSE_SEQUENCE", "input seq_lengths:i32", "ReverseSequence seq_dim!"},
    {"DEPTH_TO_SPACE", "input", "DepthToSpace block_size!"},
    {"SPACE_TO_DEPTH", "input", "SpaceToDepth block_size!"},
    {"BATCH_TO_SPACE_ND", "input block_shape:i32 crops:i32"},
    {"SPACE_TO_BATCH_ND", "input block_shape:i32 paddings:i32"},
    {"MATRIX_SET_DIAG", "input diagonal"},
    {"SELECT SELECT_V2", "condition:bool x y"},
    {"WHERE", "condition:bool", "", "index:i64"},
    {"GATHER", "params indices:i32", "Gather"},
    {"GATHER_ND", "params indices:i32"},
    {"STABLEHLO_GATHER", "operand start_indices:i32", "StablehloGather slice_sizes!"},
    {"SCATTER_ND", "indices:i32 updates shape:i32"},
    {"SPARSE_TO_DENSE", "sparse_indices:i32 output_shape:i32 sparse_values default_value", "SparseToDense"},
    {"EMBEDDING_LOOKUP", "lookup:i32 value"},
    {"EMBEDDING_LOOKUP_SPARSE", "ids:i32 indices:i32 dense_shape:i32 weights value", "EmbeddingLookupSparse"},
    {"HASHTABLE_LOOKUP", "lookup:i32 keys:i32 value", "", "output hits:u8"},
    {"ONE_HOT", "indices:i32 depth:i32 on_value off_value", "OneHot axis=-1"},
    {"FILL", "dims:i32 value"},
    {"RANGE", "start limit delta"},
    {"SHAPE", "input", "Shape out_type=2", "output::out_type"},
    {"RANK", "input", "", "output:i32"},
    {"LSH_PROJECTION", "hash input:i32 weight?", "LSHProjection type!", "output:i32"},
    {"SKIP_GRAM", "input:string:T", "SkipGram ngram_size!"},
};
// clang-format on

const Row* row_of(const std::string& op) {
  const Row* row = std::ranges::find_if(
      kRows, [&](const Row& one) { return std::ranges::count(split_at(one.ops, ' '), op) > 0; });
  return row == std::end(kRows) ? nullptr : row;
}

std::vector<OperandSpec> specs(std::string_view text) {
  std::vector<OperandSpec> all = parse_operand_specs(text);
  for (OperandSpec& one : all) {
    if (one.dtype != DType::unknown || !one.group.empty()) continue;
    one.dtype = DType::f32;
    one.group = "T";
  }
  return all;
}

AttributeKind kind_of(const OptionField& field) {
  if (field.dtype == DType::string || !field.words.empty()) return AttributeKind::text;
  if (is_float(field.dtype)) return field.is_vector ? AttributeKind::reals : AttributeKind::real;
  return field.is_vector ? AttributeKind::integers : AttributeKind::integer;
}

}  // namespace naming

std::vector<std::string> operators_with_signatures() {
  std::vector<std::string> names;
  for (const naming::Row& row : naming::kRows) {
    for (std::string& op : split_at(row.ops, ' ')) names.push_back(std::move(op));
  }
  std::ranges::sort(names);
  return names;
}

NewNode new_node(const std::string& op) {
  NewNode node{.version = op == "BROADCAST_TO" ? 2 : 1};  // its first version was withdrawn
  const naming::Row* row = naming::row_of(op);
  if (row == nullptr || row->options.empty()) return node;
  const std::vector<std::string> words = split_at(row->options, ' ');
  node.options = &*std::ranges::find(option_tables(), words[0], &OptionTable::name);
  for (const OptionField& field : node.options->fields) {
    if (field.name.starts_with("stride_")) node.defaults[field.name] = 1;
  }
  for (const std::string& word : words) {
    const std::vector<std::string> parts = split_at(word, '=');
    if (parts.size() == 2) node.defaults[parts[0]] = std::stoi(parts[1]);
  }
  return node;
}

OperatorSignature signature_of(const std::string& op, int version) {
  const naming::Row& row = *naming::row_of(op);
  const NewNode node = new_node(op);
  OperatorSignature signature{.version = version == 0 ? node.version : version,
                              .operands = naming::specs(row.operands),
                              .results = naming::specs(row.results),
                              .declares_results = true};
  if (node.options == nullptr) return signature;
  for (const OptionField& field : node.options->fields) {
    AttributeSpec spec{.name = field.name, .kind = naming::kind_of(field), .words = field.words};
    spec.is_required = std::ranges::count(split_at(row.options, ' '), field.name + "!") > 0;
    const int code =
        node.defaults.contains(field.name) ? node.defaults.at(field.name) : field.otherwise;
    if (!spec.is_required && !field.is_vector && field.dtype != DType::string) {
      spec.otherwise = field.words.empty() ? std::to_string(code) : field.words[code];
    }
    signature.attributes.push_back(std::move(spec));
  }
  return signature;
}

}  // namespace assay::tflite
