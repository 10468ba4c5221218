#include "kernels/vector_math.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/vector_math.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// sleef.h declares only what the compiler's global flags allow, so each target declares its own.
#undef ASSAY_SLEEF
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
#define ASSAY_SLEEF(name, accuracy) Sleef_cinz_##name##d8_##accuracy##avx512fnofma
#elif HWY_TARGET == HWY_AVX2
#define ASSAY_SLEEF(name, accuracy) Sleef_cinz_##name##d4_##accuracy##avx
#elif HWY_TARGET == HWY_SSE4
#define ASSAY_SLEEF(name, accuracy) Sleef_cinz_##name##d2_##accuracy##sse4
#elif HWY_TARGET == HWY_NEON
#define ASSAY_SLEEF(name, accuracy) Sleef_cinz_##name##d2_##accuracy##advsimdnofma
#else
#define ASSAY_SLEEF(name, accuracy) Sleef_cinz_##name##d1_##accuracy##purec
#endif

#ifndef ASSAY_SLEEF_FUNCTIONS
// clang-format off
#define ASSAY_SLEEF_FUNCTIONS(X) \
  X(exp, u10) X(expm1, u10) X(log, u10) X(log1p, u10) \
  X(sin, u10) X(cos, u10) X(tan, u10) X(asin, u10) X(acos, u10) X(atan, u10) \
  X(sinh, u10) X(cosh, u10) X(tanh, u10) X(asinh, u10) X(acosh, u10) X(atanh, u10)
// clang-format on
#define ASSAY_DECLARE(name, accuracy) extern "C" Raw ASSAY_SLEEF(name, accuracy)(Raw);
#define ASSAY_CASE(name, accuracy) \
  case Function::name:             \
    return each_library(ASSAY_SLEEF(name, accuracy), x, y);
#endif

HWY_BEFORE_NAMESPACE();
namespace assay::vm::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128 || HWY_HAVE_SCALABLE
using Tag = hn::CappedTag<double, 1>;
using Raw = double;
#else
using Tag = hn::ScalableTag<double>;
using Raw = decltype(hn::Vec<Tag>::raw);
#endif
using V = hn::Vec<Tag>;
constexpr size_t kLanes = hn::MaxLanes(Tag());

ASSAY_SLEEF_FUNCTIONS(ASSAY_DECLARE)
ASSAY_DECLARE(erf, u10)
ASSAY_DECLARE(erfc, u15)
extern "C" Raw ASSAY_SLEEF(pow, u10)(Raw, Raw);
extern "C" Raw ASSAY_SLEEF(atan2, u10)(Raw, Raw);

template <class To, class From>
HWY_INLINE To same_bits(const From& from) {
  To to;
  std::memcpy(static_cast<void*>(&to), &from, sizeof(Raw));
  return to;
}

HWY_INLINE V load_tail(const double* from, size_t count) {
  double padded[kLanes] = {};
  std::copy_n(from, count, padded);
  return hn::LoadU(Tag(), padded);
}

template <class Compute, class... Operands>
HWY_INLINE void each(Out y, Compute compute, Operands... in) {
  size_t i = 0;
  for (; i + kLanes <= y.size(); i += kLanes) {
    hn::StoreU(compute(hn::LoadU(Tag(), in.data() + i)...), Tag(), y.data() + i);
  }
  if (i == y.size()) return;
  double padded[kLanes];
  hn::StoreU(compute(load_tail(in.data() + i, y.size() - i)...), Tag(), padded);
  std::copy_n(padded, y.size() - i, y.data() + i);
}

HWY_NOINLINE void each_library(Raw (*function)(Raw), In x, Out y) {
  const auto call = [&](V v) HWY_ATTR { return same_bits<V>(function(same_bits<Raw>(v))); };
  each(y, call, x);
}

HWY_NOINLINE void each_library(Raw (*function)(Raw, Raw), In a, In b, Out y) {
  const auto call = [&](V p, V q) HWY_ATTR {
    return same_bits<V>(function(same_bits<Raw>(p), same_bits<Raw>(q)));
  };
  each(y, call, a, b);
}

// SLEEF's error functions take ten times as long as its exponential, and transformers call them on
// every activation. So they are tabulated, and continued from the nearest entry by Taylor's series.
// Within 1/256 of an entry, the first term that is left out is below 2^-54 of the result.
constexpr double kErfSteps = 128;
constexpr double kErfRange = 6;   // beyond it, erf rounds to 1
constexpr double kErfcRange = 4;  // beyond it, erfc falls too steeply for the series
constexpr size_t kErfEntries = 2 * static_cast<size_t>(kErfRange * kErfSteps) + 1;

struct ErfTable {
  double erf[kErfEntries];
  double erfc[kErfEntries];
  double slope[kErfEntries];

  ErfTable() {
    for (size_t i = 0; i < kErfEntries; ++i) {
      erf[i] = static_cast<double>(i) / kErfSteps - kErfRange;
      slope[i] = -erf[i] * erf[i];
    }
    each_library(ASSAY_SLEEF(erfc, u15), erf, erfc);
    each_library(ASSAY_SLEEF(erf, u10), erf, erf);
    each_library(ASSAY_SLEEF(exp, u10), slope, slope);
    for (double& value : slope) value *= 2 * std::numbers::inv_sqrtpi;
  }
};

HWY_NOINLINE void error_function(bool complement, In x, Out y) {
  static const ErfTable table;
  const Tag d;
  const auto compute = [&](V v) HWY_ATTR {
    const auto is = [&](double value) HWY_ATTR { return hn::Set(d, value); };
    const V inside =
        hn::IfThenElse(hn::Lt(hn::Abs(v), is(kErfRange)), v, hn::CopySign(is(kErfRange), v));
    // Adding 2^52 rounds to a whole number, and leaves it in the low bits.
    const V whole = is(0x1p52 + kErfRange * kErfSteps);
    const V entry = inside * is(kErfSteps) + whole;
    const hn::RebindToSigned<Tag> indices;
    const auto index = hn::And(hn::BitCast(indices, entry), hn::Set(indices, 0xffff));
    const V c = (entry - whole) * is(1 / kErfSteps);
    const V h = inside - c;
    const V s = c * c;
    // The coefficients are Hermite polynomials of c.
    V sum = c * (((is(-1.0 / 315) * s + is(1.0 / 30)) * s - is(1.0 / 12)) * s + is(1.0 / 24));
    sum = sum * h + (((is(4.0 / 315) * s - is(2.0 / 21)) * s + is(1.0 / 7)) * s - is(1.0 / 42));
    sum = sum * h + c * ((is(-2.0 / 45) * s + is(2.0 / 9)) * s - is(1.0 / 6));
    sum = sum * h + ((is(2.0 / 15) * s - is(0.4)) * s + is(0.1));
    sum = sum * h + c * (is(0.5) - is(1.0 / 3) * s);
    sum = sum * h + (is(2.0 / 3) * s - is(1.0 / 3));
    sum = (sum * h - c) * h;
    const V rise = hn::GatherIndex(d, table.slope, index) * (h + sum * h);
    if (!complement) {
      const V result = hn::CopySign(hn::GatherIndex(d, table.erf, index) + rise, v);
      return hn::IfThenElse(hn::IsNaN(v), v, result);
    }
    const V result = hn::GatherIndex(d, table.erfc, index) - rise;
    const auto is_near = hn::Lt(v, is(kErfcRange));
    if (hn::AllTrue(d, is_near)) return result;
    return hn::IfThenElse(is_near, result, same_bits<V>(ASSAY_SLEEF(erfc, u15)(same_bits<Raw>(v))));
  };
  each(y, compute, x);
}

// Written with comparisons, as the instructions differ on NaN and on the two zeros.
HWY_INLINE V larger(V a, V b) { return hn::IfThenElse(hn::Or(hn::Gt(b, a), hn::IsNaN(b)), b, a); }
HWY_INLINE V smaller(V a, V b) { return hn::IfThenElse(hn::Or(hn::Lt(b, a), hn::IsNaN(b)), b, a); }
// The portable target's rounding loses the sign of a zero.
HWY_INLINE V signed_as(V x, V rounded) { return hn::CopySign(rounded, x); }

// clang-format off
void apply_function(Function function, In x, Out y) {
  switch (function) {
    case Function::sqrt: return each(y, [](V v) HWY_ATTR { return hn::Sqrt(v); }, x);
    case Function::floor: return each(y, [](V v) HWY_ATTR { return signed_as(v, hn::Floor(v)); }, x);
    case Function::ceil: return each(y, [](V v) HWY_ATTR { return signed_as(v, hn::Ceil(v)); }, x);
    case Function::trunc: return each(y, [](V v) HWY_ATTR { return signed_as(v, hn::Trunc(v)); }, x);
    case Function::round_even:
      return each(y, [](V v) HWY_ATTR {
        const V whole = hn::Set(Tag(), 0x1p52);
        const V rounded = hn::Sub(hn::Add(hn::Abs(v), whole), whole);
        return hn::IfThenElse(hn::Lt(hn::Abs(v), whole), signed_as(v, rounded), v);
      }, x);
    case Function::relu:
      return each(y, [](V v) HWY_ATTR { return hn::IfThenZeroElse(hn::Le(v, hn::Zero(Tag())), v); }, x);
    case Function::erf: return error_function(false, x, y);
    case Function::erfc: return error_function(true, x, y);
    ASSAY_SLEEF_FUNCTIONS(ASSAY_CASE)
  }
}

void apply_operation(Operation operation, In a, In b, Out y) {
  switch (operation) {
    case Operation::add: return each(y, [](V p, V q) HWY_ATTR { return hn::Add(p, q); }, a, b);
    case Operation::subtract: return each(y, [](V p, V q) HWY_ATTR { return hn::Sub(p, q); }, a, b);
    case Operation::multiply: return each(y, [](V p, V q) HWY_ATTR { return hn::Mul(p, q); }, a, b);
    case Operation::divide: return each(y, [](V p, V q) HWY_ATTR { return hn::Div(p, q); }, a, b);
    case Operation::max: return each(y, [](V p, V q) HWY_ATTR { return larger(p, q); }, a, b);
    case Operation::min: return each(y, [](V p, V q) HWY_ATTR { return smaller(p, q); }, a, b);
    case Operation::pow: return each_library(ASSAY_SLEEF(pow, u10), a, b, y);
    case Operation::atan2: return each_library(ASSAY_SLEEF(atan2, u10), a, b, y);
  }
}

void apply_multiply_add(In a, In b, In c, Out y) {
  each(y, [](V p, V q, V r) HWY_ATTR { return hn::Add(hn::Mul(p, q), r); }, a, b, c);
}

void fill_with(double value, Out y) { each(y, [&]() HWY_ATTR { return hn::Set(Tag(), value); }); }
// clang-format on

HWY_INLINE V one_nan(V v) {
  return hn::IfThenElse(hn::IsNaN(v), hn::Set(Tag(), std::numeric_limits<double>::quiet_NaN()), v);
}

void store_doubles(In from, Out to) {
  const auto unify = [](V v) HWY_ATTR { return one_nan(v); };
  each(to, unify, from);
}

void load_floats(const float* from, Out to) {
  const hn::Rebind<float, Tag> narrow;
  size_t i = 0;
  for (; i + kLanes <= to.size(); i += kLanes) {
    hn::StoreU(hn::PromoteTo(Tag(), hn::LoadU(narrow, from + i)), Tag(), to.data() + i);
  }
  for (; i < to.size(); ++i) to[i] = from[i];
}

void store_floats(In from, float* to) {
  const hn::Rebind<float, Tag> narrow;
  size_t i = 0;
  // The portable target's conversion saturates instead of overflowing, so it takes the plain loop.
  for (; kLanes > 1 && i + kLanes <= from.size(); i += kLanes) {
    hn::StoreU(hn::DemoteTo(narrow, one_nan(hn::LoadU(Tag(), from.data() + i))), narrow, to + i);
  }
  for (; i < from.size(); ++i) {
    to[i] =
        std::isnan(from[i]) ? std::numeric_limits<float>::quiet_NaN() : static_cast<float>(from[i]);
  }
}

// Plain loops, which the compiler vectorizes for each target.
template <class Whole>
HWY_INLINE void load_as(const Tensor& from, int64_t first, Out to) {
  const Whole* HWY_RESTRICT values = from.as<Whole>().data() + first;
  for (size_t i = 0; i < to.size(); ++i) to[i] = static_cast<int32_t>(values[i]);
}

template <class Whole>
HWY_INLINE void store_as(In from, Tensor& to, int64_t first) {
  Whole* HWY_RESTRICT values = to.as_mutable<Whole>().data() + first;
  for (size_t i = 0; i < from.size(); ++i) {
    values[i] = static_cast<Whole>(static_cast<int32_t>(from[i]));
  }
}

/// Infinities and NaNs are left to the general routine.
HWY_INLINE void load_halves(const Tensor& from, int64_t first, Out to) {
  const uint16_t* HWY_RESTRICT codes = from.as<uint16_t>().data() + first;
  int32_t largest = 0;
  for (size_t i = 0; i < to.size(); ++i) {
    const int32_t magnitude = codes[i] & 0x7fff;
    const int32_t binade = std::max(magnitude >> 10, 1);
    const auto unit = std::bit_cast<float>((codes[i] >> 15) << 31 | (binade + 102) << 23);
    to[i] = static_cast<float>(magnitude - ((binade - 1) << 10)) * unit;
    largest = std::max(largest, magnitude);
  }
  if (largest >= 0x7c00) from.read(first, to);
}

/// The types of compressed weights, of quantized tensors and of their sums are fast.
void load_others(const Tensor& from, int64_t first, Out to) {
  if (from.dtype() == DType::f16) return load_halves(from, first, to);
  if (from.dtype() == DType::u8) return load_as<uint8_t>(from, first, to);
  if (from.dtype() == DType::i8) return load_as<int8_t>(from, first, to);
  if (from.dtype() == DType::i16) return load_as<int16_t>(from, first, to);
  if (from.dtype() == DType::i32) return load_as<int32_t>(from, first, to);
  from.read(first, to);
}

void store_others(In from, Tensor& to, int64_t first) {
  int64_t too_large = 0;
  for (const double value : from) too_large += std::abs(value) < 0x1p31 ? 0 : 1;
  const DType type = too_large == 0 ? to.dtype() : DType::unknown;
  if (type == DType::u8 || type == DType::i8) return store_as<uint8_t>(from, to, first);
  if (type == DType::i16) return store_as<int16_t>(from, to, first);
  if (type == DType::i32) return store_as<int32_t>(from, to, first);
  to.write(first, from);
}

}  // namespace assay::vm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::vm {

HWY_EXPORT(apply_function);
HWY_EXPORT(apply_operation);
HWY_EXPORT(apply_multiply_add);
HWY_EXPORT(fill_with);
HWY_EXPORT(load_floats);
HWY_EXPORT(store_floats);
HWY_EXPORT(store_doubles);
HWY_EXPORT(load_others);
HWY_EXPORT(store_others);

void load(const Tensor& from, int64_t first, Out to) {
  if (from.dtype() != DType::f32) return HWY_DYNAMIC_DISPATCH(load_others)(from, first, to);
  HWY_DYNAMIC_DISPATCH(load_floats)(from.as<float>().data() + first, to);
}

void store(In from, Tensor& to, int64_t first) {
  if (to.dtype() == DType::f32) {
    HWY_DYNAMIC_DISPATCH(store_floats)(from, to.as_mutable<float>().data() + first);
  } else if (to.dtype() == DType::f64) {
    HWY_DYNAMIC_DISPATCH(store_doubles)(from, to.as_mutable<double>().subspan(first, from.size()));
  } else if (is_half(to.dtype())) {
    double unified[256];
    for (size_t done = 0; done < from.size(); done += std::size(unified)) {
      const Out part(unified, std::min(std::size(unified), from.size() - done));
      HWY_DYNAMIC_DISPATCH(store_doubles)(from.subspan(done), part);
      to.write(first + static_cast<int64_t>(done), part);
    }
  } else {
    HWY_DYNAMIC_DISPATCH(store_others)(from, to, first);
  }
}

void fill(double value, Out to) { HWY_DYNAMIC_DISPATCH(fill_with)(value, to); }

void apply(Function function, In x, Out y) { HWY_DYNAMIC_DISPATCH(apply_function)(function, x, y); }

void apply(Operation operation, In a, In b, Out y) {
  HWY_DYNAMIC_DISPATCH(apply_operation)(operation, a, b, y);
}

void multiply_add(In a, In b, In c, Out y) { HWY_DYNAMIC_DISPATCH(apply_multiply_add)(a, b, c, y); }

}  // namespace assay::vm
#endif
