#include "kernels/linear/product.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "kernels/parallel.h"

namespace assay::linear {
namespace {

// Where the depth takes several loads, this many rows of sums wait between them.
constexpr int64_t kWaitingRows = 256;
constexpr int64_t kMaxHeldDepth = 2048;
constexpr int64_t kNearDoubles = 3072;  // half of a first-level cache

template <class Byte>
Upcoming upcoming(const StridedMatrix<Byte>& matrix, int64_t rows, int64_t columns) {
  if (rows <= 0 || columns <= 0) return {};
  if (matrix.column_step != 1) {
    return matrix.row_step == 1 ? upcoming(matrix.transposed(), columns, rows) : Upcoming();
  }
  return {matrix.data, rows, columns * matrix.width, matrix.row_step * matrix.width};
}

void widen_left(const BlockProduct& p, int64_t row, int64_t rows, int64_t first, int64_t depth,
                double* to) {
  if (p.taps == 1) return widen_block(p.left.from(row, first), rows, depth, to, kStripPitch);
  std::array<double, kStripRows * kStripDepth> widened;
  if (p.left.column_step == 1 && p.taps >= 4 && p.taps <= kStripDepth) {
    // Channels are adjacent, so a row's terms are a transposed block of whole channels.
    const int64_t skipped = first % p.taps;
    for (int64_t i = 0; i < rows; ++i) {
      widen_block(p.left.from(row + i, first / p.taps).with_steps(1, p.tap_step),
                  divide_up(skipped + depth, p.taps), p.taps, widened.data(), p.taps);
      std::copy_n(&widened[skipped], depth, to + i * kStripPitch);
    }
    return;
  }
  for (int64_t k = 0; k < std::min(p.taps, depth); ++k) {
    const int64_t count = divide_up(depth - k, p.taps);
    const Source from = p.left.from(row, (first + k) / p.taps);
    widen_block(from.moved((first + k) % p.taps * p.tap_step), rows, count, widened.data(), count);
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t c = 0; c < count; ++c) {
        to[i * kStripPitch + k + c * p.taps] = widened[i * count + c];
      }
    }
  }
}

/// What `widen_left` will read.
Upcoming upcoming_left(const BlockProduct& p, int64_t row, int64_t first, int64_t depth) {
  if (row >= p.rows || p.left.column_step != 1) return {};
  const int64_t rows = std::min(kStripRows, p.rows - row);
  const Source from = p.left.from(row, first / p.taps);
  if (p.taps == 1) return upcoming(from, rows, depth);
  return upcoming(from.with_steps(p.tap_step, 1), rows * p.taps, divide_up(depth, p.taps));
}

void store_strip(const BlockProduct& p, int64_t row, const Strip& strip) {
  static constexpr double kNoBias = 0;
  thread_local Scratch widened;
  Doubles bias{&kNoBias};
  if (p.bias.data != nullptr) {
    const bool by_row = p.bias.row_step != 0;
    const bool by_column = p.bias.column_step != 0;
    const int64_t columns = by_column ? p.run_length : 1;
    double* to = widened.doubles(kStripRows * columns);
    widen_block(p.bias.from(row, 0), by_row ? strip.rows : 1, columns, to, columns);
    bias = {to, by_row ? columns : 0, by_column ? 1 : 0};
  }
  const Sink result = p.result.from(row, 0);
  if (p.runs > strip.rows && result.column_step == 1) {
    for (int64_t i = 0; i < strip.rows; ++i) {
      store_block(strip.sums + i * strip.pitch, p.run_pitch, p.runs, p.run_length,
                  {bias.data + i * bias.row_step}, result.from(i, 0).with_steps(p.run_step, 1));
    }
    return;
  }
  for (int64_t run = 0; run < p.runs; ++run) {
    store_block(strip.sums + run * p.run_pitch, strip.pitch, strip.rows, p.run_length, bias,
                result.from(0, run * p.run_step));
  }
}

/// Columns of a matrix, copied into panels that the tile reads from start to end.
class PackedColumns final : public RightOperand {
 public:
  /// `beyond` columns follow these, and are likely to be this thread's next task.
  PackedColumns(const Source& matrix, int64_t depth, int64_t columns, int64_t beyond)
      : matrix_(matrix), depth_(depth), columns_(columns), beyond_(beyond) {}

  Panels load(int64_t first, int64_t count) override {
    thread_local Scratch packed;
    thread_local std::array<int64_t, kMaxHeldDepth> offsets;
    // A block that stays in the first-level cache gains nothing from panels, and is copied whole.
    const int64_t whole = round_up(columns_, kWidestVector);
    const bool in_panels = whole > kPanelColumns && count * whole > 2 * kNearDoubles;
    const int64_t pitch = in_panels ? kPanelColumns : whole;
    const int64_t panels = divide_up(columns_, pitch);
    double* to = packed.doubles(panels * count * pitch);
    for (int64_t k = 0; k < count; ++k) offsets[k] = k * pitch;
    // A few rows at a time across all panels, so that memory is read nearly in order.
    const int64_t band = in_panels && matrix_.column_step == 1 ? 16 : kStripDepth;
    for (int64_t k = 0; k < count; k += band) {
      for (int64_t panel = 0; panel < panels; ++panel) {
        widen_block(matrix_.from(first + k, panel * pitch), std::min(band, count - k),
                    std::min(pitch, columns_ - panel * pitch), to + (panel * count + k) * pitch,
                    pitch);
      }
    }
    const int64_t rest = depth_ - first - count;
    next = rest > 0 ? upcoming(matrix_.from(first + count, 0), std::min(count, rest), columns_)
                    : upcoming(matrix_.from(0, columns_), count, std::min(columns_, beyond_));
    return {to, offsets.data(), in_panels ? count * pitch : kPanelColumns};
  }

 private:
  Source matrix_;
  int64_t depth_;
  int64_t columns_;
  int64_t beyond_;
};

}  // namespace

int64_t held_doubles() {
  static const int64_t count =
      std::clamp<int64_t>(::sysconf(_SC_LEVEL2_CACHE_SIZE) / 20, 24 << 10, 72 << 10);
  return count;
}

double* Scratch::doubles(int64_t count) {
  if (std::ssize(buffer_) < count + 2 * kWidestVector) buffer_.assign(count + 2 * kWidestVector, 0);
  const auto address = reinterpret_cast<uintptr_t>(buffer_.data());
  return buffer_.data() + (0 - address) % (kWidestVector * sizeof(double)) / sizeof(double);
}

void BlockProduct::compute(RightOperand& right) const {
  thread_local Scratch scratch;
  const int64_t columns = (runs - 1) * run_pitch + run_length;
  const int64_t pitch = round_up(columns, kWidestVector);
  const bool one_load = depth <= held_depth;
  const int64_t band = one_load ? rows : even_part(rows, kWaitingRows, kStripRows);
  double* widened = scratch.doubles(kStripRows * kStripPitch +
                                    (one_load ? std::min(rows, kStripRows) : band) * pitch);
  double* sums = widened + kStripRows * kStripPitch;
  Strip strip{.left = widened, .columns = columns, .pitch = pitch, .fused = fused};

  int64_t share = 0;  // of the rows of `right.next`, for one strip
  const auto sum_strip = [&](int64_t row, int64_t first, int64_t last, const Panels& panels) {
    const int64_t part =
        last - first > kStripDepth ? even_part(last - first, kStripDepth, 8) : kStripDepth;
    int64_t k = first;
    do {
      strip.depth = std::min(part, last - k);
      strip.right = {panels.data, panels.offsets + (k - first), panels.panel_step};
      strip.resume = k > 0;
      widen_left(*this, row, strip.rows, k, strip.depth, widened);
      k += strip.depth;
      const int64_t next_row = k < last ? row : row + kStripRows;
      const int64_t next = k < last ? k : first;
      strip.upcoming = {upcoming_left(*this, next_row, next, std::min(part, last - next))};
      if (k == depth && result.column_step == 1) {
        strip.upcoming[1] = upcoming(result.from(row, 0), strip.rows, runs * run_length);
      }
      strip.upcoming[2] = right.next;
      strip.upcoming[2].rows = std::min(share, right.next.rows);
      right.next.rows -= strip.upcoming[2].rows;
      right.next.data += strip.upcoming[2].rows * right.next.step_bytes;
      multiply_strip(strip);
    } while (k < last);
  };

  for (int64_t top = 0; top < rows; top += band) {
    int64_t first = 0;
    do {
      const int64_t last = std::min(depth, first + held_depth);
      const Panels panels = right.load(first, last - first);
      if (right.next.rows > 0) {
        share = divide_up(right.next.rows,
                          divide_up(band, kStripRows) * divide_up(last - first, kStripDepth));
      }
      for (int64_t row = top; row < std::min(rows, top + band); row += kStripRows) {
        strip.rows = std::min(kStripRows, rows - row);
        strip.sums = one_load ? sums : sums + (row - top) * pitch;
        sum_strip(row, first, last, panels);
        if (last == depth) store_strip(*this, row, strip);
      }
      first = last;
    } while (first < depth);
  }
}

int64_t rows_per_task(int64_t rows, int64_t blocks) {
  const int64_t threads = thread_limit();
  if (blocks >= 4 * threads) return rows;
  return round_up(divide_up(rows, threads / std::gcd(threads, blocks)), kStripRows);
}

void multiply(const Product& product, std::span<const BatchAxis> batch) {
  // Vectors lie along the rows of the result, so a few columns are better taken as a few rows.
  const bool swap = product.columns < kWidestVector && product.rows > 2 * kWidestVector;
  const Product p = swap ? Product{product.b.transposed(),
                                   product.a.transposed(),
                                   product.bias.transposed(),
                                   product.result.transposed(),
                                   product.columns,
                                   product.depth,
                                   product.rows}
                         : product;
  int64_t repeats = 1;
  for (const BatchAxis& axis : batch) repeats *= axis.size;
  if (repeats == 0 || p.rows == 0 || p.columns == 0) return;

  // One strip uses each element of the right operand once, so its panels should stay in the
  // first-level cache.
  const bool one_strip = p.rows <= kStripRows;
  const int64_t depth = std::max<int64_t>(p.depth, 1);
  const int64_t most_columns =
      one_strip && p.b.column_step != 1
          ? std::max<int64_t>(kNearDoubles / depth / kPanelColumns, 1) * kPanelColumns
          : std::clamp<int64_t>(held_doubles() / depth, 216, 432);
  int64_t blocks = divide_up(p.columns, most_columns);
  int64_t height = p.rows;
  if (repeats * p.rows * p.columns >= (1 << 16) / depth) {
    if (repeats == 1 && p.columns > p.rows) blocks = round_up(blocks, thread_limit());
    height = rows_per_task(p.rows, repeats * blocks);
  }
  const int64_t width = round_up(divide_up(p.columns, blocks), kWidestVector);
  const int64_t held = one_strip ? kNearDoubles : held_doubles();
  const int64_t held_depth =
      even_part(depth, std::clamp<int64_t>(held / width, 8, kMaxHeldDepth), 8);
  blocks = divide_up(p.columns, width);
  const int64_t bands = divide_up(p.rows, height);

  const auto compute = [&](int64_t task) {
    const int64_t row = task % bands * height;
    const int64_t column = task / bands % blocks * width;
    BatchAxis at;
    int64_t rest = task / bands / blocks;
    for (auto axis = batch.rbegin(); rest > 0; rest /= axis->size, ++axis) {
      const int64_t i = rest % axis->size;
      at.a += i * (swap ? axis->b : axis->a);
      at.b += i * (swap ? axis->a : axis->b);
      at.bias += i * axis->bias;
      at.result += i * axis->result;
    }
    const BlockProduct block{.left = p.a.moved(at.a).from(row, 0),
                             .rows = std::min(height, p.rows - row),
                             .depth = p.depth,
                             .held_depth = held_depth,
                             .fused = has_exact_products(p.a.dtype, p.b.dtype),
                             .run_length = std::min(width, p.columns - column),
                             .bias = p.bias.moved(at.bias).from(row, column),
                             .result = p.result.moved(at.result).from(row, column)};
    PackedColumns right(p.b.moved(at.b).from(0, column), p.depth, block.run_length,
                        p.columns - column - block.run_length);
    block.compute(right);
  };
  parallel_for(repeats * blocks * bands, (height + 8) * width * depth / 16,
               [&](int64_t first, int64_t last) {
                 for (int64_t task = first; task < last; ++task) compute(task);
               });
}

}  // namespace assay::linear
