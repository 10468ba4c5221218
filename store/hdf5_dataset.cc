#include "store/hdf5_dataset.h"

#include <array>
#include <cstring>

#include "ir/strings.h"

namespace assay::hdf5 {
namespace {

/// Reads every element into the buffer, as the given type.
using ReadAll = std::function<void(hid_t type, void* buffer)>;

Dims dims_of(hid_t space) {
  require(check(H5Sget_simple_extent_type(space)) != H5S_NULL, "it has no shape and no values");
  std::vector<hsize_t> sizes(check(H5Sget_simple_extent_ndims(space)));
  check(H5Sget_simple_extent_dims(space, sizes.data(), nullptr));
  for (const hsize_t size : sizes) require(size <= INT64_MAX, "it has a size of {}", size);
  return {sizes.begin(), sizes.end()};
}

bool is_boolean_enum(hid_t type) {
  return H5Tget_nmembers(type) == 2 && H5Tget_member_index(type, "FALSE") >= 0 &&
         H5Tget_member_index(type, "TRUE") >= 0;
}

DType dtype_of(hid_t type) {
  const size_t bits = 8 * H5Tget_size(type);
  std::optional<DType> dtype;
  switch (check(H5Tget_class(type))) {
    case H5T_FLOAT:
      dtype = parse_dtype(
          fmt::format("{}{}", bits == 16 && H5Tget_ebias(type) == 127 ? "bf" : "f", bits));
      break;
    case H5T_INTEGER:
      dtype = parse_dtype(fmt::format("{}{}", H5Tget_sign(type) == H5T_SGN_2 ? 'i' : 'u', bits));
      break;
    case H5T_OPAQUE:
      if (bits <= 16) dtype = parse_dtype(fmt::format("u{}", bits));
      break;
    case H5T_ENUM:
      return is_boolean_enum(type) ? DType::boolean : dtype_of(Id(H5Tget_super(type)));
    case H5T_STRING:
      return DType::string;
    case H5T_VLEN:
      if (H5Tequal(Id(H5Tget_super(type)), H5T_STD_U8LE) > 0) return DType::string;
      unsupported("its rows have different lengths, so it is not a tensor");
    case H5T_COMPOUND:
      unsupported("it holds records or complex numbers; save each part as its own dataset");
    default:
      break;
  }
  if (!dtype) unsupported("its HDF5 type, of {} bits, is not one that a tensor can have", bits);
  return *dtype;
}

/// `view` gives the text of an Element, whose memory the library allocates.
template <class Element, class View>
void read_variable_strings(hid_t type, hid_t space, const ReadAll& read, std::span<int64_t> handles,
                           View view) {
  std::vector<Element> elements(handles.size());
  read(type, elements.data());
  for (size_t i = 0; i < handles.size(); ++i) handles[i] = intern(view(elements[i]));
  H5Dvlen_reclaim(type, space, H5P_DEFAULT, elements.data());
}

void read_strings(hid_t type, hid_t space, const ReadAll& read, std::span<int64_t> handles) {
  if (H5Tget_class(type) == H5T_VLEN) {
    return read_variable_strings<hvl_t>(type, space, read, handles, [](const hvl_t& bytes) {
      return std::string_view(static_cast<const char*>(bytes.p), bytes.len);
    });
  }
  if (check(H5Tis_variable_str(type)) > 0) {
    return read_variable_strings<char*>(type, space, read, handles, [](const char* text) {
      return std::string_view(text != nullptr ? text : "");
    });
  }
  const size_t width = H5Tget_size(type);
  const Id padded_with_nul(H5Tcopy(type));
  check(H5Tset_strpad(padded_with_nul, H5T_STR_NULLPAD));
  Tensor buffer = Tensor::zeros(DType::u8, {std::ssize(handles), static_cast<Dim>(width)});
  read(padded_with_nul, buffer.mutable_data());
  for (size_t i = 0; i < handles.size(); ++i) {
    const std::string_view text = buffer.bytes().view.substr(i * width, width);
    handles[i] = intern(text.substr(0, text.find_last_not_of('\0') + 1));
  }
}

Tensor read_elements(hid_t type, hid_t space, const ReadAll& read) {
  // Zeros, because the library leaves the buffer alone where a dataset was never written.
  Tensor tensor = Tensor::zeros(dtype_of(type), dims_of(space));
  if (tensor.size() == 0) return tensor;
  if (tensor.dtype() == DType::string) {
    read_strings(type, space, read, tensor.as_mutable<int64_t>());
  } else if (H5Tget_class(type) == H5T_OPAQUE) {
    read(type, tensor.mutable_data());
  } else {
    read(element_type(tensor.dtype()), tensor.mutable_data());
  }
  return tensor;
}

void require_readable_storage(hid_t properties) {
  require(check(H5Pget_layout(properties)) != H5D_VIRTUAL &&
              check(H5Pget_external_count(properties)) == 0,
          "its values are kept in another file, which assay does not follow");
  for (int i = 0; i < check(H5Pget_nfilters(properties)); ++i) {
    std::array<char, 32> name{};
    const H5Z_filter_t filter = check(H5Pget_filter2(properties, i, nullptr, nullptr, nullptr,
                                                     name.size(), name.data(), nullptr));
    if (H5Zfilter_avail(filter) <= 0) {
      unsupported("it is compressed with filter {} ({}); save it with gzip or no compression",
                  filter, name.data());
    }
  }
}

}  // namespace

LoadedTensor read_dataset(hid_t dataset, const Bytes& file, ExpansionLimit& limit) {
  // First, because asking a virtual dataset for its shape opens the files behind it.
  require_readable_storage(Id(H5Dget_create_plist(dataset)));
  const Id type(H5Dget_type(dataset));
  const Id space(H5Dget_space(dataset));
  const DType dtype = dtype_of(type);
  const Dims dims = dims_of(space);
  const Typing typing = H5Tget_class(type) == H5T_OPAQUE ? Typing::bits : Typing::numpy;
  const auto width = std::max<Dim>(static_cast<Dim>(H5Tget_size(type)), byte_width(dtype));
  const auto size = static_cast<uint64_t>(multiply_dims(product(dims), width));

  const haddr_t offset = H5Dget_offset(dataset);
  if (offset != HADDR_UNDEF && H5Dget_storage_size(dataset) > 0 && dtype != DType::string &&
      H5Tequal(type, element_type(dtype)) > 0) {
    require(offset <= file.size() && size <= file.size() - offset,
            "its values lie past the end of the file, which is truncated or damaged");
    const Tensor mapped = Tensor::over(dtype, dims, file.part(file.view.substr(offset, size)));
    return {with_plain_booleans(mapped), typing};
  }
  limit.take(size);
  const Tensor tensor = read_elements(type, space, [&](hid_t as, void* buffer) {
    check(H5Dread(dataset, as, H5S_ALL, H5S_ALL, H5P_DEFAULT, buffer));
  });
  return {with_plain_booleans(tensor), typing};
}

std::optional<Tensor> read_attribute(hid_t object, const char* key) {
  if (check(H5Aexists(object, key)) == 0) return std::nullopt;
  const Id attribute(H5Aopen(object, key, H5P_DEFAULT));
  const Id space(H5Aget_space(attribute));
  require(product(dims_of(space)) == 1, "the attribute '{}' is not a single value", key);
  return read_elements(Id(H5Aget_type(attribute)), space,
                       [&](hid_t as, void* buffer) { check(H5Aread(attribute, as, buffer)); });
}

std::string read_text_attribute(hid_t object, const char* key) {
  const auto value = read_attribute(object, key);
  require(value && value->dtype() == DType::string, "it has no text attribute '{}'", key);
  return std::string(interned(value->int_at(0)));
}

}  // namespace assay::hdf5
