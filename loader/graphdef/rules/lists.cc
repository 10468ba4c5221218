// TensorFlow 1's TensorArray and TensorFlow 2's TensorList.
//
// A TensorArray is a handle, and a float called its flow that orders the reads after the writes.
// Here the flow is the list itself, and the handle is never looked at.
#include "kernels/control/lists.h"

#include "kernels/control/slots.h"
#include "loader/graphdef/rules.h"
#include "lower/control.h"

namespace assay::graphdef {
namespace {

Expr make_slots(Expr count, DType dtype, const Shape& item) {
  return count.builder().emit(MakeSlots{dtype, item}, {reshape(count, {})});
}

Expr no_slots(Builder& builder, DType dtype, const Shape& item) {
  return make_slots(integers(builder, {0}), dtype, item);
}

Expr write_slots(Expr list, Expr positions, Expr items) {
  return list.builder().emit(WriteSlots{}, {list, positions, items});
}

Expr rows_of(Expr x) {
  return x.builder().emit(ListSplit{.unstacks = true},
                          {x, x.builder().constant(Tensor::scalar(DType::i64, 1))});
}

Expr read_slots(Expr list, Expr positions, const Shape& item, bool joins = false) {
  require(may_equal(item, list.shape()), "a {} has no items of the shape {}", list.type(), item);
  return list.builder().emit(ReadSlots{better_known(item, list.shape()), joins}, {list, positions});
}

Expr every_position(Expr list) { return iota(list_length(list)); }

/// A TensorList takes the shape of its items as a tensor, in which -1 is an unknown size or rank.
Shape item_shape(Expr given) {
  if (!given.shape().is_known() || given.rank() != 1) return {};
  Dims dims;
  for (const auto& size : given.type().maybe_ints()) {
    dims.push_back(std::max(size.value_or(kUnknown), kUnknown));
  }
  return dims;
}

Shape with_first_axis(const Shape& rest) {
  if (!rest.has_rank()) return {};
  Dims dims = rest.dims();
  dims.insert(dims.begin(), kUnknown);
  return dims;
}

/// The items joined along their first axis, and their lengths on it.
Exprs join_slots(Expr list, const Shape& item) {
  const Exprs lengths = loop(list_length(list), {}, [&](Subgraph& inner, Expr index, const Exprs&) {
    return Trip{.collected = {reshape(size_of(read_slots(inner.use(list), index, item), 0), {})}};
  });
  return {read_slots(list, every_position(list), item, true), lengths[0]};
}

Exprs tensor_array(TfNode& node) {
  node.ignore(
      {"dynamic_size", "clear_after_read", "identical_element_shapes", "tensor_array_name"});
  const Expr list = make_slots(node.input(0), node.dtype("dtype"), node.shape("element_shape"));
  return {list, list};
}

void add_array_rules(Rules& rules) {
  rules.add("TensorArrayV3", tensor_array);
  rules.add("TensorArraySizeV3", [](TfNode& node) { return list_length(node.input(1)); });
  rules.add("TensorArrayWriteV3",
            [](TfNode& node) { return write_slots(node.input(3), node.input(1), node.input(2)); });
  rules.add("TensorArrayScatterV3", [](TfNode& node) {
    return write_slots(node.input(3), node.input(1), rows_of(node.input(2)));
  });
  rules.add("TensorArraySplitV3", [](TfNode& node) {
    const Expr parts = node.builder().emit(ListSplit{}, {node.input(1), node.input(2)});
    return write_slots(node.input(3), every_position(parts), parts);
  });
  rules.add("TensorArrayReadV3",
            [](TfNode& node) { return read_slots(node.input(2), reshape(node.input(1), {}), {}); });
  rules.add("TensorArrayGatherV3", [](TfNode& node) {
    return read_slots(node.input(2), reshape(node.input(1), {-1}), node.shape("element_shape"));
  });
  rules.add("TensorArrayConcatV3", [](TfNode& node) {
    return join_slots(node.input(1), with_first_axis(node.shape("element_shape_except0")));
  });
}

void add_tensor_list_rules(Rules& rules) {
  rules.add("EmptyTensorList", [](TfNode& node) {
    return no_slots(node.builder(), node.dtype("element_dtype"), item_shape(node.input(0)));
  });
  rules.add("TensorListReserve", [](TfNode& node) {
    return make_slots(node.input(1), node.dtype("element_dtype"), item_shape(node.input(0)));
  });
  rules.add("TensorListFromTensor", [](TfNode& node) {
    const Expr rows = rows_of(node.input(0));
    const Expr positions = iota(size_of(node.input(0), 0));
    return write_slots(no_slots(node.builder(), rows.dtype(), item_shape(node.input(1))), positions,
                       rows);
  });
  rules.add("TensorListScatterIntoExistingList", [](TfNode& node) {
    return write_slots(node.input(0), node.input(2), rows_of(node.input(1)));
  });
  rules.add("TensorListScatterV2", [](TfNode& node) {
    const Expr list =
        make_slots(max(node.input(3), 0.0), node.input(0).dtype(), item_shape(node.input(2)));
    return write_slots(list, node.input(1), rows_of(node.input(0)));
  });
  rules.add("TensorListSetItem", [](TfNode& node) {
    node.ignore({"resize_if_index_out_of_bounds"});
    return write_slots(node.input(0), node.input(1), node.input(2));
  });
  rules.add("TensorListPushBack", [](TfNode& node) {
    return write_slots(node.input(0), list_length(node.input(0)), node.input(1));
  });
  rules.add("TensorListLength", [](TfNode& node) { return list_length(node.input(0)); });
  rules.add("TensorListGetItem", [](TfNode& node) {
    return read_slots(node.input(0), reshape(node.input(1), {}), item_shape(node.input(2)));
  });
  rules.add("TensorListGather", [](TfNode& node) {
    return read_slots(node.input(0), reshape(node.input(1), {-1}), item_shape(node.input(2)));
  });
  rules.add("TensorListStack", [](TfNode& node) {
    node.ignore({"num_elements"});
    return read_slots(node.input(0), every_position(node.input(0)), item_shape(node.input(1)));
  });
  rules.add("TensorListConcatV2",
            [](TfNode& node) { return join_slots(node.input(0), item_shape(node.input(1))); });
}

}  // namespace

void add_list_rules(Rules& rules) {
  add_array_rules(rules);
  add_tensor_list_rules(rules);
}

}  // namespace assay::graphdef
