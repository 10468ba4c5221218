#include "interpreter/precision.h"

#include <algorithm>

#include "kernels/linear/conv_transpose.h"
#include "kernels/linear/matmul.h"

namespace assay {
namespace {

constexpr std::pair<std::string_view, Precision> kPrecisions[] = {
    {"fp32", {}},
    {"fp32", {.narrows_float64 = true}},
    {"tf32", {.is_tf32 = true}},
    {"fp16", {DType::f16}},
    {"bf16", {DType::bf16}},
};

auto row_for(const Precision& precision) {
  return std::ranges::find(kPrecisions, precision, [](const auto& row) { return row.second; });
}

}  // namespace

Precision Precision::named(std::string_view name) {
  for (const auto& row : kPrecisions) {
    if (row.first == name) return row.second;
  }
  return {};
}

std::string_view Precision::name() const { return row_for(*this)->first; }

std::vector<Precision> Precision::lower() const {
  std::vector<Precision> result;
  for (auto row = row_for(*this) + 1; row < std::end(kPrecisions); ++row) {
    result.push_back(row->second);
  }
  return result;
}

DType Precision::type_for(DType declared) const {
  if (declared == DType::f64) return narrows_float64 ? DType::f32 : declared;
  if (declared == DType::f16 && float32_as == DType::bf16) return DType::bf16;
  return declared == DType::f32 ? float32_as : declared;
}

Noise Precision::noise_for(const Graph& graph, const Node& node) const {
  const DType declared = graph.values[node.outputs[0]].nominal;
  // A compiler folds constants and shapes as declared, and rounds only what it then uses.
  const Precision& used = node.on_constants && halves(declared) ? Precision() : *this;
  const double u = used.roundoff_for(declared);
  return {.type = used.type_for(declared),
          // The rules leave room for approximations of several roundoffs. A lowered kernel computes
          // in float32 and only rounds, which has a root mean square of 0.42 roundoffs.
          .store = used.halves(declared) ? u / 2 : u,
          .accumulate = std::min(u, unit_roundoff(DType::f32)),
          .then_scaled = node.then_scaled,
          .on_constants = node.on_constants};
}

bool is_product(const Op& op) {
  return op.as<MatMul>() != nullptr || op.as<Conv>() != nullptr ||
         op.as<ConvTranspose>() != nullptr;
}

}  // namespace assay
