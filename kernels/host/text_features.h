// Features of text for small on-device models: runs of words, and hashed bits.
#pragma once

#include "ir/op.h"

namespace assay {

/// The runs of `length` words in one string, each joined by spaces, in the order of their words.
/// Up to `most_skipped` words lie between neighbours. A text of fewer words gives none.
struct SkipGrams {
  static constexpr std::string_view kName = "skip_grams";
  int64_t length = 1;
  int64_t most_skipped = 0;
  bool with_shorter = false;  // too, each after the longer runs that begin with it

  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
};

/// Operands: f32 seeds, x. For each seed and each slice of x along its first axis, FarmHash's
/// Fingerprint64 of the bytes of the seed followed by those of the slice, as i64.
struct Fingerprints {
  static constexpr std::string_view kName = "fingerprints";

  static Traits traits() { return {.step = true}; }
  static Type infer(Operands in);
  static Tensor eval(const Call& call);
};

}  // namespace assay
