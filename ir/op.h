// The interface of a canonical operator.
//
// An operator is a plain struct whose fields are its attributes; `make_op` puts it behind `Op`.
//
//   static constexpr std::string_view kName;
//   Type infer(Operands in) const;        // or Types, for several results
//   Tensor eval(const Call& call) const;  // or Tensors
//
// and, where they apply, `traits`, `attributes`, `noise` and `undefined` as declared in `Op`.
// `infer` is the only validator. It runs at load with unknown sizes, and again before every
// evaluation with real operands, so `eval` checks only what depends on the elements of large ones.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "ir/type.h"

namespace assay {

struct Graph;
using Operands = std::span<const Type>;

/// Runs a subgraph as part of the run in progress, so that a shadow run stays one inside it.
class Executor {
 public:
  virtual Tensors run(const Graph& graph, Tensors inputs) = 0;

 protected:
  ~Executor() = default;
};

/// One evaluation of one operator.
struct Call {
  std::span<const Tensor> in;
  std::span<const Type> out;  // from `infer`, with the storage type that the graph asks for
  Executor* executor = nullptr;

  Tensor allocate(size_t result = 0) const {
    return Tensor::allocate(out[result].dtype, out[result].dims());
  }
};

/// The implementation under test, as far as a noise rule needs to know it.
struct Noise {
  DType type = DType::f32;      // the type in which it holds the result
  double store = 0x1p-24;       // unit roundoff of a stored result
  double accumulate = 0x1p-24;  // unit roundoff of partial sums
  /// A constant scales the result next. Compilers fold it into the terms, so no sum is exact.
  bool then_scaled = false;
  /// The operands come only from constants and shapes, so a compiler computes this as written.
  bool on_constants = false;
  /// Take the error of sums from their real partial sums, and never less than without.
  bool walk = false;
  /// With `walk`: the only positions that matter. Empty means all of them.
  std::span<const int64_t> elements;
  /// Allow for a transform such as Winograd's. Set only if `Traits::fast_channel_axis` is.
  bool fast_algorithm = false;
};

struct Traits {
  static constexpr int kAll = 1 << 30;

  /// Float results are computed in double, and `eval` rounds them to `call.out[0].dtype`.
  /// `infer` gives them as f64.
  bool arithmetic = false;
  /// Each result element depends on the same position of the broadcast operands.
  bool elementwise = false;
  /// The result holds only copies of elements of this many leading operands.
  int moved_operands = 0;
  /// One ulp in a float operand can change the result by much more: Floor, ArgMax, a comparison.
  bool step = false;
  /// Runs a subgraph, whose operators bring their own noise.
  bool nested = false;
  /// The operands do not determine the result: any runtime may give another.
  bool random = false;
  /// Where a fast transform may replace the direct sum: the result's channel axis.
  int fast_channel_axis = -1;
};

class Op {
 public:
  virtual ~Op() = default;
  virtual std::string_view name() const = 0;
  /// "axis=1, log", for printed graphs.
  virtual std::string attributes() const = 0;
  virtual Traits traits() const = 0;
  virtual Types infer(Operands in) const = 0;
  virtual Tensors eval(const Call& call) const = 0;

  /// Sigma: the rounding error that an honest implementation adds to each element of the first
  /// result `y`, as f64 with the sizes of `y`. No tensor means that the result is exact. Asked
  /// only of float results that have elements; where `y` is not finite, sigma is ignored.
  virtual Tensor noise(const Call& call, const Tensor& y, const Noise& target) const = 0;

  /// A bool tensor that marks the elements of `y` that formats leave open, such as an integer
  /// divided by zero. No tensor means none.
  virtual Tensor undefined(const Call& call, const Tensor& y) const = 0;

  /// The operator's own struct, if it is a T.
  template <class T>
  const T* as() const {
    return name() == T::kName ? static_cast<const T*>(definition()) : nullptr;
  }

 private:
  virtual const void* definition() const = 0;
};
using OpPtr = std::shared_ptr<const Op>;

template <class T>
class OpOf final : public Op {
 public:
  explicit OpOf(T op) : op_(std::move(op)) {}
  std::string_view name() const override { return T::kName; }
  Types infer(Operands in) const override { return several(op_.infer(in)); }
  Tensors eval(const Call& call) const override { return several(op_.eval(call)); }

  std::string attributes() const override {
    if constexpr (requires { &T::attributes; }) return op_.attributes();
    return {};
  }
  Traits traits() const override {
    if constexpr (requires { &T::traits; }) return op_.traits();
    return {};
  }
  Tensor noise(const Call& call, const Tensor& y, const Noise& target) const override {
    if constexpr (requires { &T::noise; }) return op_.noise(call, y, target);
    return {};
  }
  Tensor undefined(const Call& call, const Tensor& y) const override {
    if constexpr (requires { &T::undefined; }) return op_.undefined(call, y);
    return {};
  }

 private:
  const void* definition() const override { return &op_; }

  template <class V>
  static std::vector<V> several(std::vector<V> values) {
    return values;
  }
  template <class V>
  static std::vector<V> several(V value) {
    std::vector<V> values;
    values.push_back(std::move(value));
    return values;
  }

  T op_;
};

template <class T>
OpPtr make_op(T op) {
  return std::make_shared<const OpOf<T>>(std::move(op));
}

/// The element type that `infer` gives an arithmetic result.
constexpr DType compute_type(DType operand) { return is_float(operand) ? DType::f64 : operand; }

}  // namespace assay
