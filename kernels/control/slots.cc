#include "kernels/control/slots.h"

#include <algorithm>

#include "kernels/control/lists.h"

namespace assay {
namespace {

/// A list holds only tensors, so an unwritten place holds one of a shape that no model uses.
const Dims kUnwrittenDims(kMaxRank / 2 - 1, 0);

bool is_written(const Tensor& slot) { return slot.dims() != kUnwrittenDims; }

void grow_slots(Tensors& slots, DType dtype, int64_t count) {
  require(count >= 0, "a list cannot have {} places", count);
  if (count > MakeSlots::kMaxSlots) {
    unsupported("a list of {} places is past the limit of {}", count, MakeSlots::kMaxSlots);
  }
  if (count > std::ssize(slots)) slots.resize(count, Tensor::allocate(dtype, kUnwrittenDims));
}

void require_slots_and_positions(Operands in) {
  require(in[0].form == Form::list, "expected a list, but got {}", in[0]);
  require(
      is_integer(in[1].dtype) && !in[1].is_list() && (!in[1].shape.has_rank() || in[1].rank() <= 1),
      "the positions are {}, not an integer or a vector of them", in[1]);
}

/// The shape of the zeros that an unwritten place stands for.
Shape unwritten_shape(const Tensors& slots, const Shape& declared) {
  const auto written = declared.is_known() ? slots.end() : std::ranges::find_if(slots, is_written);
  return written == slots.end() ? declared : Shape(written->dims());
}

}  // namespace

Type MakeSlots::infer(Operands in) const {
  require(is_integer(in[0].dtype) && !in[0].is_list() && may_equal(in[0].shape, Dims()),
          "the number of places is {}, not one integer", in[0]);
  return {dtype, item, Form::list};
}

Tensor MakeSlots::eval(const Call& call) const {
  Tensors slots;
  grow_slots(slots, dtype, call.in[0].int_at(0));
  return Tensor::list(dtype, std::move(slots));
}

Type WriteSlots::infer(Operands in) {
  require_slots_and_positions(in);
  require(in[2].dtype == in[0].dtype && may_equal(in[0].shape, in[2].shape), "a {} cannot hold {}",
          in[0], in[2]);
  return in[0].without_value();
}

Tensor WriteSlots::eval(const Call& call) {
  const Tensor& list = call.in[0];
  const Tensors written = call.in[2].is_list() ? call.in[2].items() : Tensors{call.in[2]};
  const std::vector<int64_t> positions = call.in[1].ints();
  require(positions.size() == written.size(), "there are {} positions for {} tensors",
          positions.size(), written.size());
  Tensors slots = take_items(list);
  for (size_t i = 0; i < positions.size(); ++i) {
    require(positions[i] >= 0, "a list has no position {}", positions[i]);
    grow_slots(slots, list.dtype(), add_dims(positions[i], 1));
    slots[positions[i]] = written[i];
  }
  return Tensor::list(list.dtype(), std::move(slots));
}

Type ReadSlots::infer(Operands in) const {
  require_slots_and_positions(in);
  const Shape shape = may_equal(item, in[0].shape) ? better_known(item, in[0].shape) : item;
  if (!shape.has_rank() || !in[1].shape.has_rank()) return {in[0].dtype};
  Dims dims = shape.dims();
  if (joins) {
    require(!dims.empty(), "scalars cannot be concatenated");
    dims[0] = kUnknown;
  } else if (in[1].rank() == 1) {
    dims.insert(dims.begin(), in[1].dim(0));
  }
  return {in[0].dtype, dims};
}

Tensor ReadSlots::eval(const Call& call) const {
  const Tensors& slots = call.in[0].items();
  const DType dtype = call.in[0].dtype();
  Tensors read;
  Tensor zeros;
  for (const int64_t position : call.in[1].ints()) {
    require(position >= 0 && position < std::ssize(slots), "position {} is outside a {}", position,
            call.in[0]);
    if (!is_written(slots[position]) && !zeros) {
      const Shape shape = unwritten_shape(slots, item);
      require(shape.is_known(), "position {} was never written, and has no known shape", position);
      zeros = Tensor::zeros(dtype, shape.dims());
    }
    read.push_back(is_written(slots[position]) ? slots[position] : zeros);
    require(may_equal(read.back().dims(), item), "position {} holds {}, not the shape {}", position,
            read.back(), item);
  }
  if (call.in[1].rank() == 0) return read[0];
  if (read.empty()) {
    Dims dims = call.out[0].shape.has_rank() ? call.out[0].dims() : Dims{0};
    std::ranges::replace(dims, kUnknown, 0);
    return Tensor::allocate(dtype, dims);
  }
  const Tensor list = Tensor::list(dtype, std::move(read));
  return ListConcat{.stacks = !joins}.eval({{&list, 1}, {}});
}

}  // namespace assay
