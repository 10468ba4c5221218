#include "kernels/reduction/pool.h"

#include <cmath>

#include "kernels/blocks.h"
#include "kernels/parallel.h"
#include "kernels/reduction/row_sum.h"
#include "kernels/vector_math.h"

namespace assay {
namespace {

/// The cells of one window position along one axis: first, first + dilation, ...
struct Cells {
  Dim first = 0;
  Dim count = 0;
  Dim divisor = 0;
};

struct PoolAxis {
  Dim input;
  Dim dilation;
  std::vector<Cells> positions;
  bool is_trivial;
};

Dim taps_before(Dim distance, const Window& window) {
  return std::clamp<Dim>((distance + window.dilation - 1) / window.dilation, 0, window.size);
}

std::vector<PoolAxis> pool_axes(const Pool& op, const Dims& dims) {
  std::vector<PoolAxis> axes;
  for (size_t i = 0; i < dims.size(); ++i) {
    const Window window = op.windows[i].placed(dims[i]);
    const Dim count = window.count(dims[i]);
    PoolAxis& axis = axes.emplace_back(PoolAxis{
        dims[i], window.dilation, {}, window.size == 1 && window.stride == 1 && count == dims[i]});
    for (Dim position = 0; position < count; ++position) {
      const Dim start = position * window.stride - window.before;
      const Dim skipped = taps_before(-start, window);
      const Dim inside = std::max<Dim>(taps_before(dims[i] - start, window) - skipped, 0);
      const Dim padded = taps_before(dims[i] + window.after - start, window);
      axis.positions.push_back(
          {start + skipped * window.dilation, inside, op.counts_padding ? padded : inside});
    }
  }
  return axes;
}

/// Pools the middle axis of [outer, axis, inner].
void pool_axis(Pooling pooling, const PoolAxis& axis, int64_t outer, int64_t inner,
               const double* from, double* to) {
  const bool is_max = pooling == Pooling::max;
  const double nothing = is_max ? -HUGE_VAL : 0;
  const int64_t step = axis.dilation * inner;
  for (int64_t row = 0; row < outer; ++row, from += axis.input * inner) {
    for (const Cells& cells : axis.positions) {
      const int64_t start = cells.first * inner;
      if (inner == 1) {
        double total = 0;
        double largest = nothing;
        for (Dim k = 0; k < cells.count; ++k) {
          total += is_max ? std::abs(from[start + k * step]) : from[start + k * step];
          largest = std::max(largest, from[start + k * step]);
        }
        *to = is_max && !std::isnan(total) ? largest : total;
      } else {
        const vm::Out result(to, inner);
        vm::fill(nothing, result);
        for (Dim k = 0; k < cells.count; ++k) {
          vm::apply(is_max ? vm::Operation::max : vm::Operation::add, result,
                    vm::In(from + start + k * step, inner), result);
        }
      }
      if (pooling == Pooling::average) {
        for (int64_t i = 0; i < inner; ++i) to[i] /= static_cast<double>(cells.divisor);
      }
      to += inner;
    }
  }
}

/// One axis after another, on one image at a time, so that the partial results stay in cache.
Tensor pool_separably(Pooling pooling, const std::vector<PoolAxis>& axes, const Tensor& x,
                      DType dtype, const Dims& dims) {
  Tensor y = Tensor::allocate(dtype, dims);
  if (y.size() == 0) return y;
  int leading = 0;
  while (leading < x.rank() && axes[leading].is_trivial) ++leading;
  const int64_t image = product(x.dims(), leading);
  parallel_for(product(dims, 0, leading), 2 * image, [&](int64_t first, int64_t last) {
    std::array<std::vector<double>, 2> buffers;
    const auto room = [&](int which, int64_t size) {
      if (std::ssize(buffers[which]) < size) buffers[which].resize(size);
      return std::span(buffers[which]).first(size);
    };
    for (int64_t item = first; item < last; ++item) {
      int current = 0;
      std::span<double> values = room(current, image);
      vm::load(x, item * image, values);
      for (int axis = leading; axis < x.rank(); ++axis) {
        if (axes[axis].is_trivial) continue;
        const int64_t outer = product(dims, leading, axis);
        const int64_t inner = product(x.dims(), axis + 1);
        const std::span<double> pooled = room(current ^= 1, outer * dims[axis] * inner);
        pool_axis(pooling, axes[axis], outer, inner, values.data(), pooled.data());
        values = pooled;
      }
      vm::store(values, y, item * std::ssize(values));
    }
  });
  return y;
}

/// Gives each result the value of `combine(positions of its cells in x, divisor)`.
template <class Combine>
Tensor map_windows(const std::vector<PoolAxis>& axes, DType dtype, const Dims& dims,
                   Combine combine) {
  const auto compute = [&](const RealBlocks& blocks) {
    Dims positions;
    Dims longer;
    for (size_t i = 0; i < blocks.out.size(); ++i) {
      const Dims index = unravel(blocks.first + static_cast<int64_t>(i), dims);
      positions = {0};
      double divisor = 1;
      for (size_t a = 0; a < axes.size(); ++a) {
        const Cells& cells = axes[a].positions[index[a]];
        longer.clear();
        for (const int64_t position : positions) {
          for (Dim k = 0; k < cells.count; ++k) {
            longer.push_back(position * axes[a].input + cells.first + k * axes[a].dilation);
          }
        }
        positions.swap(longer);
        divisor *= static_cast<double>(cells.divisor);
      }
      blocks.out[i] = combine(positions, divisor);
    }
  };
  return map_reals({}, dtype, dims, compute, 64);
}

}  // namespace

std::string Pool::attributes() const {
  constexpr const char* kNames[] = {"max", "sum", "average"};
  return fmt::format("{}, {}{}", kNames[static_cast<size_t>(pooling)], to_string(windows),
                     counts_padding ? ", counts_padding" : "");
}

Types Pool::infer(Operands in) const {
  const Type& x = in[0];
  require(is_float(x.dtype) || (is_integer(x.dtype) && bit_width(x.dtype) <= 32), "cannot pool {}",
          x);
  Dims dims = x.shape.has_rank() ? x.dims() : Dims(windows.size(), kUnknown);
  require(dims.size() == windows.size(), "a window over {} axes does not suit {}", windows.size(),
          x);
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    require(windows[axis].size >= 1, "a window has size {}", windows[axis].size);
    dims[axis] = windows[axis].count(dims[axis]);
  }
  Types out{{compute_type(x.dtype), dims}};
  if (with_positions) out.push_back({DType::i64, dims});
  return out;
}

Tensors Pool::eval(const Call& call) const {
  const Tensor& x = call.in[0];
  const Type& out = call.out[0];
  // Allocating first refuses absurd sizes before any table is built for them.
  if (call.allocate().size() == 0) {
    return with_positions ? Tensors{call.allocate(0), call.allocate(1)} : Tensors{call.allocate()};
  }
  const std::vector<PoolAxis> axes = pool_axes(*this, x.dims());
  Tensors results{pool_separably(pooling, axes, x, out.dtype, out.dims())};
  if (!with_positions) return results;
  const auto first_maximum = [&](const Dims& cells, double) {
    const auto best = std::max_element(cells.begin(), cells.end(),
                                       [&](int64_t a, int64_t b) { return x.at(a) < x.at(b); });
    return best == cells.end() ? -1.0 : static_cast<double>(*best);
  };
  results.push_back(map_windows(axes, DType::i64, out.dims(), first_maximum));
  return results;
}

Tensor Pool::noise(const Call& call, const Tensor& y, const Noise& target) const {
  if (pooling == Pooling::max) return {};
  const Tensor& x = call.in[0];
  const std::vector<PoolAxis> axes = pool_axes(*this, x.dims());
  const auto stored = [&](double result) { return target.store * std::abs(result); };
  if (target.walk) {
    return map_windows(axes, DType::f64, y.dims(), [&](const Dims& cells, double divisor) {
      std::vector<double> terms;
      for (const int64_t cell : cells) terms.push_back(x.at(cell));
      const double sigma = sum_sigma(terms, target) + stored(sum_of(terms));
      return pooling == Pooling::average ? sigma / divisor : sigma;
    });
  }
  // The full window's count serves for those at the border too, which have fewer cells.
  double count = 1;
  for (int axis = 0; axis < x.rank(); ++axis) {
    count *= static_cast<double>(std::min(windows[axis].size, x.dim(axis)));
  }
  const Tensor squared = map_elements(
      DType::f64, [](double value) { return value * value; }, x);
  const Tensor squares = pool_separably(pooling, axes, squared, DType::f64, y.dims());
  const double per_term = pooling == Pooling::average ? 1 / count : 1;
  const auto sigma = [&](double square, double result) {
    return unordered_sigma(square * per_term, count, result, target.accumulate) + stored(result);
  };
  return map_elements(DType::f64, sigma, squares, y);
}

Tensor Pool::undefined(const Call& call, const Tensor& y) const {
  const std::vector<PoolAxis> axes = pool_axes(*this, call.in[0].dims());
  const bool some_are_empty = std::any_of(axes.begin(), axes.end(), [](const PoolAxis& axis) {
    return std::any_of(axis.positions.begin(), axis.positions.end(),
                       [](const Cells& cells) { return cells.count == 0; });
  });
  const bool is_max = pooling == Pooling::max;
  if (!some_are_empty || pooling == Pooling::sum || counts_padding) {
    return is_max ? nan_mask(y) : Tensor();
  }
  return map_windows(axes, DType::boolean, y.dims(), [&](const Dims& cells, double) {
    const auto is_nan = [&](int64_t cell) { return std::isnan(call.in[0].at(cell)); };
    return cells.empty() || (is_max && std::any_of(cells.begin(), cells.end(), is_nan));
  });
}

}  // namespace assay
