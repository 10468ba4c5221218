// The vector loops under products: blocks of stored elements to doubles and back, and the register
// tile between them. Each gives the same bits on every instruction set.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "ir/tensor.h"

namespace assay::linear {

/// Stored elements at two strides, counted in elements. They need no alignment.
template <class Byte>
struct StridedMatrix {
  Byte* data = nullptr;
  DType dtype = DType::unknown;
  int64_t width = 0;  // bytes in an element
  int64_t row_step = 0;
  int64_t column_step = 0;

  StridedMatrix moved(int64_t elements) const {
    return {data + elements * width, dtype, width, row_step, column_step};
  }
  StridedMatrix from(int64_t row, int64_t column) const {
    return moved(row * row_step + column * column_step);
  }
  StridedMatrix with_steps(int64_t row, int64_t column) const {
    return {data, dtype, width, row, column};
  }
  StridedMatrix transposed() const { return with_steps(column_step, row_step); }
};
using Source = StridedMatrix<const std::byte>;
using Sink = StridedMatrix<std::byte>;

/// No tensor gives no data.
inline Source source_of(const Tensor& x, int64_t row_step, int64_t column_step) {
  return x ? Source{x.data(), x.dtype(), byte_width(x.dtype()), row_step, column_step} : Source{};
}
inline Sink sink_of(Tensor& y, int64_t row_step, int64_t column_step) {
  return {y.mutable_data(), y.dtype(), byte_width(y.dtype()), row_step, column_step};
}

/// Doubles at two strides.
struct Doubles {
  const double* data = nullptr;
  int64_t row_step = 0;
  int64_t column_step = 0;
};

/// Writes rows of doubles that start `pitch` apart.
void widen_block(const Source& from, int64_t rows, int64_t columns, double* to, int64_t pitch);

/// Adds `bias`, whose column step is 0 or 1, and rounds once. Every NaN is stored as the same one,
/// because fused and unfused arithmetic pass on different payloads.
void store_block(const double* sums, int64_t pitch, int64_t rows, int64_t columns,
                 const Doubles& bias, const Sink& to);

constexpr int64_t kStripRows = 8;
constexpr int64_t kStripDepth = 256;
/// Not a power of two, which would put all rows of a strip into the same cache sets.
constexpr int64_t kStripPitch = kStripDepth + 8;
constexpr int64_t kPanelColumns = 24;
/// Columns are read and summed in whole vectors, so buffers hold a multiple of this many.
constexpr int64_t kWidestVector = 8;

/// The right operand as doubles. Element (k, j) is at
/// data[offsets[k] + j / kPanelColumns * panel_step + j % kPanelColumns], so rows may overlap, as
/// those of a convolution's patches do.
struct Panels {
  const double* data = nullptr;
  const int64_t* offsets = nullptr;
  int64_t panel_step = kPanelColumns;
};

/// Rows of memory that will be needed soon. The tile asks for them a line at a time while it sums.
struct Upcoming {
  const std::byte* data = nullptr;
  int64_t rows = 0;
  int64_t row_bytes = 0;
  int64_t step_bytes = 0;
};

/// Up to kStripRows rows of a product, over up to kStripDepth terms.
struct Strip {
  const double* left = nullptr;  // rows start kStripPitch apart
  Panels right;
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t columns = 0;
  double* sums = nullptr;
  int64_t pitch = 0;
  bool resume = false;  // add to `sums`, which otherwise start at zero
  bool fused = false;   // products are exact, so that fusing them with the sum changes nothing
  std::array<Upcoming, 3> upcoming;
};

void multiply_strip(const Strip& strip);

/// Channels that a depthwise convolution sums side by side.
constexpr int64_t kChannelLanes = 32;

/// Sums in which each of kChannelLanes lanes has its own weights. For each cell i,
/// sums[i] = the sum over k of weights[k]·data[i + offsets[k]], where indices count whole cells.
struct LaneSums {
  const double* weights = nullptr;
  const double* data = nullptr;
  std::span<const int64_t> offsets;
  int64_t cells = 0;
  double* sums = nullptr;
  bool fused = false;
};

void multiply_lanes(const LaneSums& lanes);

}  // namespace assay::linear
