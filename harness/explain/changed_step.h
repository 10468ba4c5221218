// A step of a trace with a change in it, as an operator, so that shadows can run it too.
#pragma once

#include "harness/explain/trace.h"
#include "kernels/fixed/rounded.h"

namespace assay::diagnosis {

struct ChangedStep {
  static constexpr std::string_view kName = "changed";
  OpPtr original;
  DType stored = DType::f32;  // the type of the original's first result
  bool gives_real = false;    // the value that the step rounds, in place of its result
  Change change;

  Types infer(Operands) const { return {Type{gives_real ? DType::f64 : stored}}; }
  Tensors eval(const Call& call) const;
  Tensor noise(const Call& call, const Tensor& y, const Noise& target) const;
  /// How far from the real value an honest result may be. No tensor unless `gives_real`.
  Tensor slack(const Call& call) const;

 private:
  const Op& op() const { return change.op ? *change.op : *original; }
  Tensors operands(const Call& call) const;
};

/// Whether it is quantized arithmetic, which rounds a real value.
bool has_real_value(const Op& op);
bool is_elementwise(const Rounded& op);
/// An operator that gives its first operand.
OpPtr unchanged_operand();

}  // namespace assay::diagnosis
