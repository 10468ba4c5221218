#include "kernels/blocks.h"

#include <algorithm>
#include <cmath>

#include "kernels/parallel.h"
#include "kernels/vector_math.h"

namespace assay {
namespace {

void load_run(const Tensor& from, int64_t first, std::span<double> to) {
  vm::load(from, first, to);
}
void load_run(const Tensor& from, int64_t first, std::span<int64_t> to) { from.read(first, to); }
void store_run(std::span<const double> from, Tensor& to, int64_t first) {
  vm::store(from, to, first);
}
void store_run(std::span<const int64_t> from, Tensor& to, int64_t first) { to.write(first, from); }
void fill_run(double value, std::span<double> to) { vm::fill(value, to); }
void fill_run(int64_t value, std::span<int64_t> to) { std::fill(to.begin(), to.end(), value); }

/// Reads an operand as if it had been broadcast.
class BroadcastReader {
 public:
  void open(const Tensor& tensor, const Dims& dims) {
    tensor_ = &tensor;
    // Innermost first. Neighbours that are both repeated, or both not, become one axis.
    int64_t stride = 1;
    for (int back = 1; back <= std::ssize(dims); ++back) {
      const Dim size = dims[dims.size() - back];
      if (size == 1) continue;
      const bool repeated = back > tensor.rank() || tensor.dim(-back) == 1;
      if (rank_ > 0 && (axes_[rank_ - 1].stride == 0) == repeated) {
        axes_[rank_ - 1].size *= size;
      } else {
        axes_[rank_++] = {size, repeated ? 0 : stride};
      }
      if (!repeated) stride *= size;
    }
    if (rank_ == 0) axes_[rank_++] = {1, 1};
  }

  template <class Wide>
  void read(int64_t first, std::span<Wide> to) const {
    if (rank_ == 1 && axes_[0].stride != 0) return load_run(*tensor_, first, to);
    std::array<int64_t, kMaxRank> index;
    int64_t offset = 0;
    for (int axis = 0; axis < rank_; ++axis) {
      index[axis] = first % axes_[axis].size;
      first /= axes_[axis].size;
      offset += index[axis] * axes_[axis].stride;
    }
    for (size_t done = 0; done < to.size();) {
      const auto run =
          to.subspan(done, std::min<size_t>(axes_[0].size - index[0], to.size() - done));
      if (axes_[0].stride != 0) {
        load_run(*tensor_, offset, run);
      } else {
        load_run(*tensor_, offset, run.first(1));
        fill_run(run[0], run);
      }
      done += run.size();
      offset -= index[0] * axes_[0].stride;
      index[0] = 0;
      for (int axis = 1; axis < rank_; ++axis) {
        offset += axes_[axis].stride;
        if (++index[axis] < axes_[axis].size) break;
        offset -= index[axis] * axes_[axis].stride;
        index[axis] = 0;
      }
    }
  }

  bool is_one_value() const { return tensor_->size() == 1; }

 private:
  struct Axis {
    Dim size;
    int64_t stride;
  };
  const Tensor* tensor_ = nullptr;
  std::array<Axis, kMaxRank> axes_;
  int rank_ = 0;
};

/// Visits blocks [first, last) until `visit` returns false.
template <class Wide, class Visit>
bool visit_blocks(std::span<const Tensor> in, const Dims& dims, int64_t first, int64_t last,
                  const Visit& visit) {
  std::array<BroadcastReader, kMaxBlockOperands> readers;
  for (size_t k = 0; k < in.size(); ++k) readers.at(k).open(in[k], dims);
  alignas(64) Wide buffers[kMaxBlockOperands + 1][kBlockSize];
  const int64_t size = product(dims);
  for (int64_t block = first; block < last; ++block) {
    Blocks<Wide> blocks;
    blocks.first = block * kBlockSize;
    const auto count = static_cast<size_t>(std::min<int64_t>(kBlockSize, size - blocks.first));
    for (size_t k = 0; k < in.size(); ++k) {
      const std::span<Wide> buffer(buffers[k], count);
      if (block == first || !readers[k].is_one_value()) readers[k].read(blocks.first, buffer);
      blocks.in[k] = buffer;
    }
    blocks.out = {buffers[kMaxBlockOperands], count};
    if (!visit(blocks)) return false;
  }
  return true;
}

int64_t block_count(const Dims& dims) { return (product(dims) + kBlockSize - 1) / kBlockSize; }

template <class Wide>
Tensor map_blocks(std::span<const Tensor> in, DType dtype, const Dims& dims,
                  const std::function<void(const Blocks<Wide>&)>& compute, int cost) {
  Tensor result = Tensor::allocate(dtype, dims);
  parallel_for(block_count(dims), int64_t{kBlockSize} * cost, [&](int64_t first, int64_t last) {
    visit_blocks<Wide>(in, dims, first, last, [&](const Blocks<Wide>& blocks) {
      compute(blocks);
      store_run(blocks.out, result, blocks.first);
      return true;
    });
  });
  return result;
}

}  // namespace

Tensor map_reals(std::span<const Tensor> in, DType dtype, const Dims& dims,
                 const std::function<void(const RealBlocks&)>& compute, int cost) {
  return map_blocks(in, dtype, dims, compute, cost);
}

Tensor map_integers(std::span<const Tensor> in, DType dtype, const Dims& dims,
                    const std::function<void(const IntegerBlocks&)>& compute) {
  return map_blocks(in, dtype, dims, compute, 2);
}

bool all_blocks(std::span<const Tensor> in, const Dims& dims,
                const std::function<bool(const RealBlocks&)>& holds) {
  return product(dims) == 0 || visit_blocks<double>(in, dims, 0, block_count(dims), holds);
}

Tensor converted(const Tensor& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  const auto copy = [](const auto& blocks) {
    std::copy(blocks.in[0].begin(), blocks.in[0].end(), blocks.out.begin());
  };
  const bool through_double = is_float(x.dtype()) || (x.dtype() == DType::u64 && is_float(dtype));
  if (through_double) return map_reals({&x, 1}, dtype, x.dims(), copy);
  return map_integers({&x, 1}, dtype, x.dims(), copy);
}

Tensor nan_mask(const Tensor& x) {
  const auto has_none = [](const RealBlocks& blocks) {
    double found = 0;
    for (const double value : blocks.in[0]) found = std::isnan(value) ? 1 : found;
    return found == 0;
  };
  if (!is_float(x.dtype()) || all_blocks({&x, 1}, x.dims(), has_none)) return {};
  return map_elements(
      DType::boolean, [](double value) { return std::isnan(value); }, x);
}

Tensor unless_empty(const Tensor& mask) {
  const auto marks = mask.as<uint8_t>();
  return std::find(marks.begin(), marks.end(), 1) == marks.end() ? Tensor() : mask;
}

}  // namespace assay
