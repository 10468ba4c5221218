#include "lower/driver.h"

#include <algorithm>

#include "kernels/control/waiting.h"

namespace assay {
namespace {

Exprs run_rule(Builder& builder, const Rule& rule, const Exprs& operands, Promises& promises) {
  const Builder::Mark start = builder.mark();
  Exprs results = rule(builder, operands, promises);
  require(results.size() >= promises.size(), "it has {} outputs, but the operator gives {}",
          promises.size(), results.size());
  results.resize(promises.size());
  for (Expr& result : results) {
    if (!result) result = builder.constant(Tensor::zeros(DType::f32, {0}));  // one that is left out
  }
  return builder.seal(std::move(results), start);
}

Exprs present(Exprs operands) {
  std::erase_if(operands, [](const Expr& operand) { return !operand; });
  return operands;
}

Exprs wait(Builder& builder, const Rule& rule, const Exprs& operands, Promises promises) {
  // A constant stays one at run time, whatever else the rule is told.
  std::vector<std::optional<Tensor>> constants;
  for (const Expr& operand : operands) {
    if (!operand) {
      constants.emplace_back();
    } else {
      constants.emplace_back(operand.is_constant() ? operand.constant() : Tensor());
    }
  }
  const auto lower = [rule, constants, count = promises.size()](Operands types) {
    Builder inner;
    Exprs inputs;
    auto type = types.begin();
    for (const std::optional<Tensor>& constant : constants) {
      inputs.push_back(constant ? inner.input(*type++) : Expr());
      if (constant && *constant) inputs.back() = inner.constant(*constant);
    }
    Promises unused(count);
    return inner.finish(run_rule(inner, rule, inputs, unused));
  };
  return builder.emit_all(make_op(Waiting{lower, std::move(promises)}), present(operands));
}

}  // namespace

Lowered apply_rule(Builder& builder, const Rule& rule, const Exprs& operands,
                   const Types& declared) {
  Promises promises(declared.size());
  if (std::any_of(operands.begin(), operands.end(),
                  [](const Expr& x) { return x && x.dtype() == DType::unknown; })) {
    return {wait(builder, rule, operands, promises)};
  }
  if (!operands.empty() && operands[0]) {
    std::fill(promises.begin(), promises.end(), Type{operands[0].dtype()});
  }
  const Builder::Mark start = builder.mark();
  try {
    return {run_rule(builder, rule, operands, promises)};
  } catch (const NotYetKnown&) {
    builder.roll_back(start);
    return {wait(builder, rule, operands, promises)};
  } catch (const Unsupported& error) {
    builder.roll_back(start);
    return make_opaque(builder, error.what(), operands, declared);
  }
}

Lowered make_opaque(Builder& builder, const std::string& why, const Exprs& operands,
                    const Types& declared) {
  return {builder.emit_all(make_op(Opaque{why, declared}), present(operands)), why};
}

}  // namespace assay
