#include "lower/builder.h"

#include <algorithm>
#include <cmath>

#include "kernels/blocks.h"
#include "kernels/elementwise/binary.h"
#include "kernels/elementwise/convert.h"
#include "kernels/movement/shapes.h"
#include "lower/known_values.h"

namespace assay {
namespace {

bool is_known_power_of_two(const Type& type) {
  if (!type.is_constant()) return false;
  const std::vector<double> values = type.value.doubles();
  return std::all_of(values.begin(), values.end(), [](double value) {
    int exponent = 0;
    return std::abs(std::frexp(value, &exponent)) == 0.5;
  });
}

/// The declared type of a float result: the coarsest among the operands that it is made from.
DType coarsest_float(std::span<const Expr> operands, DType otherwise) {
  DType coarsest = DType::unknown;
  for (const Expr& operand : operands) {
    if (unit_roundoff(operand.dtype()) > unit_roundoff(coarsest)) coarsest = operand.dtype();
  }
  return coarsest == DType::unknown ? otherwise : coarsest;
}

}  // namespace

DType Expr::dtype() const { return builder_->graph().values[id_].nominal; }
const Shape& Expr::shape() const { return builder_->graph().values[id_].type.shape; }
bool Expr::is_constant() const { return builder_->graph().values[id_].type.is_constant(); }
Tensor Expr::constant() const { return builder_->graph().values[id_].type.constant(); }

Type Expr::type() const {
  const Type& stored = builder_->graph().values[id_].type;
  return stored.dtype == dtype() ? stored : Type{dtype(), stored.shape, stored.form};
}

Dim Expr::known_dim(int64_t axis) const {
  if (dim(axis) == kUnknown) throw NotYetKnown();
  return dim(axis);
}

Expr Builder::add_value(Value value, Origin origin) {
  graph_.values.push_back(std::move(value));
  facts_.push_back({origin});
  return {*this, static_cast<ValueId>(graph_.values.size()) - 1};
}

Expr Builder::input(Type type, DType nominal) {
  const DType dtype = nominal == DType::unknown ? type.dtype : nominal;
  const Origin origin = type.is_constant() && !is_float(dtype) ? Origin::shapes : Origin::data;
  const Expr value = add_value({std::move(type), dtype}, origin);
  graph_.inputs.push_back(value.id());
  return value;
}

Expr Builder::constant(const Tensor& tensor, DType nominal) {
  if (nominal == DType::unknown) nominal = tensor.dtype();
  return add_value({Type::of(tensor), nominal}, Origin::constants);
}

Expr Builder::stored_as(Expr x, DType dtype) { return emit(Convert{dtype, true}, {x}); }

Expr Builder::declare(Expr x, DType dtype) {
  if (x.dtype() == dtype) return x;
  const Expr wide = stored_as(x, DType::f64);
  graph_.values[wide.id()].nominal = dtype;
  return wide;
}

Exprs Builder::emit_all(OpPtr op, Exprs operands) {
  const Traits traits = op->traits();
  const auto stored = [&](const Expr& x) { return graph_.values[x.id()].type.dtype; };
  for (const Expr& operand : operands) {
    if (!operand) throw InternalError(fmt::format("{} lacks an operand", op->name()));
  }
  // Elements that are moved into one tensor must be held alike.
  const auto moved =
      std::span(operands).first(std::min<size_t>(traits.moved_operands, operands.size()));
  if (std::any_of(moved.begin(), moved.end(), [&](const Expr& x) {
        return stored(x) != stored(moved[0]) && x.dtype() == moved[0].dtype();
      })) {
    for (Expr& x : moved) x = stored(x) == DType::f64 ? x : stored_as(x, DType::f64);
  }

  Node node{std::move(op)};
  Types in;
  Origin origin = Origin::constants;
  for (const Expr& operand : operands) {
    node.inputs.push_back(operand.id());
    in.push_back(graph_.values[operand.id()].type);
    origin = std::max(origin, facts_[operand.id()].origin);
  }
  if (node.op->as<ShapeOf>() != nullptr) origin = std::min(origin, Origin::shapes);
  if (traits.random || traits.nested) origin = Origin::data;
  Types out = node.op->infer(in);
  add_known_values(*node.op, in, out);

  node.place = static_cast<int>(graph_.places.size()) - 1;
  node.on_constants = origin != Origin::data;
  const auto* cast = node.op->as<Convert>();
  const bool names_its_type =
      traits.nested || (cast != nullptr ? !cast->is_storage : node.op->as<Bitcast>() != nullptr);
  Exprs results;
  for (Type& type : out) {
    DType nominal = type.dtype;
    if (nominal == DType::f64 && !names_its_type) {
      nominal = coarsest_float(moved.empty() ? operands : moved, nominal);
    }
    const auto producer = static_cast<int>(graph_.nodes.size());
    results.push_back(add_value({std::move(type), nominal, producer}, origin));
    node.outputs.push_back(results.back().id());
  }
  for (const ValueId id : node.inputs) ++facts_[id].uses;
  note_scaling(node);
  graph_.nodes.push_back(std::move(node));
  return results;
}

void Builder::note_scaling(const Node& node) {
  const auto* binary = node.op->as<Binary>();
  const bool scales = binary != nullptr ? binary->operation == Operation::multiply ||
                                              binary->operation == Operation::divide
                                        : node.op->as<MultiplyAdd>() != nullptr;
  if (!scales || node.on_constants) return;
  for (const int side : {0, 1}) {
    const ValueId factor = node.inputs[side];
    if (facts_[factor].origin != Origin::constants ||
        is_known_power_of_two(graph_.values[factor].type)) {
      continue;
    }
    for (int source = graph_.values[node.inputs[1 - side]].producer; source != kNone;) {
      Node& upstream = graph_.nodes[source];
      upstream.then_scaled = true;
      const bool only_moves = upstream.op->traits().moved_operands == 1;
      source = only_moves ? graph_.values[upstream.inputs[0]].producer : kNone;
    }
  }
}

void Builder::roll_back(const Mark& mark) {
  for (; graph_.nodes.size() > mark.nodes; graph_.nodes.pop_back()) {
    for (const ValueId id : graph_.nodes.back().inputs) --facts_[id].uses;
  }
  graph_.values.resize(mark.values);
  facts_.resize(mark.values);
}

void Builder::enter(std::string place) { graph_.places.push_back(std::move(place)); }

// The kernel that computes a result rounds it, if nothing else needs it wide: that saves a pass.
bool Builder::round_in_place(ValueId id, const Mark& start) {
  const DType nominal = graph_.values[id].nominal;
  ValueIds chain;
  for (ValueId link = id;;) {
    const Value& value = graph_.values[link];
    if (static_cast<size_t>(link) < start.values) return false;
    if (value.producer == kNone || facts_[link].uses != 1 || value.type.is_list()) return false;
    const Node& node = graph_.nodes[value.producer];
    if (node.outputs[0] != link) return false;
    chain.push_back(link);
    if (node.op->traits().arithmetic) break;
    if (node.op->traits().moved_operands != 1) return false;
    link = node.inputs[0];
  }
  for (const ValueId link : chain) {
    Type& type = graph_.values[link].type;
    type.dtype = nominal;
    if (type.value) type.value = converted(type.value, nominal);
  }
  return true;
}

Exprs Builder::seal(Exprs results, const Mark& start) {
  for (const Expr& result : results) {
    if (result) ++facts_[result.id()].uses;
  }
  for (Expr& result : results) {
    if (!result) continue;
    const ValueId id = result.id();
    const Value& value = graph_.values[id];
    const bool is_rounded = value.type.dtype == value.nominal || round_in_place(id, start);
    // A tap replaces a value for its consumers, so one that is used inside gets a twin.
    const bool is_own = static_cast<size_t>(id) >= start.values && facts_[id].uses == 1;
    if (!is_rounded || !is_own) result = stored_as(result, result.dtype());
  }
  return results;
}

Graph Builder::finish(const Exprs& outputs) {
  for (const Expr& output : outputs) graph_.outputs.push_back(output.id());
  graph_.whole = slice(graph_, graph_.outputs, graph_.inputs);
  return std::move(graph_);
}

}  // namespace assay
