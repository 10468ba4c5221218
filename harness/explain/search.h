// Tries guesses at the cause of a wrong tensor, and keeps the simplest that reproduces it.
//
// A guess must give every wrong element to within rounding. That alone could be luck, so it must
// also earn its place: the bits by which it predicts the wrong elements have to exceed the bits
// that went into choosing it, such as which of 1,024 terms, or the digits of a fitted number.
#pragma once

#include <optional>

#include "harness/explain/diagnosis.h"
#include "harness/explain/trace.h"

namespace assay::diagnosis {

struct Guess {
  std::string kind;
  std::string text;  // without "as if"
  double bits = 0;   // that went into choosing it
  /// Of two guesses that both hold, the one with the lower sum of bits and oddness is stated.
  double oddness = 0;
};

struct Interval {
  double low;
  double high;
};
/// What a guess allows at a position, with this many times the room for rounding.
using Expected = std::function<Interval(int64_t at, double room)>;

/// The backend's tensor, and what the verdict found in it.
struct Symptoms {
  Tensor got;
  const std::vector<int64_t>& wrong;  // sorted
  int64_t worst;
  Dims shared;            // see `Pattern`
  double zero_point = 0;  // of a quantized tensor
};

class Search {
 public:
  /// It starts no new guess after touching `budget` elements.
  Search(const Trace& traced, Symptoms seen, int64_t budget);

  const Trace& trace;
  const Symptoms symptoms;

  double got(int64_t at) const { return got_.as<double>()[at]; }
  double real(int64_t at) const { return real_.as<double>()[at]; }
  double tolerance(int64_t at) const { return tolerance_.as<double>()[at]; }
  int64_t size() const { return got_.size(); }
  /// The worst element, and then some more of the wrong ones.
  const std::vector<int64_t>& probes() const { return probes_; }
  /// Whether an element has the indices that all wrong ones share.
  bool is_in_slice(int64_t at) const;
  /// Evenly spread elements of that slice, at most `count`.
  std::vector<int64_t> slice_sample(int64_t count) const;
  /// The range that the last step clamps to, as far as the true values reach its ends.
  Interval clamp() const { return clamp_; }

  /// Whether a guess with this sum of bits and oddness is still worth trying.
  bool wants(double rank) const;
  /// From now on, a cause with overwhelming evidence ends the search.
  void settle_early() { may_settle_ = true; }
  void spend(int64_t work) { work_ += work; }

  /// True if it holds.
  bool try_values(const Guess& guess, const Expected& expected);
  /// True if it gives a good part of the wrong elements, so that its variants are worth trying.
  /// `round`, if any, is applied to the last value.
  bool try_change(const Guess& guess, const Change& change, double (*round)(double) = nullptr);
  /// A change with a number in it, which gives the true values at `start`. "{}" in the text of the
  /// guess stands for the number.
  void try_fitted(const Guess& guess, double start, const std::function<Change(double)>& change);
  /// What a change gives at some positions. Nothing if it makes no sense.
  std::optional<std::vector<double>> sample(const Change& change, const std::vector<int64_t>& at);

  const std::optional<Cause>& cause() const { return cause_; }
  bool is_spent() const { return work_ > budget_; }

 private:
  bool holds(const Expected& expected, int64_t at, double room) const;
  /// The bits by which a guess predicts the probes, in all and for each.
  std::pair<double, double> evidence(const Expected& expected) const;
  /// What it adds to a guess's rank that it holds only in part of the tensor.
  double scope_oddness(const Expected& expected) const;

  Tensor got_;
  Tensor real_;
  Tensor tolerance_;
  std::vector<int64_t> probes_;
  Dims strides_;
  Interval clamp_;

  int64_t budget_;
  int64_t work_ = 0;
  bool may_settle_ = false;
  std::optional<Cause> cause_;
  double rank_;
  bool is_beyond_doubt_ = false;
};

/// `x` rounded to this many significant digits.
double with_digits(double x, int digits);
double bits_of_digits(int digits);

}  // namespace assay::diagnosis
