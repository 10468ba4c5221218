#include "kernels/reduction/arg_reduce.h"

#include <algorithm>

#include "kernels/indexing/order.h"
#include "kernels/reduction/strips.h"

namespace assay {
namespace {

void choose_in_strip(const ArgReduce& op, const Tensor& x, const Strip& strip, int64_t* chosen) {
  const int64_t length = x.dim(op.axis);
  const int64_t flip = op.largest ? -1 : 0;
  const int64_t width = strip.width;
  std::array<int64_t, kBlockSize> keys;
  std::array<int64_t, kBlockSize> least{};
  std::array<int64_t, kBlockSize> at{};
  for (int64_t n = 0; n < length; ++n) {
    const int64_t index = op.last_of_ties ? length - 1 - n : n;
    read_keys(x, strip.at(index), std::span(keys).first(width));
    for (int64_t i = 0; i < width; ++i) {
      const int64_t key = keys[i] ^ flip;
      const int64_t wins = n == 0 || key < least[i] ? -1 : 0;  // a mask: a branch would mispredict
      at[i] ^= (at[i] ^ index) & wins;
      least[i] ^= (least[i] ^ key) & wins;
    }
  }
  std::copy_n(at.begin(), width, chosen + strip.first_row);
}

}  // namespace

std::string ArgReduce::attributes() const {
  return fmt::format("{}, axis={}{}", largest ? "max" : "min", axis,
                     last_of_ties ? ", last_of_ties" : "");
}

Type ArgReduce::infer(Operands in) const {
  const Type& x = in[0];
  require(x.dtype != DType::string, "cannot rank {}", x);
  const Shape shape = reduced_shape(x.shape, {axis}, true);
  require(!shape.is_known() || product(shape.dims()) == 0 || x.dim(axis) != 0,
          "axis {} of {} has no element to choose", axis, x);
  return {DType::i64, shape};
}

Tensor ArgReduce::eval(const Call& call) const {
  Tensor y = call.allocate();
  if (y.size() == 0) return y;
  if (suits_strips(call.in[0], axis)) {
    for_each_strip(call.in[0], axis, [&](const Strip& strip) {
      choose_in_strip(*this, call.in[0], strip, y.as_mutable<int64_t>().data());
    });
    return y;
  }
  const Rows rows(call.in[0], {axis});
  const int64_t length = rows.length();
  for_each_key_chunk(rows, largest, [&](int64_t row, std::span<int64_t> keys) {
    for (; !keys.empty(); keys = keys.subspan(length)) {
      if (last_of_ties) std::reverse(keys.begin(), keys.begin() + length);
      int64_t least = keys[0];
      int64_t at = 0;
      for (int64_t i = 1; i < length; ++i) {
        at = keys[i] < least ? i : at;
        least = std::min(least, keys[i]);
      }
      y.as_mutable<int64_t>()[row++] = last_of_ties ? length - 1 - at : at;
    }
  });
  return y;
}

Tensor ArgReduce::undefined(const Call& call, const Tensor& y) const {
  return rows_with_nan(call.in[0], axis, y.dims());
}

}  // namespace assay
