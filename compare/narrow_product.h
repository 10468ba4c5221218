// A sum of products whose operands or result have 16 bits, or whose operands are tf32.
//
// Rounding at 8 bits is so loud that one envelope around the true value hides a gain of 3%. But
// that rounding is no mystery: round the operands as the backend would, forgive half an ulp of
// storage, and what is left must obey the float32 rule. A backend that rounds elsewhere, as after
// folding a scale into the weights, is left to the shadows. Its errors still average out, so its
// gain is held to what such rounding gives.
#pragma once

#include <optional>

#include "compare/score.h"
#include "interpreter/operand_rounding.h"

namespace assay {

class NarrowProduct {
 public:
  /// Nothing unless `node` is such a product.
  static std::optional<NarrowProduct> of(const Graph& graph, const Node& node, const Call& call,
                                         const Precision& precision);

  /// Against the likeliest ways to round the operands: the first that agrees, or else the nearest.
  Score as_rounded_here(const Tensor& got) const;

  /// Whether `got` is larger or smaller than the true result, as a whole, than rounding explains.
  bool has_gain(const Tensor& got) const;

 private:
  NarrowProduct(const Op& op, const Call& call, NarrowFormat factors, const Noise& target);
  Tensor evaluate(const Tensors& operands) const;
  bool is_rounded_as(const Tensors& rounded, const Tensor& got) const;
  bool has_gain_over(const Tensors& operands, bool may_move, const Tensor& got) const;
  Score against(const Tensors& operands, const Tensor& got) const;

  const Op& op_;
  Tensors operands_;
  Types types_;
  NarrowFormat factors_;
  bool is_stored_narrow_;
  Noise in_float32_;
};

}  // namespace assay
