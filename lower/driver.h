// Applies the rule of one source operator, in any format.
#pragma once

#include <functional>

#include "lower/builder.h"

namespace assay {

/// What a rule knows of its results even if it has to wait. Each starts as the element type of the
/// first operand, with an unknown shape.
using Promises = Types;

/// Operands that are left out are empty expressions. It may run again at run time, so it owns
/// whatever it refers to.
using Rule = std::function<Exprs(Builder&, const Exprs& operands, Promises&)>;

struct Lowered {
  Exprs results;
  std::string unsupported;  // why the operator became opaque
};

/// Gives `declared.size()` results, each a value of its own and rounded to its type. A rule that
/// throws NotYetKnown waits for run time. One that throws Unsupported leaves an opaque node, whose
/// results have the `declared` types.
Lowered apply_rule(Builder& builder, const Rule& rule, const Exprs& operands,
                   const Types& declared);

Lowered make_opaque(Builder& builder, const std::string& why, const Exprs& operands,
                    const Types& declared);

}  // namespace assay
