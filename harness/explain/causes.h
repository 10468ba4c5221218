// The known causes, by family. Each function puts its guesses to a search.
#pragma once

#include "harness/explain/search.h"

namespace assay::diagnosis {

// On the result alone.

/// It is unwritten, clamped, rounded otherwise, scaled, offset or misplaced.
void guess_at_result(Search& search);
/// A quantized result was rounded by another rule, or not clamped, or scaled as another channel.
void guess_at_requantizing(Search& search);
/// Each row or channel has a gain or an offset of its own: the last resort.
void guess_at_rows(Search& search);

// On one step.

/// A dropped bias, swapped operands, another constant: few and cheap.
void guess_at_roles(Search& search, int step);
/// Terms of a product that are dropped, doubled or negated.
void guess_at_terms(Search& search, int step);
/// Another padding, or a window in another place.
void guess_at_windows(Search& search, int step);
/// Another axis, coordinate rule or function, or no step at all.
void guess_at_attributes(Search& search, int step);
/// A lower precision, or another integer type.
void guess_at_precision(Search& search, int step);
/// Pairs of byte products that saturate at 16 bits.
void guess_at_pair_saturation(Search& search, int step);
/// An operand that is transposed, flipped or shifted.
void guess_at_layout(Search& search, int step);

/// "\"w\"", or "operand 1 of the conv".
std::string operand_text(const Trace& trace, int step, size_t operand);
/// "bias[11]", or "element 11 of operand 2 of the conv".
std::string operand_text(const Trace& trace, int step, size_t operand, int64_t position);
/// How many leading operands hold data, and not sizes or indices.
size_t data_operands(const Trace& trace, int step);
/// A change that replaces one operand.
Change on_operand(int step, size_t operand, std::function<Tensor(const Tensor&)> edit);

struct NarrowFormat {
  const char* name;
  int bits;  // of the significand
  double (*round)(double);
  DType type = DType::unknown;  // if converting to a type does the same
};
std::span<const NarrowFormat> narrow_formats();

}  // namespace assay::diagnosis
