// Lists of tensors, and optionals, which are lists of at most one item. Lists share their tensors'
// buffers. A position is one integer, and counts from the end if it is negative.
#pragma once

#include "ir/op.h"

namespace assay {

/// The items of an operand, which is left empty if nothing else holds it.
Tensors take_items(const Tensor& list);

/// The operands as the items of a list.
struct MakeList {
  static constexpr std::string_view kName = "make_list";
  DType dtype = DType::f32;
  Form form = Form::list;

  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
};

/// Operands: a list, a position.
struct ListAt {
  static constexpr std::string_view kName = "list_at";

  static Type infer(Operands in);
  static Tensor eval(const Call& call);
};

/// Operands: a list, a position, and tensors to put there in place of `erased` items. A list that
/// nothing else holds gives up its items, so that appending in a loop takes linear time.
struct ListSplice {
  static constexpr std::string_view kName = "list_splice";
  int erased = 0;

  std::string attributes() const { return fmt::format("erased={}", erased); }
  static Type infer(Operands in);
  Tensor eval(const Call& call) const;
};

/// The number of items, as an i64 scalar.
struct ListLength {
  static constexpr std::string_view kName = "list_length";

  static Type infer(Operands in);
  static Tensor eval(const Call& call);
};

/// The items of a list, joined along `axis`.
struct ListConcat {
  static constexpr std::string_view kName = "list_concat";
  int64_t axis = 0;
  bool stacks = false;  // the axis is a new one

  std::string attributes() const { return fmt::format("axis={}{}", axis, stacks ? ", new" : ""); }
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
};

/// Operands: x, and the lengths of its parts along `axis`. A scalar is the length of all but a
/// shorter last one.
struct ListSplit {
  static constexpr std::string_view kName = "list_split";
  /// Of one list: an empty tensor could otherwise be split into any number of parts.
  static constexpr int64_t kMaxParts = 1 << 22;
  int64_t axis = 0;
  bool unstacks = false;  // the parts have length 1, and lose the axis

  std::string attributes() const {
    return fmt::format("axis={}{}", axis, unstacks ? ", drop" : "");
  }
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
};

}  // namespace assay
