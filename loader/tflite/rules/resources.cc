// Resource variables and hash tables. Their contents are state: see loader/tflite/state.h.
#include "kernels/host/lookup.h"
#include "loader/tflite/rules.h"
#include "lower/control.h"
#include "lower/indexing.h"

namespace assay::tflite {
namespace {

/// Which resource a handle names is settled before any rule runs.
Expr resource_handle(LiteNode& node) {
  return node.builder().constant(Tensor::zeros(DType::i32, {1}));
}

Exprs read_variable(LiteNode& node) { return {node.state(0), node.state(0)}; }

Expr assign_variable(LiteNode& node) {
  const Expr value = node.input(1);
  require(value.dtype() == node.state(0).dtype(), "cannot assign {} to a variable that holds {}",
          value.type(), node.state(0).dtype());
  return value;
}

Exprs call_once(LiteNode& node) {
  const Exprs state = node.inputs();
  Exprs next = choose(
      node.state(0), [&](Subgraph& inner) { return inner.use(state); },
      [&](Subgraph& inner) {
        return node.lower_subgraph(node.option(call_once_options::kInitSubgraphIndex),
                                   inner.builder(), inner.use(state));
      });
  next[0] = node.builder().constant(Tensor::scalar(DType::boolean, 1));
  return next;
}

/// Only the first import fills a table. It is kept backwards, since of equal keys the first counts.
Exprs import_table(LiteNode& node) {
  const Expr is_filled = size_of(node.state(0), 0) > 0.0;
  Exprs columns;
  for (const int column : {0, 1}) {
    const Expr given = reshape(node.input(1 + column), {-1.0});
    require(given.dtype() == node.state(column).dtype(), "cannot import {} into a column of {}",
            given.type(), node.state(column).dtype());
    const Expr fresh = slice(given, 0, 0.0, select(is_filled, 0.0, size_of(given, 0)));
    columns.push_back(concat({slice(fresh, 0, -1.0, -kToTheEnd, -1), node.state(column)}, 0));
  }
  require(may_equal(node.input(1).shape(), node.input(2).shape()),
          "the keys {} and the values {} differ in shape", node.input(1).type(),
          node.input(2).type());
  return columns;
}

Exprs find_in_table(LiteNode& node) {
  const Expr positions = node.builder().emit(Lookup{}, {node.input(1), node.state(0)});
  const Expr otherwise = slice(reshape(node.input(2), {-1.0}), 0, 0.0, 1.0);
  return {gather(concat({node.state(1), otherwise}, 0), positions), node.state(0), node.state(1)};
}

Exprs table_size(LiteNode& node) {
  return {size_of(unique(node.state(0), 0, false)[0], 0), node.state(0), node.state(1)};
}

/// The table is in the operands. A key that it lacks gives zeros.
Exprs hashtable_lookup(LiteNode& node) {
  const Expr keys = node.input(1);
  const Expr values = node.input(2);
  require(keys.rank() == 1 && may_equal(keys.dim(0), values.dim(0)),
          "the keys {} do not name the rows of {}", keys.type(), values.type());
  const Expr positions = node.builder().emit(Lookup{}, {node.input(0), keys});
  const Expr row_shape = sizes(node.builder(), {1.0, slice(shape_of(values), 0, 1.0, kToTheEnd)});
  return {gather(concat({values, zeros_like(values, row_shape)}, 0), positions),
          convert(positions < reshape(size_of(keys, 0), {}), DType::u8)};
}

}  // namespace

void add_resource_rules(Rules& rules) {
  rules.add("VAR_HANDLE", resource_handle);
  rules.add("READ_VARIABLE", read_variable, Serves::quantized);
  rules.add("ASSIGN_VARIABLE", assign_variable, Serves::quantized);
  rules.add("CALL_ONCE", call_once);
  rules.add("HASHTABLE", resource_handle);
  rules.add("HASHTABLE_IMPORT", import_table);
  rules.add("HASHTABLE_FIND", find_in_table);
  rules.add("HASHTABLE_SIZE", table_size);
  rules.add("HASHTABLE_LOOKUP", hashtable_lookup, Serves::quantized);
}

}  // namespace assay::tflite
