#include "loader/tflite/constants.h"

#include <algorithm>

#include "loader/packed.h"
#include "loader/tflite/fields.h"

namespace assay::tflite {
namespace {

/// For tensors that take more room in memory than in the file: sparse ones, and variables.
Tensor filled_with_zero(const TensorInfo& tensor, int64_t zero) {
  constexpr Dim kMostElements = Dim{1} << 30;
  if (product(tensor.saved_dims) > kMostElements) {
    unsupported("its shape is {}, past the limit of {} elements", dims_text(tensor.saved_dims),
                kMostElements);
  }
  Tensor all = Tensor::zeros(tensor.type.dtype, tensor.saved_dims);
  if (zero != 0) std::ranges::fill(all.as_mutable<int8_t>(), static_cast<int8_t>(zero));
  return all;
}

/// A count, the offset of each string and of the end, then the characters.
Tensor read_strings(const Dims& dims, const Bytes& data) {
  const Dim count = product(dims);
  require(count + 2 <= std::ssize(data.view) / 4, "its {} strings have no room", count);
  const Dims header =
      Tensor::over(DType::i32, {count + 2}, data.part(data.view.substr(0, 4 * (count + 2)))).ints();
  require(header[0] == count && header[1] >= 0 && header.back() <= std::ssize(data.view) &&
              std::is_sorted(header.begin() + 1, header.end()),
          "its list of strings is damaged");
  std::vector<std::string> strings;
  for (Dim i = 1; i <= count; ++i) {
    strings.emplace_back(data.view.substr(header[i], header[i + 1] - header[i]));
  }
  return Tensor::from_strings(dims, strings);
}

/// One level of the tree in which a sparse tensor lists its elements.
struct SparseLevel {
  Dim size = 0;
  Dim stride = 0;  // in the dense tensor
  bool is_dense = false;
  Dims segments;  // where the children of each parent begin in `indices`
  Dims indices;
};

Dims index_vector(const Table& level, int field) {
  const Table holder = level.table(field);
  switch (level.scalar<uint8_t>(field - 1)) {
    case 1:
      return holder.numbers<int32_t>(0);
    case 2:
      return holder.numbers<uint16_t>(0);
    default:
      return holder.numbers<uint8_t>(0);
  }
}

/// The axes of the tensor, counted in blocks, and then the axes of a block, in the stored order.
std::vector<SparseLevel> sparse_levels(const Table& sparsity, const Dims& dims) {
  using namespace sparsity_parameters_field;
  using namespace dimension_metadata_field;
  const std::vector<Table> tables = sparsity.tables(kDimMetadata);
  const auto rank = static_cast<int>(dims.size());
  const Dims blocked = normalize_axes(sparsity.numbers<int32_t>(kBlockMap), rank);
  const auto count = static_cast<int>(dims.size() + blocked.size());
  const Dims order = normalize_axes(sparsity.numbers<int32_t>(kTraversalOrder), count);
  require(std::ssize(order) == count && std::ssize(tables) == count,
          "its sparse layout must have {} levels", count);
  Dims sizes = dims;
  Dims strides = strides_of(dims);
  for (const int64_t axis : blocked) {
    const auto level = std::ranges::find(order, std::ssize(sizes)) - order.begin();
    const Dim block = tables[level].scalar<int32_t>(kDenseSize);
    require(block > 0 && dims[axis] % block == 0, "blocks of {} do not divide its shape", block);
    sizes.push_back(block);
    strides.push_back(strides[axis]);
    sizes[axis] /= block;
    strides[axis] *= block;
  }
  std::vector<SparseLevel> levels;
  for (int i = 0; i < count; ++i) {
    levels.push_back({sizes[order[i]], strides[order[i]], tables[i].scalar<int8_t>(kFormat) == 0,
                      index_vector(tables[i], kArraySegments),
                      index_vector(tables[i], kArrayIndices)});
  }
  return levels;
}

Tensor densified(const TensorInfo& tensor, const Table& sparsity) {
  const DType dtype = tensor.type.dtype;
  require(dtype != DType::string, "strings cannot be sparse");
  Tensor dense = filled_with_zero(tensor, 0);
  if (dense.size() == 0) return dense;
  const Dim stored = std::ssize(tensor.data.view) * 8 / bit_width(dtype);
  const Tensor values = from_packed(dtype, {stored}, tensor.data);
  const std::vector<SparseLevel> levels = sparse_levels(sparsity, tensor.saved_dims);
  const size_t width = byte_width(dtype);
  // `parent` counts the nodes of the level above; below the last level, it counts the values.
  const auto walk = [&](const auto& self, size_t depth, Dim parent, Dim position) -> void {
    if (depth == levels.size()) {
      require(parent < stored, "its sparse layout names more than its {} values", stored);
      std::memcpy(dense.mutable_data() + position * width, values.data() + parent * width, width);
      return;
    }
    const SparseLevel& level = levels[depth];
    if (level.is_dense) {
      for (Dim i = 0; i < level.size; ++i) {
        self(self, depth + 1, parent * level.size + i, position + i * level.stride);
      }
      return;
    }
    require(parent + 1 < std::ssize(level.segments) && level.segments[parent] >= 0 &&
                level.segments[parent + 1] <= std::ssize(level.indices) &&
                level.segments[parent + 1] - level.segments[parent] <= level.size,
            "the segments of its sparse layout are damaged");
    for (Dim i = level.segments[parent]; i < level.segments[parent + 1]; ++i) {
      const Dim index = level.indices[i];
      require(index >= 0 && index < level.size, "its sparse index {} is out of range", index);
      self(self, depth + 1, i, position + index * level.stride);
    }
  };
  walk(walk, 0, 0, 0);
  return dense;
}

}  // namespace

bool has_initial_value(const TensorInfo& tensor) {
  return tensor.data.size() > 0 || tensor.is_variable || !tensor.unsupported.empty() ||
         tensor.table.target(tensor_field::kSparsity) != nullptr ||
         std::ranges::count(tensor.saved_dims, 0) > 0;
}

Tensor constant_of(const TensorInfo& tensor) {
  return at_place("tensor \"" + tensor.name + "\"", [&] {
    if (!tensor.unsupported.empty()) unsupported("{}", tensor.unsupported);
    const DType dtype = tensor.type.dtype;
    const Dims& dims = tensor.saved_dims;
    if (dtype == DType::unknown) unsupported("constants of its element type are not supported");
    require(std::ranges::count(dims, kUnknown) == 0, "its shape is {}", list_text(dims));
    if (const Table sparsity = tensor.table.table(tensor_field::kSparsity)) {
      return densified(tensor, sparsity);
    }
    if (tensor.data.size() == 0) {
      const bool is_offset = dtype == DType::i8 && tensor.quantization;
      return filled_with_zero(tensor, is_offset ? tensor.quantization.zero_points[0] : 0);
    }
    if (dtype == DType::string) return read_strings(dims, tensor.data);
    // Some writers pad a buffer.
    const Bytes used = tensor.data.part(tensor.data.view.substr(0, packed_size(dtype, dims)));
    const Tensor values = from_packed(dtype, dims, used);
    return dtype == DType::boolean
               ? Tensor::from_ints(dtype, dims, Tensor::over(DType::u8, dims, used).ints())
               : values;
  });
}

}  // namespace assay::tflite
