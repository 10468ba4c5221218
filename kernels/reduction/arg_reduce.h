#pragma once

#include "ir/op.h"

namespace assay {

/// The i64 position of the largest or smallest element along `axis`, which stays with size 1. A row
/// that holds a NaN is undefined.
struct ArgReduce {
  static constexpr std::string_view kName = "arg_reduce";
  int64_t axis = 0;
  bool largest = true;
  bool last_of_ties = false;

  std::string attributes() const;
  static Traits traits() { return {.step = true}; }
  Type infer(Operands in) const;
  Tensor eval(const Call& call) const;
  Tensor undefined(const Call& call, const Tensor& y) const;
};

}  // namespace assay
