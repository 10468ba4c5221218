// Finding elements, and runs of elements, in tables.
#pragma once

#include "ir/op.h"

namespace assay {

/// Operands: x, a vector of keys. The position of the last key that equals each element, or the
/// number of keys if none does. NaN equals NaN.
struct Lookup {
  static constexpr std::string_view kName = "lookup";

  static Traits traits() { return {.step = true}; }
  static Type infer(Operands in);
  static Tensor eval(const Call& call);
};

/// Counts runs of tokens in each row of x, [C] or [N,C], which holds integers or strings. The
/// tokens of a run lie at equal distances, with up to `most_skipped` between neighbours. Gives f32.
struct NGramCount {
  static constexpr std::string_view kName = "ngram_count";
  struct Gram {
    Dims tokens;
    int64_t column = 0;  // of the result
  };
  std::vector<Gram> grams;
  Dim columns = 0;
  int64_t most_skipped = 0;

  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
};

}  // namespace assay
