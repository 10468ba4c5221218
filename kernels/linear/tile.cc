// The register tile. A lane holds one output element from its first term to its last, so the width
// of the vectors cannot change a sum.

#include "kernels/linear/block.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/linear/tile.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace assay::linear::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using TileTag = hn::CappedTag<double, kWidestVector>;
constexpr int64_t kTileLanes = hn::MaxLanes(TileTag());
// Three vectors a row: 24 sums fit in 32 registers, and 12 in 16.
constexpr int kTileRows = kTileLanes == 8 ? 8 : 4;

constexpr int64_t kCacheLine = 64;

/// Steps through the cache lines of a strip's upcoming memory.
class Prefetcher {
 public:
  explicit Prefetcher(const Strip& strip)
      : next_(strip.upcoming.data()), end_(next_ + strip.upcoming.size()) {}

  HWY_INLINE void step() {
    if (left_ <= 0 && !next_row()) return;
    __builtin_prefetch(line_, 0, 2);
    line_ += kCacheLine;
    left_ -= kCacheLine;
  }

 private:
  HWY_INLINE bool next_row() {
    for (; next_ != end_ && row_ >= next_->rows; row_ = 0) ++next_;
    if (next_ == end_) return false;
    line_ = next_->data + row_++ * next_->step_bytes;
    left_ =
        next_->row_bytes + static_cast<int64_t>(reinterpret_cast<uintptr_t>(line_) % kCacheLine);
    return true;
  }

  const Upcoming* next_;
  const Upcoming* end_;
  int64_t row_ = 0;
  const std::byte* line_ = nullptr;
  int64_t left_ = 0;
};

template <bool Fused, class V>
HWY_INLINE V add_product(V a, V b, V sum) {
  return Fused ? hn::MulAdd(a, b, sum) : hn::Add(hn::Mul(a, b), sum);
}

template <int Rows, int Vectors, bool Fused>
HWY_INLINE void tile(const Strip& strip, const double* left, const double* right, double* to,
                     Prefetcher& prefetcher) {
  const TileTag d;
  const int64_t pitch = strip.pitch;
  hn::Vec<TileTag> sums[Rows][Vectors];
#pragma GCC unroll 24
  for (int i = 0; i < Rows * Vectors; ++i) sums[i / Vectors][i % Vectors] = hn::Zero(d);
  if (strip.resume) {
#pragma GCC unroll 24
    for (int i = 0; i < Rows * Vectors; ++i) {
      sums[i / Vectors][i % Vectors] =
          hn::LoadU(d, to + i / Vectors * pitch + i % Vectors * kTileLanes);
    }
  }
  const int64_t* offsets = strip.right.offsets;
  const int64_t depth = strip.depth;
  for (int64_t k = 0; k < depth; ++k) {
    // A line for every four terms is about what memory can deliver.
    if (Rows == kTileRows && k % 4 == 0) prefetcher.step();
    const double* row = right + offsets[k];
    hn::Vec<TileTag> b[Vectors];
#pragma GCC unroll 3
    for (int v = 0; v < Vectors; ++v) b[v] = hn::LoadU(d, row + v * kTileLanes);
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
      const auto a = hn::Set(d, left[r * kStripPitch + k]);
#pragma GCC unroll 3
      for (int v = 0; v < Vectors; ++v) sums[r][v] = add_product<Fused>(a, b[v], sums[r][v]);
    }
  }
#pragma GCC unroll 24
  for (int i = 0; i < Rows * Vectors; ++i) {
    hn::StoreU(sums[i / Vectors][i % Vectors], d,
               to + i / Vectors * pitch + i % Vectors * kTileLanes);
  }
}

/// Covers rows from `row` on with tiles of this height, and what remains with lower ones.
template <int Rows, bool Fused>
HWY_NOINLINE void tile_rows(const Strip& strip, int64_t row) {
  Prefetcher prefetcher(strip);
  for (; row + Rows <= strip.rows; row += Rows) {
    const double* left = strip.left + row * kStripPitch;
    for (int64_t j = 0; j < strip.columns; j += 3 * kTileLanes) {
      const double* right =
          strip.right.data + j / kPanelColumns * strip.right.panel_step + j % kPanelColumns;
      double* to = strip.sums + row * strip.pitch + j;
      if (strip.columns - j > 2 * kTileLanes) {
        tile<Rows, 3, Fused>(strip, left, right, to, prefetcher);
      } else if (strip.columns - j > kTileLanes) {
        tile<Rows, 2, Fused>(strip, left, right, to, prefetcher);
      } else {
        tile<Rows, 1, Fused>(strip, left, right, to, prefetcher);
      }
    }
  }
  if constexpr (Rows > 1) {
    if (row < strip.rows) tile_rows<Rows / 2, Fused>(strip, row);
  }
}

void multiply_tiles(const Strip& strip) {
  if (HWY_NATIVE_FMA && strip.fused) return tile_rows<kTileRows, HWY_NATIVE_FMA>(strip, 0);
  tile_rows<kTileRows, false>(strip, 0);
}

template <bool Fused>
void sum_lanes(const LaneSums& lanes) {
  const TileTag d;
  constexpr int kVectors = 4;
  for (int64_t cell = 0; cell < lanes.cells; ++cell) {
    for (int64_t lane = 0; lane < kChannelLanes; lane += kVectors * kTileLanes) {
      const double* weights = lanes.weights + lane;
      const int64_t at = cell * kChannelLanes + lane;
      hn::Vec<TileTag> sums[kVectors] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
      for (const int64_t offset : lanes.offsets) {
        const double* data = lanes.data + at + offset * kChannelLanes;
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) {
          sums[v] = add_product<Fused>(hn::LoadU(d, weights + v * kTileLanes),
                                       hn::LoadU(d, data + v * kTileLanes), sums[v]);
        }
        weights += kChannelLanes;
      }
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) hn::StoreU(sums[v], d, lanes.sums + at + v * kTileLanes);
    }
  }
}

void multiply_cells(const LaneSums& lanes) {
  lanes.fused ? sum_lanes<true>(lanes) : sum_lanes<false>(lanes);
}

}  // namespace assay::linear::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::linear {

HWY_EXPORT(multiply_tiles);
void multiply_strip(const Strip& strip) { HWY_DYNAMIC_DISPATCH(multiply_tiles)(strip); }

HWY_EXPORT(multiply_cells);
void multiply_lanes(const LaneSums& lanes) { HWY_DYNAMIC_DISPATCH(multiply_cells)(lanes); }

}  // namespace assay::linear
#endif
