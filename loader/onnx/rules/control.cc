// Operators that run subgraphs: If, Loop, Scan and SequenceMap.
#include "lower/control.h"

#include <algorithm>
#include <limits>

#include "loader/onnx/rules.h"

namespace assay::onnx {
namespace {

/// These rules know nothing of their results until the subgraph is lowered.
void promise_nothing(OnnxNode& node) {
  for (int i = 0; i < node.output_count(); ++i) node.promise(i, {});
}

Exprs lower_inside(OnnxNode& node, Subgraph& inner, const GraphProto& body, const Exprs& inputs) {
  return node.lower_subgraph(body, inner.builder(), inputs, inner.use(node.captured()));
}

Exprs joined(Exprs first, const Exprs& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// The first `carried` of a body's results are carried on, and the rest are collected.
Trip trip_of(const Exprs& results, size_t carried) {
  require(results.size() >= carried, "its body gives {} values, but {} are carried", results.size(),
          carried);
  const auto middle = results.begin() + static_cast<int>(carried);
  return {{results.begin(), middle}, {middle, results.end()}};
}

Exprs if_rule(OnnxNode& node) {
  promise_nothing(node);
  const auto branch = [&](std::string_view name) -> BranchBody {
    return [&node, name, body = node.graph(name)](Subgraph& inner) {
      return at_place(name, [&] { return lower_inside(node, inner, *body, {}); });
    };
  };
  return choose(node.input(0), branch("then_branch"), branch("else_branch"));
}

/// Bodies declare the trip's number and the condition as scalars or as vectors of one element.
Expr ranked_as_declared(Expr scalar, const ValueInfo& declared) {
  const bool is_vector = declared.type.shape.has_rank() && declared.type.rank() == 1;
  return is_vector ? unsqueeze(scalar, {0}) : scalar;
}

Exprs loop_rule(OnnxNode& node) {
  promise_nothing(node);
  const GraphPtr body = node.graph("body");
  require(body->inputs.size() >= 2 && !body->outputs.empty(), "its body has no condition");
  const Exprs initial = node.inputs(2);
  // A body may take an optional and give back what it holds; the loop then gives that too.
  std::vector<bool> is_unwrapped(initial.size());
  const LoopBody trip_body = [&](Subgraph& inner, Expr index, const Exprs& carried) {
    const Expr yes = inner.builder().constant(Tensor::scalar(DType::boolean, 1));
    const Exprs counters{ranked_as_declared(index, body->inputs[0]),
                         ranked_as_declared(yes, body->inputs[1])};
    const Exprs results = lower_inside(node, inner, *body, joined(counters, carried));
    Trip trip = trip_of({results.begin() + 1, results.end()}, carried.size());
    trip.go_on = results[0];
    for (size_t i = 1 + carried.size(); i < results.size(); ++i) {
      trip.declared.push_back(body->outputs[i].type);
    }
    for (size_t i = 0; i < carried.size(); ++i) {
      Expr& next = trip.carried[i];
      if (next.dtype() == DType::unknown) continue;
      is_unwrapped[i] = !is_optional(next);
      next = is_optional(carried[i]) ? as_optional(next) : optional_value(next);
    }
    return trip;
  };
  const Expr trips = node.has_input(0)
                         ? node.input(0)
                         : integers(node.builder(), {std::numeric_limits<int64_t>::max()});
  Exprs results = loop(trips, initial, trip_body, node.optional_input(1));
  for (size_t i = 0; i < initial.size(); ++i) {
    if (is_unwrapped[i]) results[i] = optional_value(results[i]);
  }
  return results;
}

/// One value for each of `count` sequences; all 0 if the attribute is left out.
Dims per_sequence(OnnxNode& node, std::string_view name, size_t count) {
  Dims values = node.integers(name, Dims(count, 0));
  require(values.size() == count, "\"{}\" has {} values, not {}", name, values.size(), count);
  return values;
}

Expr in_direction(Expr sequence, int64_t direction) {
  require(direction == 0 || direction == 1, "a direction is {}", direction);
  return direction == 0 ? sequence : slice(sequence, 0, -1.0, -kToTheEnd, -1);
}

/// Runs `body` along the first axis of `sequences`. `captured` is what the node captures, in their
/// graph.
Exprs scan_first_axis(OnnxNode& node, const GraphProto& body, const Exprs& state, Exprs sequences,
                      const Exprs& captured) {
  const Expr steps = size_of(sequences[0], 0);
  for (size_t i = 1; i < sequences.size(); ++i) {
    require(may_equal(sequences[0].dim(0), sequences[i].dim(0)), "{} and {} differ in length",
            sequences[0].type(), sequences[i].type());
    // This fails the run if the lengths turn out to differ.
    sequences[i] = split_axis(sequences[i], 0, {steps});
  }
  return loop(steps, state, [&](Subgraph& inner, Expr index, Exprs inputs) {
    for (const Expr& sequence : sequences) inputs.push_back(gather(inner.use(sequence), index));
    return trip_of(node.lower_subgraph(body, inner.builder(), inputs, inner.use(captured)),
                   state.size());
  });
}

/// In opset 8 every input has a leading batch axis, and each item its own length.
Exprs batched_scan(OnnxNode& node, const GraphProto& body, const Trip& inputs) {
  const Dims directions = per_sequence(node, "directions", inputs.collected.size());
  const Expr lengths = node.optional_input(0);
  const Expr longest = size_of(inputs.collected[0], 1);
  return loop(size_of(inputs.collected[0], 0), {}, [&](Subgraph& inner, Expr item, const Exprs&) {
    const auto own = [&](Expr x) { return gather(inner.use(x), item); };
    Exprs state;
    for (const Expr& x : inputs.carried) state.push_back(own(x));
    Exprs sequences;
    for (size_t i = 0; i < directions.size(); ++i) {
      const Expr sequence = own(inputs.collected[i]);
      sequences.push_back(
          in_direction(lengths ? slice(sequence, 0, 0.0, own(lengths)) : sequence, directions[i]));
    }
    Exprs results = scan_first_axis(node, body, state, sequences, inner.use(node.captured()));
    for (size_t i = state.size(); lengths && i < results.size(); ++i) {
      results[i] = pad(results[i], 0, 0.0, inner.use(longest) - size_of(results[i], 0));
    }
    return Trip{.collected = results};
  });
}

Exprs scan_rule(OnnxNode& node) {
  promise_nothing(node);
  const GraphPtr body = node.graph("body");
  const Exprs operands = node.inputs(node.opset() < 9 ? 1 : 0);
  const int64_t scanned = node.integer("num_scan_inputs");
  require(scanned > 0 && scanned <= std::ssize(operands), "it cannot scan {} of {} inputs", scanned,
          operands.size());
  const size_t carried = operands.size() - scanned;
  Trip inputs = trip_of(operands, carried);
  for (size_t i = 0; i < carried; ++i) node.promise(static_cast<int>(i), {operands[i].dtype()});
  if (node.opset() < 9) return batched_scan(node, *body, inputs);

  const Dims input_axes = per_sequence(node, "scan_input_axes", scanned);
  const Dims input_directions = per_sequence(node, "scan_input_directions", scanned);
  for (int64_t i = 0; i < scanned; ++i) {
    Expr& sequence = inputs.collected[i];
    sequence = in_direction(move_axis(sequence, input_axes[i], 0), input_directions[i]);
  }
  Exprs results = scan_first_axis(node, *body, inputs.carried, inputs.collected, node.captured());
  const Dims output_axes = per_sequence(node, "scan_output_axes", results.size() - carried);
  const Dims output_directions = per_sequence(node, "scan_output_directions", output_axes.size());
  for (size_t i = 0; i < output_axes.size(); ++i) {
    Expr& stack = results[carried + i];
    stack = in_direction(stack, output_directions[i]);
    if (output_axes[i] == 0) continue;
    // Only this step waits for a rank that the trips settle.
    const Rule move = [axis = output_axes[i]](Builder&, const Exprs& x, Promises&) {
      return Exprs{move_axis(x[0], 0, axis)};
    };
    stack = apply_rule(node.builder(), move, {stack}, Types(1)).results[0];
  }
  return results;
}

Exprs sequence_map(OnnxNode& node) {
  promise_nothing(node);
  const GraphPtr body = node.graph("body");
  const Exprs operands = node.inputs();
  Exprs lists;
  for (const ValueInfo& output : body->outputs) {
    require(output.type.dtype != DType::unknown, "its body does not say the type of \"{}\"",
            output.name);
    lists.push_back(make_list(node.builder(), output.type.dtype, {}));
  }
  // Trips run to the end of the longest sequence, so that a shorter one fails the run.
  Expr trips = list_length(node.input(0));
  for (const Expr& x : operands) {
    if (x.type().is_list()) trips = max(trips, list_length(x));
  }
  return loop(trips, lists, [&](Subgraph& inner, Expr index, Exprs mapped) {
    Exprs items = inner.use(operands);
    for (Expr& x : items) x = x.type().is_list() ? list_at(x, index) : x;
    const Exprs results = lower_inside(node, inner, *body, items);
    const Rule append = [](Builder&, const Exprs& x, Promises& promises) {
      promises[0].form = Form::list;
      return Exprs{list_insert(x[0], x[1])};
    };
    for (size_t i = 0; i < mapped.size(); ++i) {
      mapped[i] = apply_rule(inner.builder(), append, {mapped[i], results[i]}, Types(1)).results[0];
    }
    return Trip{mapped};
  });
}

}  // namespace

void add_control_rules(Rules& rules) {
  rules.add("If", if_rule);
  rules.add("Loop", loop_rule);
  rules.add("Scan", scan_rule);
  rules.add("SequenceMap", sequence_map);
}

}  // namespace assay::onnx
