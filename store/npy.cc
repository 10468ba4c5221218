#include "store/npy.h"

#include <iconv.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "ir/strings.h"
#include "store/elements.h"
#include "store/names.h"

namespace assay {
namespace {

/// Converts between UTF-8 and NumPy's UTF-32.
class Recoder {
 public:
  Recoder(const char* from, const char* to) : state_(::iconv_open(to, from)) {}
  Recoder(const Recoder&) = delete;
  Recoder& operator=(const Recoder&) = delete;
  ~Recoder() { ::iconv_close(state_); }

  /// Nothing if `text` is not valid.
  std::optional<std::string> operator()(std::string_view text) const {
    std::string result(4 * text.size(), '\0');
    char* from = const_cast<char*>(text.data());
    char* to = result.data();
    size_t unread = text.size();
    size_t unused = result.size();
    ::iconv(state_, &from, &unread, &to, &unused);
    if (unread != 0) return std::nullopt;
    result.resize(result.size() - unused);
    return result;
  }

 private:
  iconv_t state_;
};

struct NpyHeader {
  std::string descr;  // "<f4"
  bool is_column_major = false;
  Dims dims;

  bool is_big_endian() const { return descr[0] == '>'; }
  char kind() const { return descr[1]; }
};

std::string_view skip_any(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

/// The text from the value of `key` onwards, in a Python dictionary.
std::string_view header_field(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  require(colon != std::string_view::npos, "its npy header has no {}", key);
  return skip_any(header.substr(colon + 1), " ");
}

Dims parse_npy_shape(std::string_view text) {
  require(text.starts_with('('), "its npy header has a damaged shape");
  Dims dims;
  // Python 2 wrote an L after a long integer.
  for (text = skip_any(text.substr(1), " "); !text.starts_with(')'); text = skip_any(text, "L, ")) {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), dims.emplace_back());
    require(error == std::errc() && dims.back() >= 0, "its npy header has a damaged shape");
    text = {end, text.end()};
  }
  return Shape(dims).dims();
}

NpyHeader parse_npy_header(std::string_view header) {
  const std::string_view descr = header_field(header, "descr");
  if (descr.starts_with('[')) unsupported("it is a structured array; save each field on its own");
  const size_t end = descr.find_first_of("'\"", 1);
  require(end != std::string_view::npos && end >= 3, "its npy header has a damaged type");
  const std::string_view order = header_field(header, "fortran_order");
  require(order.starts_with("True") || order.starts_with("False"),
          "its npy header has a damaged fortran_order");
  return {std::string(descr.substr(1, end - 1)), order.starts_with("True"),
          parse_npy_shape(header_field(header, "shape"))};
}

/// Gives the header, and leaves the data in `rest`.
std::string_view take_npy_header(std::string_view& rest) {
  const auto take = [&](size_t count) {
    require(count <= rest.size(), "it is truncated: it ends inside its npy header");
    return std::exchange(rest, rest.substr(count)).substr(0, count);
  };
  require(take(kNpyMagic.size()) == kNpyMagic, "it is not an npy array");
  const int version = static_cast<uint8_t>(take(2)[0]);
  if (version < 1 || version > 3) unsupported("npy format version {} is unknown", version);
  const std::string_view length_bytes = take(version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  return take(length);
}

DType npy_element_type(const NpyHeader& header, int width) {
  const char kind = header.kind();
  if (kind == 'O') {
    unsupported(
        "it is an array of Python objects, which only pickle can read; save numbers, or strings "
        "after astype(str)");
  }
  if ((kind == 'U' || kind == 'S') && width > 0) return DType::string;
  if (kind == 'b' && width == 1) return DType::boolean;
  if (kind == 'V' && (width == 1 || width == 2)) return width == 1 ? DType::u8 : DType::u16;
  if (kind == 'f' && width == 1) return DType::f8e5m2;  // as ml_dtypes saves it
  if (const auto type = parse_dtype(fmt::format("{}{}", kind, int64_t{8} * width))) return *type;
  unsupported("its NumPy type '{}' is not supported", header.descr);
}

/// NumPy pads strings with NULs. But a string that is alone in its array needs no padding, and one
/// with a NUL inside is no text: it is a file, such as a WAV, and its last NULs belong to it.
bool is_lone_binary(const Tensor& tensor, std::string_view text) {
  return tensor.size() == 1 && text.find('\0') < text.find_last_not_of('\0') + 1;
}

Tensor decode_npy_strings(const NpyHeader& header, std::string_view data, size_t stride) {
  const Recoder to_utf8(header.is_big_endian() ? "UTF-32BE" : "UTF-32LE", "UTF-8");
  Tensor tensor = Tensor::allocate(DType::string, header.dims);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const std::string_view element = data.substr(i * stride, stride);
    const auto text = header.kind() == 'U' ? to_utf8(element) : std::string(element);
    require(text.has_value(), "string {} is not valid Unicode", i);
    const std::string unpadded = text->substr(0, text->find_last_not_of('\0') + 1);
    const bool is_whole = header.kind() == 'S' && is_lone_binary(tensor, unpadded);
    tensor.as_mutable<int64_t>()[i] = intern(is_whole ? *text : unpadded);
  }
  return tensor;
}

Tensor with_bytes_swapped(const Tensor& tensor) {
  Tensor result = tensor.clone();
  const int width = byte_width(tensor.dtype());
  for (size_t at = 0; at < result.byte_size(); at += width) {
    std::reverse(result.mutable_data() + at, result.mutable_data() + at + width);
  }
  return result;
}

Tensor from_column_major(const Tensor& tensor) {
  Tensor result = Tensor::allocate(tensor.dtype(), tensor.dims());
  const int width = byte_width(tensor.dtype());
  const Dims strides = strides_of(tensor.dims());
  Dims index(tensor.rank(), 0);
  int64_t to = 0;
  for (int64_t from = 0; from < tensor.size(); ++from) {
    std::memcpy(result.mutable_data() + to * width, tensor.data() + from * width, width);
    for (int axis = 0; axis < tensor.rank(); ++axis) {
      to += strides[axis];
      if (++index[axis] < tensor.dims()[axis]) break;
      to -= strides[axis] * std::exchange(index[axis], 0);
    }
  }
  return result;
}

std::string npy_header(std::string_view descr, const Dims& dims) {
  std::string shape;
  for (const Dim size : dims) shape += fmt::format("{}{}", shape.empty() ? "" : ", ", size);
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 descr, shape, dims.size() == 1 ? "," : "");
  constexpr size_t kPreamble = 10;
  constexpr size_t kAlignment = 64;
  text.append(kAlignment - 1 - (kPreamble + text.size()) % kAlignment, ' ') += '\n';
  const auto length = static_cast<uint16_t>(text.size());
  return std::string(kNpyMagic) + '\1' + '\0' + static_cast<char>(length & 0xff) +
         static_cast<char>(length >> 8) + text;
}

void append_npy_strings(const Tensor& tensor, AtomicFile& file) {
  const Recoder to_utf32("UTF-8", "UTF-32LE");
  bool is_unicode = true;
  size_t most_bytes = 1;
  size_t most_characters = 1;
  for (const int64_t handle : tensor.as<int64_t>()) {
    const std::string_view text = interned(handle);
    const bool ends_in_nul = text.ends_with('\0');
    if (ends_in_nul && !is_lone_binary(tensor, text)) {
      unsupported("NumPy cannot hold a string that ends in NUL; use .h5");
    }
    const auto wide = to_utf32(text);
    is_unicode = is_unicode && wide.has_value() && !ends_in_nul;
    most_bytes = std::max(most_bytes, text.size());
    most_characters = std::max(most_characters, wide.value_or("").size() / 4);
  }
  file.append(npy_header(
      is_unicode ? fmt::format("<U{}", most_characters) : fmt::format("|S{}", most_bytes),
      tensor.dims()));
  for (const int64_t handle : tensor.as<int64_t>()) {
    std::string element(interned(handle));
    if (is_unicode) element = to_utf32(element).value();
    element.resize(is_unicode ? 4 * most_characters : most_bytes);
    file.append(element);
  }
}

std::string npy_descr(DType type) {
  if (type == DType::boolean) return "|b1";
  const int width = byte_width(type);
  return fmt::format("{}{}{}", width == 1 ? '|' : '<', to_string(type)[0], width);
}

}  // namespace

LoadedTensor read_npy(const Bytes& file) {
  std::string_view data = file.view;
  const NpyHeader header = parse_npy_header(take_npy_header(data));
  const int width = number_after("", header.descr.substr(2)).value_or(0);
  const DType type = npy_element_type(header, width);
  const int64_t stride = int64_t{width} * (header.kind() == 'U' ? 4 : 1);
  const int64_t needed = multiply_dims(product(header.dims), stride);
  require(std::ssize(data) >= needed, "it is truncated: {}{} needs {} bytes, but {} are there",
          type, dims_text(header.dims), needed, data.size());
  require(std::ssize(data) == needed, "{} bytes follow the array; save several arrays as an npz",
          data.size() - needed);

  Tensor tensor = type == DType::string ? decode_npy_strings(header, data, stride)
                                        : Tensor::over(type, header.dims, file.part(data));
  if (header.is_big_endian() && type != DType::string) tensor = with_bytes_swapped(tensor);
  if (header.is_column_major) tensor = from_column_major(tensor);
  return {with_plain_booleans(tensor), header.kind() == 'V' ? Typing::bits : Typing::numpy};
}

void append_npy(const Tensor& tensor, AtomicFile& file) {
  if (tensor.dtype() == DType::string) return append_npy_strings(tensor, file);
  const Tensor stored = stored_as(numpy_type(tensor.dtype()), tensor);
  file.append(npy_header(npy_descr(stored.dtype()), stored.dims()));
  file.append(stored.bytes().view);
}

}  // namespace assay
