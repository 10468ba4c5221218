// Builds a canonical graph, running each shape rule as its node is added.
#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"

namespace assay {

class Builder;

/// A value of the graph being built. lower/expr.h has the operations on it.
class Expr {
 public:
  Expr() = default;  // an operand that is left out
  Expr(Builder& builder, ValueId id) : builder_(&builder), id_(id) {}

  explicit operator bool() const { return builder_ != nullptr; }
  Builder& builder() const { return *builder_; }
  ValueId id() const { return id_; }

  /// The declared element type, although a float may be held wider until its operator ends.
  DType dtype() const;
  /// With that element type.
  Type type() const;
  const Shape& shape() const;
  bool is_constant() const;

  // These throw NotYetKnown, and the driver runs the rule again when the answer is there.
  int rank() const { return shape().rank(); }
  Dim dim(int64_t axis) const { return shape().dim(axis); }  // may be kUnknown
  Dim known_dim(int64_t axis) const;
  Tensor constant() const;

 private:
  Builder* builder_ = nullptr;
  ValueId id_ = kNone;
};
using Exprs = std::vector<Expr>;

class Builder {
 public:
  Builder() = default;
  Builder(const Builder&) = delete;  // expressions point to it
  Builder& operator=(const Builder&) = delete;

  // `nominal` is the declared type of a float that is given wider.
  Expr input(Type type, DType nominal = DType::unknown);
  Expr constant(const Tensor& tensor, DType nominal = DType::unknown);

  /// Floats come out declared as the coarsest of the float operands.
  Exprs emit_all(OpPtr op, Exprs operands);
  template <class T>
  Expr emit(T op, const Exprs& operands) {
    return emit_all(make_op(std::move(op)), operands).at(0);
  }

  /// Where a source operator's nodes begin.
  struct Mark {
    size_t nodes;
    size_t values;
  };
  Mark mark() const { return {graph_.nodes.size(), graph_.values.size()}; }
  void roll_back(const Mark& mark);
  /// Names the nodes added from now on in errors.
  void enter(std::string place);

  /// Ends a source operator: each result becomes a value of its own, rounded once to its type.
  Exprs seal(Exprs results, const Mark& start);
  /// `x`, with its noise, as a result declared as `dtype`. Nothing is rounded yet.
  Expr declare(Expr x, DType dtype);

  const Graph& graph() const { return graph_; }
  Graph finish(const Exprs& outputs);

 private:
  enum class Origin : uint8_t { constants, shapes, data };
  struct Facts {
    Origin origin = Origin::data;
    int uses = 0;
  };

  Expr add_value(Value value, Origin origin);
  Expr stored_as(Expr x, DType dtype);
  bool round_in_place(ValueId id, const Mark& start);
  void note_scaling(const Node& node);

  Graph graph_;
  std::vector<Facts> facts_;
};

}  // namespace assay
