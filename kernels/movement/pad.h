#pragma once

#include "ir/op.h"

namespace assay {

enum class Border : uint8_t {
  constant,
  edge,       // a a | a b c
  reflect,    // c b | a b c
  symmetric,  // b a | a b c
  wrap,       // b c | a b c
};

/// The cell of an axis of `size` that stands for `position`, which may lie outside it. Not for
/// `Border::constant`.
Dim border_source(Border border, Dim position, Dim size);

/// Operands: x, a fill value, and amounts: those before each of `axes`, then those after. A
/// negative amount crops, before the rest is padded.
struct Pad {
  static constexpr std::string_view kName = "pad";
  Dims axes;
  Border border = Border::constant;

  std::string attributes() const;
  static Traits traits() { return {.moved_operands = 2}; }
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
};

}  // namespace assay
