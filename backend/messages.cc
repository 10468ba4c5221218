#include "backend/messages.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <nlohmann/json.hpp>

#include "ir/strings.h"

namespace assay {
namespace {

using Json = nlohmann::json;
using StringLength = uint32_t;

static_assert(std::endian::native == std::endian::little, "tensors are sent as they lie in memory");

constexpr std::array<std::string_view, 4> kFormNames = {"tensor", "list", "optional_tensor",
                                                        "optional_list"};
constexpr std::array<std::string_view, 3> kStatusNames = {"ok", "refused", "usage"};
constexpr std::array<std::string_view, 5> kPassStateNames = {"off", "unchanged", "ran", "changed",
                                                             "failed"};
constexpr size_t kLongestError = 4000;

std::string dump_lossy(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// With a byte replaced, the runner would look for another tensor and call this one missing.
const std::string& sendable_name(const std::string& name) {
  const bool is_ascii = std::ranges::all_of(name, [](unsigned char byte) { return byte < 0x80; });
  if (!is_ascii && valid_utf8(name) != name) {
    unsupported("the tensor name '{}' is not UTF-8, so no backend can take it", valid_utf8(name));
  }
  return name;
}

Request with_line(const Json& line, Request payload = {}) {
  payload.insert(payload.begin(), Bytes::of(dump_lossy(line) + '\n'));
  return payload;
}

bool stays_in_folder(std::string_view path) {
  if (path.starts_with('/') || path.find('\0') != std::string_view::npos) return false;
  int depth = 0;
  while (!path.empty() && depth >= 0) {
    const std::string_view step = path.substr(0, path.find('/'));
    path.remove_prefix(std::min(path.size(), step.size() + 1));
    if (!step.empty() && step != ".") depth += step == ".." ? -1 : 1;
  }
  return depth > 0;
}

Bytes encode_strings(const Tensor& tensor) {
  std::string bytes;
  for (const int64_t handle : tensor.as<int64_t>()) {
    const std::string_view text = interned(handle);
    const auto length = static_cast<StringLength>(text.size());
    bytes.append(reinterpret_cast<const char*>(&length), sizeof length).append(text);
  }
  return Bytes::of(std::move(bytes));
}

Json encode_value(const Tensor& value, Request& payload) {
  Json header = Json::object();
  if (!value) return header;
  header["type"] = to_string(value.dtype());
  if (value.is_list()) {
    header["form"] = kFormNames[static_cast<size_t>(value.form())];
    Json& items = header["items"] = Json::array();
    for (const Tensor& item : value.items()) items.push_back(encode_value(item, payload));
    return header;
  }
  payload.push_back(value.dtype() == DType::string ? encode_strings(value) : value.bytes());
  header["shape"] = value.dims();
  header["bytes"] = payload.back().size();
  return header;
}

Json encode_parts(const std::string& name, const std::vector<FilePart>& parts,
                  const Shipment& shipment, Request& payload) {
  Json headers = Json::array();
  size_t total = 0;
  for (const FilePart& part : parts) {
    const size_t sent = shipment.held.contains(part.hash) ? 0 : part.size;
    if (sent > 0) payload.insert(payload.end(), part.pieces.begin(), part.pieces.end());
    headers.push_back({{"size", part.size}, {"bytes", sent}});
    if (!part.hash.empty()) headers.back()["hash"] = part.hash;
    total += sent;
  }
  return {{"name", name}, {"bytes", total}, {"parts", std::move(headers)}};
}

/// A key that is missing reads as empty.
std::string text_at(const Json& object, const char* key) {
  const auto found = object.find(key);
  if (found == object.end()) return "";
  require(found->is_string(), "'{}' is not a string", key);
  return found->get<std::string>();
}

const Json::array_t& array_at(const Json& object, const char* key) {
  const auto found = object.find(key);
  require(found != object.end() && found->is_array(), "'{}' is missing or not an array", key);
  return found->get_ref<const Json::array_t&>();
}

int64_t parse_size(const Json& number) {
  require(number.is_number_unsigned() && number.get<uint64_t>() <= INT64_MAX,
          "a size is not a whole number from 0 to 2^63 - 1");
  return number.get<int64_t>();
}

template <class Enum>
Enum parse_name(std::span<const std::string_view> names, const std::string& name, const char* key) {
  const auto found = std::ranges::find(names, name);
  require(found != names.end(), "'{:.40}' is not a {}", name, key);
  return static_cast<Enum>(found - names.begin());
}

void parse_layout(const Json& json, ValueHeader& header) {
  const Json::array_t& shape = array_at(json, "shape");
  require(shape.size() <= kMaxRank, "rank {} is past the limit of {}", shape.size(), kMaxRank);
  for (const Json& size : shape) header.dims.push_back(parse_size(size));
  require(json.contains("bytes"), "a tensor lacks 'bytes'");
  header.byte_count = parse_size(json["bytes"]);
  const bool is_text = header.dtype == DType::string;
  const int64_t least = multiply_dims(
      product(header.dims), is_text ? int{sizeof(StringLength)} : byte_width(header.dtype));
  if (is_text ? header.byte_count < least : header.byte_count != least) {
    invalid("{}{} cannot take {} bytes", header.dtype, dims_text(header.dims), header.byte_count);
  }
}

/// `demanded` is the form of an item. Checking it before going deeper bounds the recursion.
ValueHeader parse_value(const Json& json, std::optional<Form> demanded = std::nullopt) {
  require(json.is_object(), "a value is not an object");
  ValueHeader header{.name = text_at(json, "name")};
  if (!demanded && !json.contains("type")) return header;
  const std::string type = text_at(json, "type");
  header.dtype = parse_dtype(type).value_or(DType::unknown);
  require(header.dtype != DType::unknown, "'{:.40}' is not an element type", type);
  if (json.contains("form"))
    header.form = parse_name<Form>(kFormNames, text_at(json, "form"), "form");
  require(header.form == demanded.value_or(header.form), "an item has the wrong form");
  if (header.form == Form::tensor) {
    parse_layout(json, header);
    return header;
  }
  const Json::array_t& items = array_at(json, "items");
  require(header.form == Form::list || items.size() <= 1, "an optional has several items");
  for (const Json& item : items) {
    header.items.push_back(
        parse_value(item, header.form == Form::optional_list ? Form::list : Form::tensor));
    require(header.items.back().dtype == header.dtype, "an item has another type than its list");
  }
  return header;
}

/// A key that is missing reads as false.
bool flag_at(const Json& object, const char* key) {
  const auto found = object.find(key);
  require(found == object.end() || found->is_boolean(), "'{}' is not true or false", key);
  return found != object.end() && found->get<bool>();
}

PassRun parse_pass(const Json& json) {
  require(json.is_object(), "a pass is not an object");
  PassRun pass{.name = text_at(json, "name"), .is_required = flag_at(json, "required")};
  if (json.contains("state")) {
    pass.state = parse_name<PassRun::State>(kPassStateNames, text_at(json, "state"), "pass state");
  }
  require(!pass.name.empty(), "a pass has no name");
  return pass;
}

FileHeader parse_file_header(const Json& json) {
  require(json.is_object() && json.contains("bytes"), "a file lacks 'bytes'");
  FileHeader file{text_at(json, "name"), parse_size(json["bytes"])};
  require(stays_in_folder(file.name) && file.name.find('/') == std::string::npos,
          "'{:.200}' is not the plain name of a file", file.name);
  return file;
}

}  // namespace

Request hello_request(const std::map<std::string, std::string>& options,
                      const std::string& precision) {
  return with_line({{"request", "hello"}, {"options", options}, {"precision", precision}});
}

Request passes_request() { return with_line({{"request", "passes"}}); }

Request load_request(const Program& program, const std::map<std::string, Dims>& shapes,
                     const PassRequest* passes, const Shipment* shipment) {
  Request payload;
  Json files = Json::array();
  for (const FileImage& file : program.files) {
    require(stays_in_folder(file.name), "the file '{}' is not inside the model's folder",
            file.name);
    if (shipment != nullptr) {
      files.push_back(encode_parts(file.name, shipment->files[files.size()], *shipment, payload));
      continue;
    }
    size_t size = 0;
    for (const Bytes& piece : file.pieces) size += piece.size();
    payload.insert(payload.end(), file.pieces.begin(), file.pieces.end());
    files.push_back({{"name", file.name}, {"bytes", size}});
  }
  Json line = {{"request", "load"}, {"format", program.format}, {"files", std::move(files)}};
  if (!shapes.empty()) line["shapes"] = shapes;
  if (passes != nullptr) {
    line["passes"] = Json::object();
    if (passes->only) line["passes"]["only"] = *passes->only;
    if (!passes->show.empty()) line["passes"]["show"] = passes->show;
  }
  return with_line(line, std::move(payload));
}

Request run_request(const NamedTensors& inputs, const std::vector<std::string>& outputs) {
  Request payload;
  Json line = {{"request", "run"}, {"inputs", Json::array()}, {"outputs", Json::array()}};
  for (const auto& [name, tensor] : inputs) {
    line["inputs"].emplace_back(encode_value(tensor, payload))["name"] = sendable_name(name);
  }
  for (const std::string& name : outputs) line["outputs"].push_back(sendable_name(name));
  return with_line(line, std::move(payload));
}

Request reset_request() { return with_line({{"request", "reset"}}); }

Reply parse_reply(std::string_view line) {
  // Parsing and destroying do not recurse, but copying and printing would: never do either.
  const Json json = Json::parse(line, nullptr, false);
  require(json.is_object(), "expected a JSON object, but got '{}'", line.substr(0, 80));
  Reply reply;
  reply.status = parse_name<Reply::Status>(kStatusNames, text_at(json, "status"), "status");
  reply.error = plain_text(text_at(json, "error").substr(0, kLongestError));
  const auto label = [&](const char* key) { return plain_text(text_at(json, key).substr(0, 200)); };
  reply.info = {label("name"), label("version"), label("device"), label("precision")};
  reply.info.has_loose_types = json.contains("loose_types") && json["loose_types"] == true;
  if (json.contains("options")) {
    require(json["options"].is_object(), "the options are not an object");
    for (const auto& [key, help] : json["options"].items()) {
      require(help.is_string(), "the help of an option is not a string");
      reply.options[plain_text(key)] = plain_text(help.get<std::string>());
    }
  }
  if (json.contains("formats")) {
    for (const Json& format : array_at(json, "formats")) {
      require(format.is_string(), "a format is not a string");
      reply.formats.push_back(format.get<std::string>());
    }
  }
  if (json.contains("outputs")) {
    for (const Json& value : array_at(json, "outputs")) reply.outputs.push_back(parse_value(value));
  }
  reply.has_passes = flag_at(json, "has_passes");
  reply.has_store = flag_at(json, "has_store");
  if (json.contains("missing")) {
    for (const Json& hash : array_at(json, "missing")) {
      require(hash.is_string(), "a hash is not a string");
      reply.missing.push_back(hash.get<std::string>());
    }
  }
  if (json.contains("passes")) {
    for (const Json& pass : array_at(json, "passes"))
      reply.trace.passes.push_back(parse_pass(pass));
    reply.trace.digest = text_at(json, "digest");
  }
  if (json.contains("files")) {
    for (const Json& file : array_at(json, "files")) reply.files.push_back(parse_file_header(file));
  }
  return reply;
}

Tensor decode_strings(const Dims& dims, std::string_view bytes) {
  Tensor tensor = Tensor::allocate(DType::string, dims);
  const auto take = [&](size_t count) {
    require(count <= bytes.size(), "the strings of {} run past their bytes", tensor);
    return std::exchange(bytes, bytes.substr(count)).substr(0, count);
  };
  for (int64_t& handle : tensor.as_mutable<int64_t>()) {
    StringLength length = 0;
    std::memcpy(&length, take(sizeof length).data(), sizeof length);
    handle = intern(take(length));
  }
  require(bytes.empty(), "the strings of {} leave {} bytes over", tensor, bytes.size());
  return tensor;
}

std::string valid_utf8(std::string_view text) {
  return Json::parse(dump_lossy(text)).get<std::string>();
}

std::string plain_text(std::string_view text) {
  std::string plain;
  bool ends_line = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<unsigned char>(text[at]);
    if (text.substr(at).starts_with("\x1b[")) {  // a colour code, as logs have
      at = std::min(text.find_first_not_of("0123456789;", at + 2), text.size());
    } else if (byte == '\n') {
      ends_line = !plain.empty();
    } else if ((byte >= ' ' && byte != 0x7f) || byte == '\t') {
      if (std::exchange(ends_line, false)) plain += "\n  ";
      plain += text[at];
    }
  }
  return valid_utf8(plain);
}

}  // namespace assay
