// Changes of element type.
#pragma once

#include "ir/op.h"

namespace assay {

/// How a number becomes a power of two. A tie goes up.
enum class ExponentRounding : uint8_t { nearest, up, down };

/// Converts numbers by the rules of ir/convert.h, and to and from strings. To the operand's own
/// type it is the identity, on lists too, and so it is to the unknown type.
struct Convert {
  static constexpr std::string_view kName = "convert";
  DType to = DType::f32;
  /// Only widens, or rounds a result to its declared type, which its operator's noise covers.
  bool is_storage = false;
  /// A float beyond the range of `to`, infinity included, becomes the end of that range.
  bool saturate = false;
  ExponentRounding exponent = ExponentRounding::nearest;  // for float8e8m0

  std::string attributes() const;
  Traits traits() const;
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
  Tensor noise(const Call& call, const Tensor& y, const Noise& target) const;
  Tensor undefined(const Call& call, const Tensor& y) const;
};

/// The same bits as another type of the same width.
struct Bitcast {
  static constexpr std::string_view kName = "bitcast";
  DType to = DType::f32;

  std::string attributes() const { return to_string(to); }
  static Traits traits() { return {.elementwise = true, .step = true}; }
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
};

}  // namespace assay
