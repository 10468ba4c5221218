#include "kernels/control/lists.h"

#include <algorithm>

#include "kernels/movement/movement.h"
#include "kernels/movement/strided_copy.h"

namespace assay {
namespace {

void require_sequence(const Type& list) {
  require(list.form == Form::list, "expected a sequence, but got {}", list);
}

void require_position(const Type& position) {
  require(is_integer(position.dtype) && !position.is_list() &&
              (!position.shape.has_rank() || may_equal(product(position.dims()), 1)),
          "the position is {}, not one integer", position);
}

/// Checks that `count` items begin at a position, and gives it counted from the start.
int64_t position_in(const Tensor& list, const Tensor& position, int count) {
  const int64_t length = std::ssize(list.items());
  const int64_t given = position.int_at(0);
  require(list.form() == Form::list || length > 0, "the optional is empty");
  require(given >= -length && given <= length - count && length >= count,
          "position {} is outside a {}", given, list);
  return given < 0 ? given + length : given;
}

/// What `items` have in common with each other and with `others`.
Shape common_item_shape(DType dtype, Form form, Operands items, std::optional<Shape> others) {
  for (const Type& item : items) {
    require(item.dtype == dtype && item.form == form, "a list of {} cannot hold {}", dtype, item);
    others = others ? either(*others, item.shape) : item.shape;
  }
  return others.value_or(Shape());
}

Form form_of_items(Form list) { return list == Form::optional_list ? Form::list : Form::tensor; }

Dims with_new_axis(Dims dims, int64_t axis, Dim size) {
  dims.insert(dims.begin() + normalize_axis(axis, static_cast<int>(dims.size()) + 1), size);
  return dims;
}

Dims part_lengths(Dim size, const Tensor& lengths) {
  if (lengths.rank() == 0) {
    const Dim length = lengths.int_at(0);
    require(length > 0, "the parts have the length {}", length);
    if (size / length > ListSplit::kMaxParts) {
      unsupported("{} parts are past the limit of {}", size / length, ListSplit::kMaxParts);
    }
    Dims parts(size / length, length);
    if (size % length != 0) parts.push_back(size % length);
    return parts;
  }
  Dims parts = lengths.ints();
  Dim total = 0;
  for (const Dim length : parts) {
    require(length >= 0, "a part has the length {}", length);
    total = add_dims(total, length);
  }
  require(total == size, "the lengths add up to {}, but the axis has the size {}", total, size);
  return parts;
}

}  // namespace

Tensors take_items(const Tensor& list) {
  const bool is_only_holder = list.bytes().owner.use_count() == 2;  // the operand, and these bytes
  return is_only_holder ? std::exchange(const_cast<Tensors&>(list.items()), {}) : list.items();
}

Type MakeList::infer(Operands in) const {
  require(form == Form::list || in.size() <= 1, "an optional cannot hold {} items", in.size());
  return {dtype, common_item_shape(dtype, form_of_items(form), in, {}), form};
}

Tensor MakeList::eval(const Call& call) const {
  return Tensor::list(dtype, {call.in.begin(), call.in.end()}, form);
}

Type ListAt::infer(Operands in) {
  require(in[0].is_list(), "expected a sequence, but got {}", in[0]);
  require_position(in[1]);
  return {in[0].dtype, in[0].shape, form_of_items(in[0].form)};
}

Tensor ListAt::eval(const Call& call) {
  return call.in[0].items()[position_in(call.in[0], call.in[1], 1)];
}

Type ListSplice::infer(Operands in) {
  const Type& list = in[0];
  require_sequence(list);
  require_position(in[1]);
  const bool is_empty = list.value && list.value.items().empty();
  const auto others = is_empty ? std::nullopt : std::optional(list.shape);
  return {list.dtype, common_item_shape(list.dtype, Form::tensor, in.subspan(2), others),
          Form::list};
}

Tensor ListSplice::eval(const Call& call) const {
  const Tensor& list = call.in[0];
  const int64_t first = position_in(list, call.in[1], erased);
  Tensors items = take_items(list);
  items.erase(items.begin() + first, items.begin() + first + erased);
  items.insert(items.begin() + first, call.in.begin() + 2, call.in.end());
  return Tensor::list(list.dtype(), std::move(items));
}

Type ListLength::infer(Operands in) {
  require(in[0].is_list(), "expected a sequence, but got {}", in[0]);
  return {DType::i64, Dims{}};
}

Tensor ListLength::eval(const Call& call) {
  return Tensor::from_ints(DType::i64, {}, {std::ssize(call.in[0].items())});
}

Type ListConcat::infer(Operands in) const {
  const Type& list = in[0];
  require_sequence(list);
  if (!list.shape.has_rank()) return {list.dtype};
  if (stacks) return {list.dtype, with_new_axis(list.dims(), axis, kUnknown)};
  Dims dims = list.dims();
  dims[normalize_axis(axis, list.rank())] = kUnknown;
  return {list.dtype, dims};
}

Tensor ListConcat::eval(const Call& call) const {
  Tensors parts = call.in[0].items();
  Types types;
  for (Tensor& part : parts) {
    if (stacks) part = part.reshaped(with_new_axis(part.dims(), axis, 1));
    types.push_back({part.dtype(), part.dims()});
  }
  const Concat concat{axis};
  const Type joined = concat.infer(types);
  return concat.eval({parts, {&joined, 1}});
}

Type ListSplit::infer(Operands in) const {
  const Type& x = in[0];
  const Type& lengths = in[1];
  require(!x.is_list(), "cannot split a {}", x);
  require(is_integer(lengths.dtype) && !lengths.is_list() &&
              (!lengths.shape.has_rank() || lengths.rank() <= 1),
          "the lengths are {}, not an integer or a vector of them", lengths);
  if (!x.shape.has_rank()) return {x.dtype, Shape(), Form::list};
  Dims dims = x.dims();
  const auto split = dims.begin() + normalize_axis(axis, x.rank());
  Dims parts;
  if (lengths.is_constant() && *split != kUnknown) parts = part_lengths(*split, lengths.value);
  if (lengths.is_constant() && *split == kUnknown && lengths.rank() == 1) {
    parts = lengths.value.ints();
  }
  if (lengths.is_constant() && lengths.rank() == 0 && lengths.value.int_at(0) == 1) parts = {1};
  const bool are_alike = !parts.empty() && std::ranges::count(parts, parts[0]) == std::ssize(parts);
  *split = are_alike ? parts[0] : kUnknown;
  if (unstacks) dims.erase(split);
  return {x.dtype, dims, Form::list};
}

Tensor ListSplit::eval(const Call& call) const {
  const Tensor& x = call.in[0];
  const int split = normalize_axis(axis, x.rank());
  Layout source{0, strides_of(x.dims())};
  Dims dims = x.dims();
  Tensors parts;
  for (const Dim length : part_lengths(x.dim(split), call.in[1])) {
    dims[split] = length;
    const Tensor part = gather_box(dims, x, source);
    parts.push_back(unstacks ? part.reshaped(call.out[0].dims()) : part);
    source.offset += length * source.strides[split];
  }
  return Tensor::list(x.dtype(), std::move(parts));
}

}  // namespace assay
