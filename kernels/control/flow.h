// Branches and loops. Each owns its subgraphs, which see the outside only through their inputs.
#pragma once

#include <exception>
#include <memory>

#include "ir/graph.h"

namespace assay {

/// Operands: a condition of one element, the inputs of the first branch, those of the second.
/// Only the chosen branch runs: the first if the condition holds.
struct If {
  static constexpr std::string_view kName = "if";
  struct Branch {
    std::shared_ptr<const Graph> graph;
    std::exception_ptr error;  // why there is no graph; thrown if the branch is chosen
  };
  Branch if_true;
  Branch if_false;
  Types results;
  bool is_random = false;

  Traits traits() const { return {.nested = true, .random = is_random}; }
  Types infer(Operands in) const;
  Tensors eval(const Call& call) const;
};

/// Operands: the most trips, whether to begin, the carried values, then what the body captures.
/// The body takes the trip's number, the carried values and what it captures. It gives the carried
/// values, the values to collect, and last, if `is_conditional`, whether to go on.
/// Results: the carried values, then each collected one stacked along a new first axis.
struct While {
  static constexpr std::string_view kName = "while";

  // No model may hang assay, so a loop past one of these limits is refused.
  /// Trips of a loop and of all the loops inside it.
  static constexpr int64_t kMaxTrips = 1 << 22;
  /// A loop that waits for its condition may pass one of these two, but not both.
  static constexpr int64_t kPatientTrips = 10'000;
  static constexpr int kPatientSeconds = 30;
  /// Of one value that such a loop collects.
  static constexpr int64_t kMaxCollectedBytes = int64_t{1} << 31;

  std::shared_ptr<const Graph> body;
  int carried = 0;
  /// What the file says of each collected value, if anything. Only a loop with no trips needs it.
  Types declared;
  bool is_conditional = false;
  bool is_random = false;

  std::string attributes() const { return fmt::format("carried={}", carried); }
  Traits traits() const { return {.nested = true, .random = is_random}; }
  Types infer(Operands in) const;
  Tensors eval(const Call& call) const;
};

/// Checks that `type` can be a condition: one bool.
void require_condition(const Type& type);

}  // namespace assay
