// Lists whose places are written and read in any order, as TensorFlow's are. A place that was never
// written reads as zeros. The shape of such a list's type is what its items are declared to have.
#pragma once

#include "ir/op.h"

namespace assay {

/// The operand is the number of places, none of them written.
struct MakeSlots {
  static constexpr std::string_view kName = "make_slots";
  /// Of one list: each place costs memory, even if it is empty.
  static constexpr int64_t kMaxSlots = 1 << 22;
  DType dtype = DType::f32;
  Shape item;

  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
};

/// Operands: a list, positions, and a tensor or a list with an item for each. The list grows as far
/// as it must. One that nothing else holds gives up its items, so that a loop takes linear time.
struct WriteSlots {
  static constexpr std::string_view kName = "write_slots";

  static Type infer(Operands in);
  static Tensor eval(const Call& call);
};

/// Operands: a list, and one position or a vector of them. Gives that item, or a stack of them.
struct ReadSlots {
  static constexpr std::string_view kName = "read_slots";
  Shape item;          // what is known of the items, for where none is written
  bool joins = false;  // along their first axis, in place of a new one

  std::string attributes() const { return joins ? "joins" : ""; }
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
};

}  // namespace assay
