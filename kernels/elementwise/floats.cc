#include "kernels/elementwise/floats.h"

#include <algorithm>
#include <limits>

#include "kernels/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise/floats.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace assay::floats::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

template <vm::Operation Operation, class D>
HWY_INLINE void compute(D d, const float* a, const float* b, float* y) {
  const auto p = hn::LoadU(d, a);
  const auto q = hn::LoadU(d, b);
  auto result = p;
  if constexpr (Operation == vm::Operation::add) result = hn::Add(p, q);
  if constexpr (Operation == vm::Operation::subtract) result = hn::Sub(p, q);
  if constexpr (Operation == vm::Operation::multiply) result = hn::Mul(p, q);
  if constexpr (Operation == vm::Operation::divide) result = hn::Div(p, q);
  if constexpr (Operation == vm::Operation::max || Operation == vm::Operation::min) {
    const auto wins = Operation == vm::Operation::max ? hn::Gt(q, p) : hn::Lt(q, p);
    result = hn::IfThenElse(hn::Or(wins, hn::IsNaN(q)), q, p);
  }
  const auto nan = hn::Set(d, std::numeric_limits<float>::quiet_NaN());
  hn::StoreU(hn::IfThenElse(hn::Eq(result, result), result, nan), d, y);
}

template <vm::Operation Operation>
void each(const float* a, const float* b, float* y, size_t count) {
  const hn::ScalableTag<float> d;
  size_t i = 0;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) compute<Operation>(d, a + i, b + i, y + i);
  for (; i < count; ++i) compute<Operation>(hn::CappedTag<float, 1>(), a + i, b + i, y + i);
}

void apply(vm::Operation operation, const float* a, const float* b, float* y, size_t count) {
  using enum vm::Operation;
  constexpr decltype(&each<add>) kInOrder[] = {each<add>,    each<subtract>, each<multiply>,
                                               each<divide>, each<max>,      each<min>};
  kInOrder[static_cast<size_t>(operation)](a, b, y, count);
}

}  // namespace assay::floats::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay {
namespace floats {

HWY_EXPORT(apply);

constexpr int64_t kRun = 512;

/// An operand that repeats along the result. A short one is laid out several times in a row.
class Periodic {
 public:
  explicit Periodic(const Tensor& x) : values_(x.as<float>()) {
    if (x.size() >= kRun) return;
    const int64_t times = kRun / x.size();
    for (int64_t i = 0; i < times * x.size(); ++i) {
      repeated_[i] = i < x.size() ? values_[i] : repeated_[i - x.size()];
    }
    values_ = std::span<const float>(repeated_, times * x.size());
  }
  Periodic(const Periodic&) = delete;

  /// From this element of the result to the end of the period.
  std::span<const float> from(int64_t index) const {
    return values_.subspan(index % values_.size());
  }

 private:
  std::span<const float> values_;
  float repeated_[kRun];
};

bool is_periodic(const Tensor& x, const Dims& dims) {
  int64_t covered = 1;
  for (int back = 1; covered < x.size(); ++back) {
    if (x.dim(-back) != dims[dims.size() - back]) return false;
    covered *= x.dim(-back);
  }
  return x.dtype() == DType::f32;
}

void compute(vm::Operation operation, const Periodic& a, const Periodic& b, std::span<float> y) {
  parallel_for(std::ssize(y), 1, [&](int64_t first, int64_t last) {
    while (first < last) {
      const auto p = a.from(first);
      const auto q = b.from(first);
      const int64_t count = std::min({std::ssize(p), std::ssize(q), last - first});
      HWY_DYNAMIC_DISPATCH(apply)(operation, p.data(), q.data(), &y[first], count);
      first += count;
    }
  });
}

}  // namespace floats

Tensor in_float32(vm::Operation operation, const Tensor& a, const Tensor& b, const Type& result) {
  if (result.dtype != DType::f32 || operation > vm::Operation::min) return {};
  const Dims& dims = result.dims();
  // Laying out a short operand would cost a small result more than it saves.
  if (product(dims) < floats::kRun) return {};
  if (!floats::is_periodic(a, dims) || !floats::is_periodic(b, dims)) return {};
  Tensor y = Tensor::allocate(DType::f32, dims);
  floats::compute(operation, floats::Periodic(a), floats::Periodic(b), y.as_mutable<float>());
  return y;
}

}  // namespace assay
#endif
