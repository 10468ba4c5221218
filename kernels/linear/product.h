// Matrix products in fp64, in blocks that fit the caches.
//
// Every element is one sum: zero, then its terms by ascending index, then its bias. Block sizes
// and threads decide only who computes an element, so they cannot change it.
#pragma once

#include <span>
#include <vector>

#include "kernels/linear/block.h"

namespace assay::linear {

constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return divide_up(a, b) * b; }
/// The size of the fewest near-equal parts, each a multiple of `unit` and about `most` at most.
constexpr int64_t even_part(int64_t total, int64_t most, int64_t unit = 1) {
  return round_up(divide_up(total, divide_up(total, most)), unit);
}

/// Doubles of the right operand that are held at once: two fifths of the second-level cache.
int64_t held_doubles();

/// Memory that a thread keeps between calls. Never use one across a nested parallel loop, where
/// the thread may take up another task.
class Scratch {
 public:
  /// Starts on a cache line, and may be read for a vector past its end.
  double* doubles(int64_t count);

 private:
  std::vector<double> buffer_;
};

/// Two floats of at most 32 bits have an exact fp64 product. Integers come here only if they do.
constexpr bool has_exact_products(DType a, DType b) { return a != DType::f64 && b != DType::f64; }

/// Gives some columns of the right operand as doubles.
class RightOperand {
 public:
  /// Its rows [first, first + count). Valid until the next call.
  virtual Panels load(int64_t first, int64_t count) = 0;

  /// What the next load will probably read. Strips ask for it a share at a time.
  Upcoming next;

 protected:
  ~RightOperand() = default;
};

/// One thread's share of a product.
struct BlockProduct {
  /// Term k of a row is at column k / taps, and then k % taps times `tap_step` further.
  Source left;
  int64_t taps = 1;
  int64_t tap_step = 0;

  int64_t rows = 0;
  int64_t depth = 0;
  int64_t held_depth = 0;  // rows of the right operand to load at once
  bool fused = false;

  /// The wanted columns are `runs` runs. They start `run_pitch` apart in the right operand, and
  /// `run_step` columns apart in the result.
  int64_t runs = 1;
  int64_t run_length = 0;
  int64_t run_pitch = 0;
  int64_t run_step = 0;

  Source bias;  // may have no data; the same along a row if there are several runs
  Sink result;

  void compute(RightOperand& right) const;
};

/// How many rows to give a task so that threads have equal work, if `blocks` tasks share each row.
int64_t rows_per_task(int64_t rows, int64_t blocks);

/// An axis along which a product repeats, with the step of each matrix.
struct BatchAxis {
  int64_t size = 1;
  int64_t a = 0;
  int64_t b = 0;
  int64_t bias = 0;
  int64_t result = 0;
};

/// result = a·b + bias, where `a` is rows x depth and `b` is depth x columns.
struct Product {
  Source a;
  Source b;
  Source bias;
  Sink result;
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t columns = 0;
};

void multiply(const Product& product, std::span<const BatchAxis> batch = {});

}  // namespace assay::linear
