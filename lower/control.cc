#include "lower/control.h"

#include <algorithm>

#include "kernels/control/flow.h"
#include "kernels/control/lists.h"
#include "kernels/elementwise/convert.h"

namespace assay {
namespace {

/// How often a body is built in search of shapes that hold for every trip.
constexpr int kMaxBodyBuilds = 4;
/// Inside this many loops that are being built again, a loop assumes nothing of its carried shapes
/// and is built once. Otherwise nested loops would take exponential time.
constexpr int kMaxNestedRebuilds = 2;
thread_local int nested_rebuilds = 0;

struct RebuildScope {
  explicit RebuildScope(bool is_rebuild) : outer(nested_rebuilds) {
    nested_rebuilds += is_rebuild ? 1 : 0;
  }
  RebuildScope(const RebuildScope&) = delete;
  RebuildScope& operator=(const RebuildScope&) = delete;
  ~RebuildScope() { nested_rebuilds = outer; }
  int outer;
};

Value value_behind(Expr x) { return x.builder().graph().values[x.id()]; }

Expr held_as(Expr x, DType stored) {
  const DType now = value_behind(x).type.dtype;
  if (now == stored || !is_float(now) || !is_float(stored)) return x;
  return x.builder().emit(Convert{stored, true}, {x});
}

Expr rounded_to_its_type(Expr x) { return held_as(x, x.dtype()); }

bool has_random_node(const Graph& graph) {
  return std::ranges::any_of(graph.whole.steps, [&](const Region::Step& step) {
    return graph.nodes[step.node].op->traits().random;
  });
}

bool is_known_to_be(Expr condition, bool truth) {
  return condition.is_constant() && (condition.constant().int_at(0) != 0) == truth;
}

bool may_be_alike(const Type& a, const Type& b) {
  return may_equal(Type{a.dtype, Shape(), a.form}, Type{b.dtype, Shape(), b.form});
}

/// Adds what the branch captures to `operands`.
If::Branch build_branch(const BranchBody& body, Exprs& operands) {
  try {
    Subgraph inner;
    Exprs results = body(inner);
    std::ranges::transform(results, results.begin(), rounded_to_its_type);
    operands.insert(operands.end(), inner.captured().begin(), inner.captured().end());
    return {std::make_shared<const Graph>(inner.builder().finish(results))};
  } catch (const InvalidInput&) {
    return {nullptr, std::current_exception()};
  }
}

Types branch_types(const Graph& graph) {
  Types types;
  for (const ValueId id : graph.outputs) types.push_back(graph.values[id].type);
  return types;
}

Types either_types(const Types& a, const Types& b) {
  require(a.size() == b.size(), "one branch gives {} results, and the other {}", a.size(),
          b.size());
  Types types;
  for (size_t i = 0; i < a.size(); ++i) {
    require(may_be_alike(a[i], b[i]), "one branch gives {}, and the other {}", a[i], b[i]);
    const Type& known = a[i].dtype == DType::unknown ? b[i] : a[i];
    types.push_back({known.dtype, either(a[i].shape, b[i].shape), known.form});
  }
  return types;
}

/// Forgets what `next` contradicts of the carried `types`. Gives whether they held already.
bool settle_carried(Types& types, const Exprs& carried, const Exprs& next) {
  require(next.size() == carried.size(), "the body carries {} values on, not {}", next.size(),
          carried.size());
  bool held = true;
  for (size_t i = 0; i < types.size(); ++i) {
    require(may_be_alike(carried[i].type(), next[i].type()),
            "the loop carries {}, but gets back {}", carried[i].type(), next[i].type());
    const Shape common = either(types[i].shape, next[i].shape());
    held = held && common == types[i].shape;
    types[i].shape = common;
  }
  return held;
}

Exprs emit_loop(Subgraph& inner, const Trip& trip, const Types& carried, Exprs operands) {
  Exprs outputs;
  for (size_t i = 0; i < carried.size(); ++i) {
    outputs.push_back(held_as(trip.carried[i], carried[i].dtype));
  }
  outputs.insert(outputs.end(), trip.collected.begin(), trip.collected.end());
  std::vector<DType> declared;
  for (const Expr& output : outputs) declared.push_back(output.dtype());

  While op{.carried = static_cast<int>(carried.size()), .declared = trip.declared};
  if (trip.go_on) require_condition(trip.go_on.type());
  op.is_conditional = trip.go_on && !is_known_to_be(trip.go_on, true);
  if (op.is_conditional) outputs.push_back(trip.go_on);
  op.body = std::make_shared<const Graph>(inner.builder().finish(outputs));
  op.is_random = has_random_node(*op.body);

  Builder& builder = operands[0].builder();
  operands.insert(operands.end(), inner.captured().begin(), inner.captured().end());
  Exprs results = builder.emit_all(make_op(std::move(op)), operands);
  for (size_t i = 0; i < results.size(); ++i) {
    if (is_float(declared[i])) results[i] = builder.declare(results[i], declared[i]);
  }
  return results;
}

}  // namespace

Expr Subgraph::use(Expr outer) {
  if (!outer) return {};
  Expr& twin = twins_[outer.id()];
  if (twin) return twin;
  const Value value = value_behind(outer);
  // A float that was computed from constants still has noise, which only its operand brings in.
  if (value.type.is_constant() && (value.producer == kNone || !is_float(value.nominal))) {
    return twin = builder_.constant(value.type.value, value.nominal);
  }
  captured_.push_back(outer);
  return twin = builder_.input(value.type, value.nominal);
}

Exprs Subgraph::use(const Exprs& outer) {
  Exprs twins;
  for (const Expr& x : outer) twins.push_back(use(x));
  return twins;
}

Exprs choose(Expr condition, const BranchBody& if_true, const BranchBody& if_false) {
  require_condition(condition.type());
  Exprs operands{condition};
  const auto build = [&](const BranchBody& body, bool truth) -> If::Branch {
    if (!is_known_to_be(condition, !truth)) return build_branch(body, operands);
    return {nullptr, std::make_exception_ptr(InvalidInput("the condition contradicts the model"))};
  };
  If op{build(if_true, true), build(if_false, false)};
  const Graph* first = op.if_true.graph.get();
  const Graph* second = op.if_false.graph.get();
  if (first == nullptr && second == nullptr) {
    std::rethrow_exception((is_known_to_be(condition, false) ? op.if_false : op.if_true).error);
  }
  if (first == nullptr) first = second;
  if (second == nullptr) second = first;
  op.results = condition.is_constant() ? branch_types(*first)
                                       : either_types(branch_types(*first), branch_types(*second));
  op.is_random = has_random_node(*first) || has_random_node(*second);
  return condition.builder().emit_all(make_op(std::move(op)), operands);
}

Exprs loop(Expr trips, const Exprs& carried, const LoopBody& body, Expr begins) {
  Exprs operands{trips,
                 begins ? begins : trips.builder().constant(Tensor::scalar(DType::boolean, 1))};
  operands.insert(operands.end(), carried.begin(), carried.end());
  Types types;
  for (const Expr& x : carried) types.push_back(value_behind(x).type.without_value());
  for (int build = 1;; ++build) {
    if (build == kMaxBodyBuilds || nested_rebuilds >= kMaxNestedRebuilds) {
      for (Type& type : types) type.shape = Shape();
    }
    const RebuildScope scope(build > 1);
    Subgraph inner;
    const Expr index = inner.builder().input({DType::i64, Dims{}});
    Exprs state;
    for (size_t i = 0; i < types.size(); ++i) {
      state.push_back(inner.builder().input(types[i], carried[i].dtype()));
    }
    const Trip trip = body(inner, index, state);
    if (settle_carried(types, carried, trip.carried))
      return emit_loop(inner, trip, types, operands);
  }
}

Expr held_wide(Expr x) { return held_as(x, DType::f64); }

Expr make_list(Builder& builder, DType dtype, const Exprs& items, Form form) {
  if (items.empty()) return builder.constant(Tensor::list(dtype, {}, form));
  Exprs stored(items.size());
  std::ranges::transform(items, stored.begin(), rounded_to_its_type);
  return builder.emit(MakeList{dtype, form}, stored);
}

Expr list_length(Expr list) { return list.builder().emit(ListLength{}, {list}); }

Expr list_at(Expr list, Expr position) { return list.builder().emit(ListAt{}, {list, position}); }

Expr list_insert(Expr list, Expr item, Expr position) {
  return list.builder().emit(
      ListSplice{}, {list, position ? position : list_length(list), rounded_to_its_type(item)});
}

Expr list_erase(Expr list, Expr position) {
  return list.builder().emit(ListSplice{.erased = 1}, {list, position});
}

bool is_optional(Expr x) {
  const Form form = x.type().form;
  return form == Form::optional_tensor || form == Form::optional_list;
}

Expr as_optional(Expr x) {
  if (is_optional(x)) return x;
  return make_list(x.builder(), x.dtype(), {x},
                   x.type().is_list() ? Form::optional_list : Form::optional_tensor);
}

Expr optional_value(Expr x) { return is_optional(x) ? list_at(x, integers(x.builder(), {0})) : x; }

}  // namespace assay
