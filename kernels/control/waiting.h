// Stand-ins for source operators that could not be lowered at load.
#pragma once

#include <functional>
#include <memory>

#include "ir/graph.h"

namespace assay {

/// A source operator whose rule needs a rank, size or value that arrives at run time. The rule
/// runs then, and its graph is kept for as long as what it was told stays the same.
struct Waiting {
  static constexpr std::string_view kName = "waiting";
  /// Gives a graph for operands of these types, or throws NotYetKnown if it needs more values.
  std::function<Graph(Operands)> lower;
  Types promised;

  struct Cache;
  std::shared_ptr<Cache> cache = new_cache();
  static std::shared_ptr<Cache> new_cache();

  static Traits traits() { return {.nested = true}; }
  Types infer(Operands) const { return promised; }
  Tensors eval(const Call& call) const;
};

/// A source operator that assay cannot compute. Evaluating it throws Unsupported.
struct Opaque {
  static constexpr std::string_view kName = "opaque";
  std::string why;
  Types declared;

  std::string attributes() const { return why; }
  static Traits traits() { return {.nested = true}; }
  Types infer(Operands) const { return declared; }
  [[noreturn]] Tensors eval(const Call&) const { throw Unsupported(why); }
};

}  // namespace assay
