// The smallest case so far, and the test that a smaller one must pass to take its place.
#pragma once

#include <chrono>
#include <unordered_set>

#include "harness/reduce/examiner.h"

namespace assay::reducing {

class Search {
 public:
  /// `first` is how `whole` failed as the user's own file.
  Search(Examiner& examiner, Specimen whole, Symptom first, const ReduceOptions& options,
         const Progress& progress);

  const Specimen& best() const { return best_; }
  const Symptom& symptom() const { return symptom_; }
  Examiner& examiner() const { return examiner_; }
  /// The results of the blamed region. None for a failure, or if no node was blamed.
  const std::set<std::string>& suspects() const { return suspects_; }
  /// Whether `best` is known to fail as a file that assay wrote.
  bool is_confirmed() const { return is_confirmed_; }
  bool is_out_of_time() const;
  int attempts() const { return attempts_; }

  /// Makes the candidate the best if it is a valid model that fails in the same way. `make` may
  /// throw for one that is not valid. `step` is for the progress line.
  bool attempt(std::string_view step, const std::function<Specimen()>& make);

  /// From now on an output must be wrong like this one, which may be null. While nodes go, one
  /// fault can show in several ways: a wrong sign becomes a NaN at a later root.
  void fix_manner(const OutputResult* like);

 private:
  bool is_same_fault(const Symptom& found, bool is_inside) const;

  Examiner& examiner_;
  const ReduceOptions& options_;
  const Progress& progress_;
  Specimen best_;
  Symptom first_;
  Symptom symptom_;
  std::set<std::string> suspects_;
  std::optional<Score> manner_;
  std::unordered_set<size_t> tried_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  bool is_confirmed_ = false;
  int attempts_ = 0;
};

// The steps, in their order.
/// Tries all the others at once on the blamed region, which is often the only attempt needed.
void leap(Search& search);
void drop_nodes(Search& search);
void shrink_shapes(Search& search);
void simplify_values(Search& search);

/// Every axis as short as it can be, around the worst element of `wrong`.
Specimen with_least_shapes(const Search& search, Specimen specimen, const OutputResult& wrong);
Specimen with_few_digits(Specimen specimen, int digits, bool of_inputs = true,
                         bool of_constants = true);

}  // namespace assay::reducing
