// How far one tensor is from another. No figure depends on the number of threads.
//
// NaN equals NaN, and -0 equals 0. Integers are compared exactly, however large. Strings and
// booleans are equal or not, whatever the tolerance. Lists are compared item by item.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "ir/tensor.h"

namespace assay {

/// An element passes if |a - b| <= atol + rtol * |b|. Both are finite and not negative.
struct Tolerance {
  double atol = 0;
  double rtol = 0;
};

struct ElementError {
  Dims item;  // where its tensor is within a list; empty outside one
  Dims index;
  Tensor a, b;       // scalars
  double error = 0;  // |a - b|; infinite for NaN or infinity against anything else
  double score = 0;  // the error over what the tolerance allows there
};

struct Metrics {
  static constexpr size_t kWorstKept = 3;

  int64_t size = 0;
  int64_t differing = 0;
  int64_t failing = 0;              // those of them that are beyond the tolerance
  int64_t non_finite = 0;           // those of them with NaN or infinity, which nothing forgives
  std::vector<ElementError> worst;  // by falling score, then error

  // The rest leave out the elements where either side is not finite.
  std::optional<ElementError> largest;  // by error
  double cosine = 1;                    // NaN if one side is all zeros
  double snr_db = 0;                    // with b as the signal; infinite if nothing differs
  double smallest_atol = 0;             // that would pass beside the given rtol; may be infinite
  double smallest_rtol = 0;             // that would pass beside the given atol; may be infinite

  double max_abs_error() const { return largest ? largest->error : 0; }
};

/// The same form and sizes. Element types may differ, but strings go only with strings.
bool are_comparable(const Tensor& a, const Tensor& b);

/// `a` and `b` must be comparable. `progress` is called on the caller's thread, with the number of
/// elements read since its last call, at least once in some millions.
Metrics measure(const Tensor& a, const Tensor& b, const Tolerance& tolerance = {},
                const std::function<void(int64_t)>& progress = {});

}  // namespace assay
