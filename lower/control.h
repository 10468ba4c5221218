// Branches, loops and lists, for any format. A branch or a loop's body is a function that builds a
// graph of its own, and reaches the expressions outside it through `Subgraph::use`.
#pragma once

#include <functional>
#include <map>

#include "lower/expr.h"

namespace assay {

class Subgraph {
 public:
  Builder& builder() { return builder_; }
  /// An expression of the enclosing graph as one of this graph. An empty one stays empty.
  Expr use(Expr outer);
  Exprs use(const Exprs& outer);
  /// What the graph's last inputs stand for.
  const Exprs& captured() const { return captured_; }

 private:
  Builder builder_;
  Exprs captured_;
  std::map<ValueId, Expr> twins_;
};

using BranchBody = std::function<Exprs(Subgraph&)>;

/// The results of the branch that `condition`, one bool, picks. InvalidInput from building a
/// branch is raised only if that branch is chosen.
Exprs choose(Expr condition, const BranchBody& if_true, const BranchBody& if_false);

/// What one trip of a loop gives.
struct Trip {
  Exprs carried;
  Exprs collected;
  Expr go_on;  // one bool; empty for "yes"
  /// What the file says of each collected value, if anything, in case there are no trips.
  Types declared;
};
/// `index` is an i64 scalar. It may be called again, knowing less of the carried shapes.
using LoopBody = std::function<Trip(Subgraph&, Expr index, const Exprs& carried)>;

/// Makes at most `trips` (one integer) trips, and none unless `begins`, which may be empty. Gives
/// the last carried values, then each collected one stacked along a new first axis. A carried
/// float is rounded after each trip, unless it begins `held_wide`.
Exprs loop(Expr trips, const Exprs& carried, const LoopBody& body, Expr begins = {});

/// The same value and declared type, with a float held as f64.
Expr held_wide(Expr x);

Expr make_list(Builder& builder, DType dtype, const Exprs& items, Form form = Form::list);
Expr list_length(Expr list);
Expr list_at(Expr list, Expr position);
/// At the end if `position` is empty.
Expr list_insert(Expr list, Expr item, Expr position = {});
Expr list_erase(Expr list, Expr position);
/// An optional that holds `x`, and the reverse. Each leaves alone what already has that form.
Expr as_optional(Expr x);
Expr optional_value(Expr x);
bool is_optional(Expr x);

}  // namespace assay
