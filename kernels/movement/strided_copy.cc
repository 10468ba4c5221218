#include "kernels/movement/strided_copy.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/parallel.h"

namespace assay {
namespace {

struct CopyAxis {
  Dim size = 1;
  int64_t from = 0;
  int64_t to = 0;
};

/// Innermost first, without axes of size 1, and merged where both sides allow.
std::vector<CopyAxis> merged_axes(const Dims& dims, const Dims& from, const Dims& to) {
  std::vector<CopyAxis> axes;
  axes.reserve(dims.size() + 2);
  for (size_t axis = dims.size(); axis-- > 0;) {
    if (dims[axis] == 1) continue;
    if (!axes.empty() && from[axis] == axes.back().from * axes.back().size &&
        to[axis] == axes.back().to * axes.back().size) {
      axes.back().size *= dims[axis];
    } else {
      axes.push_back({dims[axis], from[axis], to[axis]});
    }
  }
  axes.resize(std::max<size_t>(axes.size(), 2));
  return axes;
}

// Rows that are copied together, in strips, so that a transposition uses whole cache lines.
constexpr int64_t kTile = 32;

template <class T>
void copy_plane(const T* from, T* to, const CopyAxis& inner, const CopyAxis& outer, Dim rows) {
  if (inner.from == 1 && inner.to == 1 && inner.size * sizeof(T) >= 32) {
    for (Dim row = 0; row < rows; ++row) {
      std::memcpy(to + row * outer.to, from + row * outer.from, inner.size * sizeof(T));
    }
  } else if (inner.from == 0 && inner.to == 1) {
    for (Dim row = 0; row < rows; ++row) {
      std::fill_n(to + row * outer.to, inner.size, from[row * outer.from]);
    }
  } else if (inner.size < 8) {
    for (Dim i = 0; i < inner.size; ++i) {
      for (Dim row = 0; row < rows; ++row) {
        to[row * outer.to + i * inner.to] = from[row * outer.from + i * inner.from];
      }
    }
  } else {
    for (Dim first = 0; first < inner.size; first += kTile) {
      const Dim last = std::min(first + kTile, inner.size);
      for (Dim row = 0; row < rows; ++row) {
        for (Dim i = first; i < last; ++i) {
          to[row * outer.to + i * inner.to] = from[row * outer.from + i * inner.from];
        }
      }
    }
  }
}

}  // namespace

void strided_copy(const Dims& dims, const Tensor& from, const Layout& source, Tensor& to,
                  const Layout& target) {
  if (product(dims) == 0) return;
  std::vector<CopyAxis> axes = merged_axes(dims, source.strides, target.strides);
  const auto dense = std::find_if(axes.begin() + 1, axes.end(),
                                  [](const CopyAxis& axis) { return axis.from == 1; });
  if (axes[0].from != 1 && dense != axes.end()) std::iter_swap(axes.begin() + 1, dense);

  const int64_t tile_rows = axes[0].size < 8 ? 8 * kTile : kTile;
  const int64_t tiles = (axes[1].size + tile_rows - 1) / tile_rows;
  const int64_t planes = product(dims) / axes[0].size / axes[1].size;
  const int64_t cost = axes[0].size * std::min(tile_rows, axes[1].size);
  with_width(byte_width(from.dtype()), [&]<class T>(T) {
    parallel_for(planes * tiles, cost, [&](int64_t first, int64_t last) {
      for (int64_t item = first; item < last; ++item) {
        const int64_t row = item % tiles * tile_rows;
        int64_t read = source.offset + row * axes[1].from;
        int64_t written = target.offset + row * axes[1].to;
        int64_t rest = item / tiles;
        for (size_t axis = 2; axis < axes.size(); rest /= axes[axis++].size) {
          read += rest % axes[axis].size * axes[axis].from;
          written += rest % axes[axis].size * axes[axis].to;
        }
        copy_plane(from.as<T>().data() + read, to.as_mutable<T>().data() + written, axes[0],
                   axes[1], std::min(tile_rows, axes[1].size - row));
      }
    });
  });
}

Tensor gather_box(const Dims& dims, const Tensor& from, const Layout& source) {
  const Layout dense{0, strides_of(dims)};
  bool is_whole = product(dims) == from.size() && source.offset == 0;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    is_whole = is_whole && (dims[axis] == 1 || source.strides[axis] == dense.strides[axis]);
  }
  if (is_whole) return from.reshaped(dims);
  Tensor box = Tensor::allocate(from.dtype(), dims);
  strided_copy(dims, from, source, box, dense);
  return box;
}

Tensor transposed(const Tensor& x, const Dims& order) {
  const Dims strides = strides_of(x.dims());
  Dims dims;
  Layout source;
  for (const int64_t axis : order) {
    dims.push_back(x.dim(axis));
    source.strides.push_back(strides[axis]);
  }
  return gather_box(dims, x, source);
}

Tensor broadcast_to(const Tensor& x, const Dims& dims) {
  if (x.dims() == dims) return x;
  const Dims strides = strides_of(x.dims());
  Layout source{0, Dims(dims.size(), 0)};
  for (int back = 1; back <= x.rank(); ++back) {
    if (x.dim(-back) != 1) source.strides[dims.size() - back] = strides[x.rank() - back];
  }
  return gather_box(dims, x, source);
}

}  // namespace assay
