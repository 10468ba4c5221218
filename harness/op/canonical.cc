#include "harness/op/canonical.h"

#include <algorithm>

#include "kernels/elementwise/binary.h"
#include "kernels/elementwise/convert.h"
#include "kernels/elementwise/quantize.h"
#include "kernels/elementwise/unary.h"
#include "kernels/indexing/gather.h"
#include "kernels/indexing/gather_elements.h"
#include "kernels/indexing/scatter.h"
#include "kernels/indexing/search.h"
#include "kernels/indexing/top_k.h"
#include "kernels/linear/conv.h"
#include "kernels/linear/conv_transpose.h"
#include "kernels/linear/det.h"
#include "kernels/linear/dft.h"
#include "kernels/linear/matmul.h"
#include "kernels/movement/movement.h"
#include "kernels/movement/pad.h"
#include "kernels/movement/shapes.h"
#include "kernels/reduction/arg_reduce.h"
#include "kernels/reduction/cumulative.h"
#include "kernels/reduction/normalize.h"
#include "kernels/reduction/pool.h"
#include "kernels/reduction/reduce.h"
#include "kernels/sampling/resample.h"
#include "kernels/sampling/sample.h"
#include "loader/model_builder.h"

namespace assay::op {
namespace {

/// Visits the fields of an operator: it notes each with its default, and sets those that are given.
class Fields {
 public:
  explicit Fields(std::map<std::string, AttributeValue> given) : given_(std::move(given)) {}

  std::vector<AttributeSpec> specs;

  template <std::integral T>
  void operator()(const char* name, T& field) {
    const auto value =
        visit({name, AttributeKind::integer, fmt::format("{}", field)}, int64_t{field});
    field = static_cast<T>(value);
    require(field == value, "{} cannot be {}", name, value);
  }
  void operator()(const char* name, double& field) {
    field = visit({name, AttributeKind::real, fmt::format("{}", field)}, field);
  }
  void operator()(const char* name, Dims& field) {
    field = visit({name, AttributeKind::integers, list_text(field)}, field);
  }
  void operator()(const char* name, DType& field) {
    const std::string word = visit({name, AttributeKind::text, to_string(field)}, to_string(field));
    field = parse_dtype(word).value_or(DType::unknown);
    require(field != DType::unknown, "{}: there is no element type \"{}\"", name, word);
  }
  /// `words` are those of the enumeration, in its order.
  template <class Enum>
  void operator()(const char* name, Enum& field, std::string_view words) {
    const std::vector<std::string> all = split_at(words, ' ');
    const std::string& otherwise = all[static_cast<size_t>(field)];
    const std::string word = visit({name, AttributeKind::text, otherwise, false, all}, otherwise);
    field = static_cast<Enum>(std::ranges::find(all, word) - all.begin());
  }
  /// Each list has an item for each axis.
  void operator()(Windows& windows) {
    Dims sizes = visit({"size", AttributeKind::integers, "", true}, Dims());
    Window common;
    (*this)("padding", common.padding, "given same_upper same_lower");
    (*this)("ceil_mode", common.ceil_mode);
    windows.assign(sizes.size(), common);
    for (size_t i = 0; i < sizes.size(); ++i) windows[i].size = sizes[i];
    for (const auto& [name, field] : {std::pair{"stride", &Window::stride},
                                      {"dilation", &Window::dilation},
                                      {"before", &Window::before},
                                      {"after", &Window::after}}) {
      const Dims values =
          visit({name, AttributeKind::integers, fmt::format("[{},...]", common.*field)},
                Dims(sizes.size(), common.*field));
      require(values.size() == sizes.size(), "{} must be as long as size", name);
      for (size_t i = 0; i < sizes.size(); ++i) windows[i].*field = values[i];
    }
  }
  void operator()(Filter& filter) {
    (*this)("interpolation", filter.interpolation, "nearest linear cubic");
    (*this)("cubic_a", filter.cubic_a);
  }
  void operator()(Combine& combine) {
    enum class Way : uint8_t { replace, sum, product, max, min } way{};
    (*this)("combine", way, "replace sum product max min");
    const Combine ways[] = {{}, Reduction::sum, Reduction::product, Reduction::max, Reduction::min};
    combine = ways[static_cast<size_t>(way)];
  }

 private:
  template <class T>
  T visit(AttributeSpec spec, T otherwise) {
    const auto found = given_.find(spec.name);
    specs.push_back(std::move(spec));
    return found == given_.end() ? otherwise : std::get<T>(found->second);
  }

  std::map<std::string, AttributeValue> given_;
};

/// For an operator whose `attributes()` are the name of its first field.
template <class T, class Enum>
std::string words_up_to(Enum last) {
  std::string words;
  for (int code = 0; code <= static_cast<int>(last); ++code) {
    words += (code == 0 ? "" : " ") + T{static_cast<Enum>(code)}.attributes();
  }
  return words;
}

struct Entry {
  std::string_view operands;
  std::function<OpPtr(Fields&)> make;
};

using Entries = std::map<std::string, Entry>;

template <class T>
void add(Entries& entries, std::string_view operands, void (*visit)(T&, Fields&) = nullptr) {
  const auto make = [visit](Fields& fields) {
    T op;
    if (visit != nullptr) visit(op, fields);
    return make_op(std::move(op));
  };
  entries[std::string(T::kName)] = {operands, make};
}

// The name of a field is that of its attribute.
#define ASSAY_FIELD(name, ...) f(#name, op.name __VA_OPT__(, ) __VA_ARGS__)

template <class T>
void convolution_fields(T& op, Fields& f) {
  f(op.windows), ASSAY_FIELD(groups), ASSAY_FIELD(channels_last);
  f("filter_layout", op.filter, "oihw ohwi hwio");
}

// clang-format off
Entries make_entries() {
  Entries all;
  add<Unary>(all, "x", [](Unary& op, Fields& f) {
    ASSAY_FIELD(function, words_up_to<Unary>(Function::gelu_tanh)), ASSAY_FIELD(alpha), ASSAY_FIELD(beta); });
  add<Binary>(all, "a::T b::T", [](Binary& op, Fields& f) {
    ASSAY_FIELD(operation, words_up_to<Binary>(Operation::shift_right)); });
  add<Compare>(all, "a::T b::T", [](Compare& op, Fields& f) {
    ASSAY_FIELD(relation, words_up_to<Compare>(Relation::less_equal)); });
  add<MultiplyAdd>(all, "a::T b::T c::T m?::T");
  add<Select>(all, "a::T b::T condition:bool");
  add<Convert>(all, "x", [](Convert& op, Fields& f) { ASSAY_FIELD(to), ASSAY_FIELD(saturate); });
  add<Bitcast>(all, "x", [](Bitcast& op, Fields& f) { ASSAY_FIELD(to); });
  add<Quantize>(all, "steps zero_point:i64", [](Quantize& op, Fields& f) {
    ASSAY_FIELD(to), ASSAY_FIELD(saturate), ASSAY_FIELD(ties_away); });
  add<Dequantize>(all, "q:i8:T zero_point:i8:T scale addend?", [](Dequantize& op, Fields& f) { ASSAY_FIELD(to); });

  add<MatMul>(all, "a::T b::T bias?::T", [](MatMul& op, Fields& f) { ASSAY_FIELD(transpose_a), ASSAY_FIELD(transpose_b); });
  add<Conv>(all, "x::T filter::T bias?::T", convolution_fields<Conv>);
  add<ConvTranspose>(all, "x::T filter::T bias?::T", [](ConvTranspose& op, Fields& f) {
    convolution_fields(op, f), ASSAY_FIELD(output_padding), ASSAY_FIELD(output_size); });
  add<Det>(all, "x");
  add<Dft>(all, "x length:i64", [](Dft& op, Fields& f) { ASSAY_FIELD(axis), ASSAY_FIELD(inverse), ASSAY_FIELD(onesided); });

  add<Reduce>(all, "x", [](Reduce& op, Fields& f) {
    ASSAY_FIELD(reduction, "sum mean product max min"), ASSAY_FIELD(axes), ASSAY_FIELD(keep_axes); });
  add<ArgReduce>(all, "x", [](ArgReduce& op, Fields& f) { ASSAY_FIELD(axis), ASSAY_FIELD(largest), ASSAY_FIELD(last_of_ties); });
  add<Cumulative>(all, "x", [](Cumulative& op, Fields& f) {
    ASSAY_FIELD(axis), ASSAY_FIELD(is_product), ASSAY_FIELD(exclusive), ASSAY_FIELD(reverse); });
  add<Softmax>(all, "x", [](Softmax& op, Fields& f) { ASSAY_FIELD(axes), ASSAY_FIELD(log), ASSAY_FIELD(zero_if_masked); });
  add<Normalize>(all, "x", [](Normalize& op, Fields& f) { ASSAY_FIELD(axes), ASSAY_FIELD(epsilon), ASSAY_FIELD(centre); });
  add<Pool>(all, "x", [](Pool& op, Fields& f) {
    ASSAY_FIELD(pooling, "max sum average"), f(op.windows), ASSAY_FIELD(counts_padding); });

  add<Transpose>(all, "x", [](Transpose& op, Fields& f) { ASSAY_FIELD(order); });
  add<Reshape>(all, "x sizes:i64", [](Reshape& op, Fields& f) { ASSAY_FIELD(zero_copies); });
  add<Broadcast>(all, "x sizes:i64");
  add<Slice>(all, "x starts:i64 ends:i64 steps:i64", [](Slice& op, Fields& f) { ASSAY_FIELD(axes); });
  add<Concat>(all, "x*::T", [](Concat& op, Fields& f) { ASSAY_FIELD(axis); });
  add<Pad>(all, "x::T fill::T amounts:i64", [](Pad& op, Fields& f) {
    ASSAY_FIELD(axes), ASSAY_FIELD(border, "constant edge reflect symmetric wrap"); });
  add<ShapeOf>(all, "x");
  add<Iota>(all, "n:i64");

  add<Gather>(all, "x indices:i64", [](Gather& op, Fields& f) { ASSAY_FIELD(axis), ASSAY_FIELD(batch_axes); });
  add<GatherNd>(all, "x indices:i64", [](GatherNd& op, Fields& f) { ASSAY_FIELD(batch_axes); });
  add<GatherAlong>(all, "x indices:i64", [](GatherAlong& op, Fields& f) { ASSAY_FIELD(axis); });
  add<ScatterNd>(all, "x::T indices:i64 updates::T", [](ScatterNd& op, Fields& f) { f(op.combine), ASSAY_FIELD(batch_axes); });
  add<ScatterAlong>(all, "x::T indices:i64 updates::T", [](ScatterAlong& op, Fields& f) { f(op.combine), ASSAY_FIELD(axis); });
  add<TopK>(all, "x k:i64", [](TopK& op, Fields& f) { ASSAY_FIELD(axis), ASSAY_FIELD(largest), ASSAY_FIELD(gives_positions); });
  add<NonZero>(all, "x");

  add<Resample>(all, "x sizes?:i64 scales? region?", [](Resample& op, Fields& f) {
    ASSAY_FIELD(axes), f(op.filter);
    ASSAY_FIELD(coordinates, "asymmetric centres half_pixel half_pixel_or_first half_pixel_symmetric align_corners crop");
    ASSAY_FIELD(nearest, "half_down half_up floor ceil ceil_if_shrinking_else_floor");
    ASSAY_FIELD(fit, "stretch inside cover"), ASSAY_FIELD(antialias), ASSAY_FIELD(exclude_outside), ASSAY_FIELD(fill); });
  add<Sample>(all, "x points", [](Sample& op, Fields& f) {
    f(op.filter), ASSAY_FIELD(units, "cells centres edges"), ASSAY_FIELD(outside, "zeros border reflection"); });
  return all;
}
// clang-format on
#undef ASSAY_FIELD

const Entries& entries() {
  static const Entries all = make_entries();
  return all;
}

}  // namespace

std::vector<std::string> canonical_names() {
  std::vector<std::string> names;
  for (const auto& entry : entries()) names.push_back(entry.first);
  return names;
}

OperatorSignature canonical_signature(const std::string& name) {
  const Entry& entry = entries().at(name);
  Fields fields({});
  entry.make(fields);
  return {.format = std::string(kCanonical),
          .op = name,
          .operands = parse_operand_specs(entry.operands),
          .results = parse_operand_specs("y"),
          .attributes = fields.specs};
}

Workload canonical_workload(const Specimen& specimen, const std::string& name) {
  const DraftNode& given = specimen.draft.nodes[0];
  Fields fields(given.attributes);
  const OpPtr op = entries().at(given.op).make(fields);
  if (const auto* resample = op->as<Resample>()) {
    const size_t count = resample->coordinates == Coordinates::crop ? 3 : 2;
    require(given.reads().size() == count, "it takes sizes or scales, and a region only to crop");
  }
  LoadedModel model;
  model.path = name;
  model.format = kCanonical;
  ModelBuilder built(model, false);
  Builder& builder = built.builder();
  SourceNode node{.op = given.op};
  Tensors inputs;
  Exprs operands;
  for (const std::string& operand : given.reads()) {
    const Tensor& constant = specimen.draft.tensors.at(operand).constant;
    inputs.push_back(constant ? constant : specimen.inputs.at(operand));
    operands.push_back(builder.input(Type::of(inputs.back()).without_value()));
    node.inputs.push_back(built.add_input({.name = operand, .value = operands.back().id()}));
  }
  builder.enter(given.op);
  const Builder::Mark start = builder.mark();
  const Expr result = builder.seal({builder.emit_all(op, operands).at(0)}, start)[0];
  built.add_node(std::move(node), {{.name = given.outputs[0], .value = result.id()}});
  built.finish(model.nodes[0].outputs);
  return {std::move(model), {"its inputs", {inputs}}};
}

}  // namespace assay::op
