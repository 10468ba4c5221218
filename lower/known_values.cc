#include "lower/known_values.h"

#include <algorithm>
#include <bit>

#include "kernels/movement/strided_copy.h"

namespace assay {
namespace {

bool is_trackable(const Type& type) {
  return !type.is_list() && type.dtype != DType::unknown && type.shape.is_known() &&
         product(type.dims()) <= kMaxTrackedElements;
}

/// 1 where an element is unknown.
Tensor unknown_marks(const Type& type) {
  Tensor marks = Tensor::allocate(DType::u8, type.dims());
  for (int64_t i = 0; i < marks.size(); ++i) {
    marks.as_mutable<uint8_t>()[i] = !type.value || (type.unknown >> (i % 64) & 1) != 0 ? 1 : 0;
  }
  return marks;
}

uint64_t as_bits(const Tensor& marks) {
  uint64_t bits = 0;
  for (int64_t i = 0; i < marks.size(); ++i) bits |= uint64_t{marks.as<uint8_t>()[i]} << i;
  return bits;
}

/// Which elements of the one result are unknown: all of them, unless the operator only moves
/// elements or maps them one to one.
uint64_t unknown_results(const Op& op, Operands in, const Tensors& values, const Type& out) {
  const Traits traits = op.traits();
  const auto moved = std::min<size_t>(traits.moved_operands, in.size());
  const auto is_constant = [](const Type& type) { return type.is_constant(); };
  if (moved > 0 && !(traits.elementwise && in.size() == 1) &&
      std::all_of(in.begin() + static_cast<int>(moved), in.end(), is_constant)) {
    Tensors operands = values;
    for (size_t i = 0; i < moved; ++i) operands[i] = unknown_marks(in[i]);
    const Type marks{DType::u8, out.shape};
    return as_bits(op.eval({operands, {&marks, 1}})[0]);
  }
  if (!traits.elementwise) return ~uint64_t{0};
  uint64_t bits = 0;
  for (const Type& type : in) bits |= as_bits(broadcast_to(unknown_marks(type), out.dims()));
  return bits;
}

}  // namespace

void add_known_values(const Op& op, Operands in, Types& out) {
  const Traits traits = op.traits();
  const auto has_value = [](const Type& type) { return static_cast<bool>(type.value); };
  if (traits.nested || traits.random || std::any_of(out.begin(), out.end(), has_value) ||
      std::none_of(in.begin(), in.end(), has_value) ||
      !std::all_of(out.begin(), out.end(), is_trackable)) {
    return;
  }
  Tensors values;
  bool is_partial = false;
  for (const Type& type : in) {
    is_partial = is_partial || !type.is_constant();
    if (!type.value && (!is_trackable(type) || type.dtype == DType::string)) return;
    values.push_back(type.value ? type.value
                                : broadcast_to(Tensor::scalar(type.dtype, 1), type.dims()));
  }
  if (is_partial && out.size() != 1) return;
  try {
    const uint64_t unknown = is_partial ? unknown_results(op, in, values, out[0]) : 0;
    if (is_partial && std::countr_one(unknown) >= product(out[0].dims())) return;
    const Call call{values, out};
    const Tensors results = op.eval(call);
    if (results[0].size() > 0 && !is_partial && op.undefined(call, results[0])) return;
    for (size_t i = 0; i < out.size(); ++i) out[i].value = results[i];
    out[0].unknown = unknown;
  } catch (const Error&) {
    // Left to the run, which may never come to this node.
  }
}

}  // namespace assay
