// What is wrong with a wrong tensor: where its wrong elements lie, and a cause that reproduces
// them.
#pragma once

#include <optional>

#include "compare/score.h"
#include "ir/model.h"

namespace assay::diagnosis {

class Trace;

struct Cause {
  std::string kind;  // "dropped_bias"
  std::string text;  // "as if bias[11] were 0". It is safe to print
};

struct Diagnosis {
  int64_t wrong_elements = 0;
  int64_t elements = 0;
  std::string pattern;
  std::optional<Cause> cause;
  /// The budget ran out before every known cause was tried.
  bool is_cut_short = false;
};

/// Both are bounded by work, not by time, so that a report never varies.
enum class Effort : uint8_t { quick, thorough };

/// `trace` is that of `tensor`. `score` is the verdict on `got`, and lists some wrong elements.
Diagnosis diagnose(const Model& model, int tensor, const Trace& trace, const Tensor& got,
                   const Score& score, Effort effort);
/// Only the pattern, for a tensor with too much behind it to trace.
Diagnosis describe(const Model& model, const Tensor& got, const Score& score);

/// "128 of 196,608 elements are wrong, all in the last column".
std::string extent_text(const Diagnosis& diagnosis);

}  // namespace assay::diagnosis
