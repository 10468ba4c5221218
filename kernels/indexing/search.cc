#include "kernels/indexing/search.h"

#include <algorithm>
#include <numeric>

#include "ir/strings.h"
#include "kernels/blocks.h"
#include "kernels/indexing/order.h"

namespace assay {
namespace {

Tensor non_zero_marks(const Tensor& x) {
  const bool is_text = x.dtype() == DType::string;
  return converted(is_text ? Tensor::over(DType::i64, x.dims(), x.bytes()) : x, DType::boolean);
}

int64_t count_marked(const Tensor& marks) {
  return marks.size() - std::count(marks.as<uint8_t>().begin(), marks.as<uint8_t>().end(), 0);
}

/// Replaces string handles by the ranks of their texts.
void rank_texts(std::vector<int64_t>& handles) {
  std::vector<std::pair<std::string_view, size_t>> texts;
  texts.reserve(handles.size());
  for (const int64_t handle : handles) texts.emplace_back(interned(handle), texts.size());
  std::sort(texts.begin(), texts.end());
  int64_t rank = 0;
  for (size_t i = 0; i < texts.size(); ++i) {
    if (i > 0 && texts[i].first != texts[i - 1].first) ++rank;
    handles[texts[i].second] = rank;
  }
}

}  // namespace

Type NonZero::infer(Operands in) {
  const Type& x = in[0];
  const bool is_tracked = x.is_constant() && x.value.size() <= kMaxTrackedElements;
  return {DType::i64, Dims{x.shape.has_rank() ? x.rank() : kUnknown,
                           is_tracked ? count_marked(non_zero_marks(x.value)) : kUnknown}};
}

Tensor NonZero::eval(const Call& call) {
  const Tensor marks = non_zero_marks(call.in[0]);
  const int64_t count = count_marked(marks);
  const int last_axis = marks.rank() - 1;
  Tensor y = Tensor::allocate(DType::i64, {marks.rank(), count});
  if (y.size() == 0) return y;
  const Dims& dims = marks.dims();
  const Dim length = dims.back();
  int64_t* to = y.as_mutable<int64_t>().data();
  int64_t* columns = to + last_axis * count;
  Dims position(last_axis, 0);
  int64_t found = 0;
  for (const uint8_t* row = marks.as<uint8_t>().data(); found < count; row += length) {
    const int64_t before = found;
    for (int64_t i = 0; i < length && found < count; ++i) {
      columns[found] = i;  // overwritten unless marked, which spares a branch
      found += row[i] != 0 ? 1 : 0;
    }
    for (int k = 0; k < last_axis; ++k) {
      std::fill(to + k * count + before, to + k * count + found, position[k]);
    }
    for (int k = last_axis - 1; k >= 0 && ++position[k] == dims[k]; --k) position[k] = 0;
  }
  return y;
}

Types Unique::infer(Operands in) {
  const Type each_distinct{DType::i64, Shape::of_rank(1)};
  const Dim slices = in[0].shape.has_rank() ? in[0].dim(0) : kUnknown;
  return {each_distinct, {DType::i64, Dims{slices}}, each_distinct};
}

Tensors Unique::eval(const Call& call) const {
  const Tensor& x = call.in[0];
  Tensor inverse = call.allocate(1);
  const int64_t width = product(x.dims(), 1);
  std::vector<int64_t> keys(x.size());
  read_keys(x, 0, keys);
  if (x.dtype() == DType::string) rank_texts(keys);
  const auto less = [&](int64_t a, int64_t b) {
    const int64_t* left = keys.data() + a * width;
    const int64_t* right = keys.data() + b * width;
    return std::lexicographical_compare(left, left + width, right, right + width);
  };
  std::vector<int64_t> order(inverse.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), less);

  std::vector<std::span<const int64_t>> groups;  // of equal slices
  for (auto first = order.begin(), last = first; first != order.end(); first = last) {
    last = std::find_if(first, order.end(), [&](int64_t slice) { return less(*first, slice); });
    groups.emplace_back(first, last);
  }
  if (!sorted) std::sort(groups.begin(), groups.end(), [](auto a, auto b) { return a[0] < b[0]; });
  Dims firsts;
  Dims counts;
  for (const auto group : groups) {
    for (const int64_t slice : group) inverse.as_mutable<int64_t>()[slice] = std::ssize(firsts);
    firsts.push_back(group[0]);
    counts.push_back(std::ssize(group));
  }
  return {Tensor::of_sizes(firsts), inverse, Tensor::of_sizes(counts)};
}

}  // namespace assay
