#include "loader/graphdef/companions.h"

#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "loader/graphdef/tensor_proto.h"

namespace assay::graphdef {
namespace {

/// Takes the text before `separator`, or all of it, off the front, without the blanks around it.
std::string_view take_field(std::string_view& text, char separator) {
  constexpr std::string_view kBlanks = " \t\r";
  std::string_view field = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), field.size() + 1));
  field.remove_prefix(std::min(field.size(), field.find_first_not_of(kBlanks)));
  return field.substr(0, field.find_last_not_of(kBlanks) + 1);
}

Dims info_sizes(std::string_view text) {
  Dims dims;
  while (!text.empty()) {
    const std::string_view size = take_field(text, ',');
    const auto [end, error] = std::from_chars(size.begin(), size.end(), dims.emplace_back());
    require(error == std::errc() && end == size.end() && dims.back() >= kUnknown,
            "\"{}\" is not a size", size);
  }
  return dims;
}

void add_info_line(Companions& found, std::string_view line, const NameSet& nodes) {
  const bool has_sizes = line.find('[') < line.find(']') && line.find(']') < line.size();
  const std::string_view kind = take_field(line, ',');
  const Port port = port_of(take_field(line, ','));
  const std::string_view type = take_field(line, ',');
  require((kind == "input" || kind == "output") && has_sizes && take_field(line, '[').empty(),
          "expected a line like: input, name:0, TF_FLOAT, [1, 3]");
  require(nodes.contains(std::string(port.node)), "the model has no node \"{}\"", port.node);
  const std::map<std::string_view, DType> types = {
      {"TF_FLOAT", DType::f32}, {"TF_DOUBLE", DType::f64}, {"TF_INT32", DType::i32},
      {"TF_INT64", DType::i64}, {"TF_UINT8", DType::u8},   {"TF_BOOL", DType::boolean}};
  require(types.contains(type), "there is no type \"{}\"", type);
  (kind == "input" ? found.inputs : found.outputs)
      .emplace_back(tensor_name(port), Type{types.at(type), info_sizes(take_field(line, ']'))});
}

void read_info(Companions& found, std::string_view text, const GraphDef& graph) {
  NameSet nodes;
  for (const NodePtr& node : graph.nodes) nodes.insert(node->name);
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  for (int number = 1; !text.empty(); ++number) {
    std::string_view whole = take_field(text, '\n');
    const std::string_view line = take_field(whole, '#');
    if (line.empty()) continue;
    at_place(fmt::format("line {}", number), [&] { add_info_line(found, line, nodes); });
  }
}

void read_custom(Companions& found, const Bytes& file, const GraphDef& graph) {
  for (const NodeDef& entry : parse_custom_operators(file)) {
    // One file may serve several models in a folder.
    const auto is_meant = [&](const NodePtr& node) {
      return node->name == entry.name && node->op == entry.op;
    };
    if (std::ranges::none_of(graph.nodes, is_meant)) continue;
    const Attribute* shape = entry.find("output_shape");
    require(shape != nullptr && shape->kind == Attribute::kShape && entry.find("dtype") != nullptr,
            "\"{}\" needs the attributes dtype and output_shape", entry.name);
    found.custom[entry.name] = {plain_dtype(entry.integer("dtype", kNoType)),
                                read_shape(shape->messages[0].view)};
  }
}

}  // namespace

Companions read_companions(const std::string& model_path, const GraphDef& graph) {
  const size_t name_start = model_path.rfind('/') + 1;
  const size_t dot = model_path.rfind('.');
  const std::string info =
      model_path.substr(0, dot > name_start ? dot : std::string::npos) + ".info";
  const std::string custom = model_path.substr(0, name_start) + "customop.conf";
  Companions found;
  if (info != model_path && ::access(info.c_str(), F_OK) == 0) {
    found.info_path = info;
    at_place(info, [&] { read_info(found, Bytes::map_file(info).view, graph); });
  }
  if (::access(custom.c_str(), F_OK) == 0) {
    at_place(custom, [&] { read_custom(found, Bytes::map_file(custom), graph); });
  }
  return found;
}

}  // namespace assay::graphdef
