// Widening and rounding of blocks. float32, float64, and the integers of quantized products have
// vector loops; other types go through ir/convert.h.
#include "kernels/linear/block.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "ir/convert.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/linear/block.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace assay::linear::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

template <size_t Lanes>
using Wide = hn::CappedTag<double, Lanes>;

/// Calls `step(tag, j)` so as to cover [0, count) with the widest vectors that fit. The last one
/// overlaps its neighbour, so a step must not read what it writes.
template <size_t Lanes = kWidestVector, class Step>
HWY_INLINE void cover(int64_t count, const Step& step) {
  constexpr int64_t kLanes = hn::MaxLanes(Wide<Lanes>());
  if (count >= kLanes) {
    for (int64_t j = 0; j < count - kLanes; j += kLanes) step(Wide<Lanes>(), j);
    step(Wide<Lanes>(), count - kLanes);
  } else if constexpr (kLanes > 1) {
    cover<kLanes / 2>(count, step);
  }
}

/// `Stored` is float, or an integer that a float holds exactly.
template <class F, class Stored>
HWY_INLINE auto load_floats(F f, const Stored* from) {
  const auto stored = hn::LoadU(hn::Rebind<Stored, F>(), from);
  if constexpr (std::is_same_v<Stored, float>) {
    return stored;
  } else {
    return hn::ConvertTo(f, hn::PromoteTo(hn::Rebind<int32_t, F>(), stored));
  }
}

template <class Stored>
HWY_INLINE double load_one(const Stored* from) {
  Stored value = 0;
  std::memcpy(&value, from, sizeof value);
  return value;
}

#if HWY_TARGET != HWY_SCALAR
using Quad = hn::Full128<float>;

/// Transposes four vectors within each 128 bits.
template <class F>
HWY_INLINE void transpose_quads(F f, hn::Vec<F> (&v)[4]) {
  const hn::Repartition<double, F> pairs;
  const auto low01 = hn::BitCast(pairs, hn::InterleaveLower(f, v[0], v[1]));
  const auto low23 = hn::BitCast(pairs, hn::InterleaveLower(f, v[2], v[3]));
  const auto high01 = hn::BitCast(pairs, hn::InterleaveUpper(f, v[0], v[1]));
  const auto high23 = hn::BitCast(pairs, hn::InterleaveUpper(f, v[2], v[3]));
  v[0] = hn::BitCast(f, hn::InterleaveLower(pairs, low01, low23));
  v[1] = hn::BitCast(f, hn::InterleaveUpper(pairs, low01, low23));
  v[2] = hn::BitCast(f, hn::InterleaveLower(pairs, high01, high23));
  v[3] = hn::BitCast(f, hn::InterleaveUpper(pairs, high01, high23));
}

/// Calls `step(i, j)` on pieces of Rows x 4 that cover a block of at least that size.
template <int64_t Rows, class Step>
HWY_INLINE void cover_with_quads(int64_t rows, int64_t columns, const Step& step) {
  for (int64_t i = 0; i < rows; i += Rows) {
    const int64_t top = std::min(i, rows - Rows);
    for (int64_t j = 0; j < columns; j += 4) step(top, std::min(j, columns - 4));
  }
}

/// Widens a block whose columns are contiguous, `Columns` of them at a time.
template <size_t Columns, class Stored>
HWY_INLINE void widen_transposed(const Stored* from, int64_t step, int64_t rows, int64_t columns,
                                 double* to, int64_t pitch) {
  const hn::CappedTag<float, Columns> f;
  cover_with_quads<Columns>(columns, rows, [&](int64_t j, int64_t i) HWY_ATTR {
    hn::Vec<decltype(f)> v[4];
#pragma GCC unroll 4
    for (int n = 0; n < 4; ++n) {
      const Stored* column = from + (j + n) * step + i;
      if constexpr (Columns == 8) {
        v[n] = hn::Combine(f, load_floats(Quad(), column + 4 * step), load_floats(Quad(), column));
      } else {
        v[n] = load_floats(f, column);
      }
    }
    transpose_quads(f, v);
#pragma GCC unroll 4
    for (int n = 0; n < 4; ++n) {
      const Wide<Columns> d;
      double* row = to + (i + n) * pitch + j;
      if constexpr (hn::MaxLanes(Wide<Columns>()) == Columns) {
        hn::StoreU(hn::PromoteTo(d, v[n]), d, row);
      } else {
        const hn::Half<decltype(f)> half;
        hn::StoreU(hn::PromoteTo(d, hn::LowerHalf(half, v[n])), d, row);
        hn::StoreU(hn::PromoteTo(d, hn::UpperHalf(half, v[n])), d, row + Columns / 2);
      }
    }
  });
}
#endif

template <class Stored>
void widen_as(const Source& source, int64_t rows, int64_t columns, double* to, int64_t pitch) {
  const auto* from = reinterpret_cast<const Stored*>(source.data);
  const int64_t row_step = source.row_step;
  const int64_t step = source.column_step;
  if (step == 1) {
    for (int64_t i = 0; i < rows; ++i, from += row_step, to += pitch) {
      cover(columns, [&](auto d, int64_t j) HWY_ATTR {
        hn::StoreU(hn::PromoteTo(d, load_floats(hn::Rebind<float, decltype(d)>(), from + j)), d,
                   to + j);
      });
    }
    return;
  }
#if HWY_TARGET != HWY_SCALAR
  if (row_step == 1 && rows >= 4 && columns >= 4) {
    constexpr int64_t kMost = std::min<int64_t>(hn::MaxLanes(hn::ScalableTag<float>()), 8);
    if (columns >= kMost) return widen_transposed<kMost>(from, step, rows, columns, to, pitch);
    return widen_transposed<4>(from, step, rows, columns, to, pitch);
  }
  if (step == 2 && std::is_same_v<Stored, float>) {
    for (int64_t i = 0; i < rows; ++i, from += row_step, to += pitch) {
      // Pairs are read whole, and the last element may have no partner.
      cover(columns - 1, [&](auto d, int64_t j) HWY_ATTR {
        const hn::RebindToUnsigned<decltype(d)> pairs;
        const hn::Rebind<uint32_t, decltype(d)> halves;
        const auto even =
            hn::TruncateTo(halves, hn::LoadU(pairs, reinterpret_cast<const uint64_t*>(from) + j));
        hn::StoreU(hn::PromoteTo(d, hn::BitCast(hn::Rebind<float, decltype(d)>(), even)), d,
                   to + j);
      });
      to[columns - 1] = load_one(from + 2 * (columns - 1));
    }
    return;
  }
#endif
  for (int64_t i = 0; i < rows; ++i, from += row_step, to += pitch) {
    for (int64_t j = 0; j < columns; ++j) to[j] = load_one(from + j * step);
  }
}

void widen_floats(const Source& source, int64_t rows, int64_t columns, double* to, int64_t pitch) {
  if (source.dtype == DType::i8) return widen_as<int8_t>(source, rows, columns, to, pitch);
  if (source.dtype == DType::i16) return widen_as<int16_t>(source, rows, columns, to, pitch);
  widen_as<float>(source, rows, columns, to, pitch);
}

void copy_doubles(const Source& source, int64_t rows, int64_t columns, double* to, int64_t pitch) {
  const auto* from = reinterpret_cast<const double*>(source.data);
  const int64_t step = source.column_step;
  for (int64_t i = 0; i < rows; ++i, from += source.row_step, to += pitch) {
    if (step == 1) {
      cover(columns,
            [&](auto d, int64_t j) HWY_ATTR { hn::StoreU(hn::LoadU(d, from + j), d, to + j); });
    } else {
      for (int64_t j = 0; j < columns; ++j) std::memcpy(to + j, from + j * step, sizeof(double));
    }
  }
}

template <class D>
HWY_INLINE auto finished(D d, const double* sums, const double* bias, bool bias_varies, int64_t j) {
  const auto y =
      hn::Add(hn::LoadU(d, sums + j), bias_varies ? hn::LoadU(d, bias + j) : hn::Set(d, *bias));
  return hn::IfThenElse(hn::Eq(y, y), y, hn::Set(d, std::numeric_limits<double>::quiet_NaN()));
}

/// `cover` over finished sums, rounded to float32, or if `are_whole` as the bits of a wrapped
/// int32.
template <class Use>
HWY_INLINE void round_row(const double* sums, const Doubles& bias, int64_t row, int64_t columns,
                          bool are_whole, const Use& use) {
  const double* addend = bias.data + row * bias.row_step;
  const bool varies = bias.column_step != 0;
  cover(columns, [&](auto d, int64_t j) HWY_ATTR {
    const hn::Rebind<float, decltype(d)> f;
    const auto y = finished(d, sums, addend, varies, j);
    if (!are_whole) return use(hn::DemoteTo(f, y), f, j);
    // Adding this leaves a whole number below 2^51 in the low bits.
    const auto bits =
        hn::BitCast(hn::RebindToUnsigned<decltype(d)>(), hn::Add(y, hn::Set(d, 0x1.8p52)));
    use(hn::BitCast(f, hn::TruncateTo(hn::Rebind<uint32_t, decltype(d)>(), bits)), f, j);
  });
}

void store_floats(const double* sums, int64_t pitch, int64_t rows, int64_t columns,
                  const Doubles& bias, const Sink& sink) {
  auto* to = reinterpret_cast<float*>(sink.data);
  const int64_t row_step = sink.row_step;
  const int64_t step = sink.column_step;
  const auto round_into = [&](int64_t i, int64_t first, int64_t count, float* row) HWY_ATTR {
    const Doubles rest{bias.data + first * bias.column_step, bias.row_step, bias.column_step};
    round_row(sums + i * pitch + first, rest, i, count, sink.dtype == DType::i32,
              [&](auto y, auto f, int64_t j) HWY_ATTR { hn::StoreU(y, f, row + j); });
  };
  if (step == 1) {
    for (int64_t i = 0; i < rows; ++i) round_into(i, 0, columns, to + i * row_step);
    return;
  }
  constexpr int64_t kRun = 64;
  float rounded[kStripRows][kRun];
  for (int64_t top = 0; top < rows; top += kStripRows) {
    const int64_t height = std::min(kStripRows, rows - top);
    for (int64_t first = 0; first < columns; first += kRun) {
      const int64_t count = std::min(kRun, columns - first);
      float* corner = to + top * row_step + first * step;
      for (int64_t i = 0; i < height; ++i) round_into(top + i, first, count, rounded[i]);
#if HWY_TARGET != HWY_SCALAR
      if (row_step == 1 && height >= 4 && count >= 4) {
        cover_with_quads<4>(count, height, [&](int64_t j, int64_t i) HWY_ATTR {
          hn::Vec<Quad> v[4];
#pragma GCC unroll 4
          for (int n = 0; n < 4; ++n) v[n] = hn::LoadU(Quad(), &rounded[i + n][j]);
          transpose_quads(Quad(), v);
#pragma GCC unroll 4
          for (int n = 0; n < 4; ++n) hn::StoreU(v[n], Quad(), corner + (j + n) * step + i);
        });
        continue;
      }
#endif
      for (int64_t i = 0; i < height; ++i) {
        for (int64_t j = 0; j < count; ++j) corner[i * row_step + j * step] = rounded[i][j];
      }
    }
  }
}

void finish_rows(const double* sums, int64_t pitch, int64_t rows, int64_t columns,
                 const Doubles& bias, double* to, int64_t to_pitch) {
  const bool varies = bias.column_step != 0;
  for (int64_t i = 0; i < rows; ++i, sums += pitch, to += to_pitch) {
    const double* addend = bias.data + i * bias.row_step;
    cover(columns, [&](auto d, int64_t j)
                       HWY_ATTR { hn::StoreU(finished(d, sums, addend, varies, j), d, to + j); });
  }
}

}  // namespace assay::linear::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::linear {

HWY_EXPORT(widen_floats);
HWY_EXPORT(copy_doubles);
HWY_EXPORT(store_floats);
HWY_EXPORT(finish_rows);

namespace {

constexpr int64_t kConvertRun = 512;

/// Widens a row in contiguous runs, from which it picks the elements that it wants.
void widen_row(const Source& from, int64_t count, double* to, int64_t to_step) {
  const int64_t step = from.column_step;
  if (step == 1 && to_step == 1) return widen(from.dtype, from.data, std::span(to, count));
  std::array<double, kConvertRun> run;
  const int64_t most = step > 8 ? 1 : kConvertRun / std::max<int64_t>(step, 1);
  for (int64_t first = 0; first < count; first += most) {
    const int64_t n = std::min(most, count - first);
    widen(from.dtype, from.from(0, first).data, std::span(run).first((n - 1) * step + 1));
    for (int64_t j = 0; j < n; ++j) to[(first + j) * to_step] = run[j * step];
  }
}

void narrow_row(const double* from, int64_t from_step, int64_t count, const Sink& to) {
  std::array<double, kConvertRun> run;
  const int64_t most = to.column_step == 1 ? kConvertRun : 1;
  for (int64_t first = 0; first < count; first += most) {
    const int64_t n = std::min(most, count - first);
    for (int64_t j = 0; j < n; ++j) run[j] = from[(first + j) * from_step];
    narrow(std::span<const double>(run).first(n), to.dtype, to.from(0, first).data);
  }
}

}  // namespace

void widen_block(const Source& from, int64_t rows, int64_t columns, double* to, int64_t pitch) {
  if (rows <= 0 || columns <= 0) return;
  if (from.dtype == DType::f32 || from.dtype == DType::i8 || from.dtype == DType::i16) {
    return HWY_DYNAMIC_DISPATCH(widen_floats)(from, rows, columns, to, pitch);
  }
  if (from.dtype == DType::f64)
    return HWY_DYNAMIC_DISPATCH(copy_doubles)(from, rows, columns, to, pitch);
  if (from.row_step == 1 && from.column_step != 1 && rows > 1) {
    for (int64_t j = 0; j < columns; ++j) {
      widen_row(from.from(0, j).transposed(), rows, to + j, pitch);
    }
    return;
  }
  for (int64_t i = 0; i < rows; ++i) widen_row(from.from(i, 0), columns, to + i * pitch, 1);
}

void store_block(const double* sums, int64_t pitch, int64_t rows, int64_t columns,
                 const Doubles& bias, const Sink& to) {
  if (to.dtype == DType::f32 || to.dtype == DType::i32) {
    return HWY_DYNAMIC_DISPATCH(store_floats)(sums, pitch, rows, columns, bias, to);
  }
  const auto finish = HWY_DYNAMIC_DISPATCH(finish_rows);
  if (to.dtype == DType::f64 && to.column_step == 1) {
    return finish(sums, pitch, rows, columns, bias, reinterpret_cast<double*>(to.data),
                  to.row_step);
  }
  std::array<double, kStripRows * kConvertRun> finished;
  for (int64_t j = 0; j < columns; j += kConvertRun) {
    const int64_t count = std::min(kConvertRun, columns - j);
    for (int64_t top = 0; top < rows; top += kStripRows) {
      const int64_t height = std::min(kStripRows, rows - top);
      finish(
          sums + top * pitch + j, pitch, height, count,
          {bias.data + top * bias.row_step + j * bias.column_step, bias.row_step, bias.column_step},
          finished.data(), count);
      for (int64_t i = 0; i < (to.column_step == 1 ? height : count); ++i) {
        if (to.column_step == 1) {
          narrow_row(&finished[i * count], 1, count, to.from(top + i, j));
        } else {
          narrow_row(&finished[i], count, height, to.from(top, j + i).transposed());
        }
      }
    }
  }
}

}  // namespace assay::linear
#endif
