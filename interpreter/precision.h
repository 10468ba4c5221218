// From the precision of a backend and the type of a value to the roundoffs of a noise rule.
//
// Operands, sums and stored results each have a roundoff of their own:
//
//             operands of products   sums      results and other operands
//   fp32      float32                float32   float32
//   tf32      11 bits                float32   float32
//   fp16      float16                float32   float16
//   bf16      bfloat16               float32   bfloat16
#pragma once

#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace assay {

struct Precision {
  /// What the backend holds float32 tensors in, and any others that are finer than that.
  DType float32_as = DType::f32;
  bool is_tf32 = false;
  /// No backend may do this. It only names what went wrong.
  bool narrows_float64 = false;

  /// "fp32", "tf32", "fp16" or "bf16". Anything else is fp32.
  static Precision named(std::string_view name);
  std::string_view name() const;
  /// Those that round more, the finest first.
  std::vector<Precision> lower() const;
  bool operator==(const Precision&) const = default;

  DType type_for(DType declared) const;
  /// Whether a value of this type is held in a half-precision type that is coarser.
  bool halves(DType declared) const {
    return is_half(type_for(declared)) && type_for(declared) != declared;
  }
  /// Whether any operand of this type may be rounded before it is used.
  bool rounds(DType declared) const {
    return type_for(declared) != declared || (is_tf32 && declared == DType::f32);
  }

  /// In double the reference errs as much as the backend does, so the roundoff counts twice.
  double roundoff_for(DType declared) const {
    return unit_roundoff(type_for(declared)) * (type_for(declared) == DType::f64 ? 2 : 1);
  }

  Noise noise_for(const Graph& graph, const Node& node) const;
};

/// Whether `op` sums products of its first two operands, and adds any third.
bool is_product(const Op& op);

}  // namespace assay
