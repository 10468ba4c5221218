#include "loader/onnx/rules/common.h"

namespace assay::onnx {

Windows read_windows(OnnxNode& node, const Dims& sizes) {
  const size_t count = sizes.size();
  const auto read = [&](std::string_view name, size_t length, int64_t otherwise) {
    Dims values = node.integers(name, Dims());
    if (values.empty()) values.assign(length, otherwise);
    require(values.size() == length, "attribute \"{}\" has {} values for {} spatial axes", name,
            values.size(), count);
    return values;
  };
  const Dims strides = read("strides", count, 1);
  const Dims dilations = read("dilations", count, 1);
  Dims pads = read("pads", 2 * count, 0);
  const auto padding =
      node.choice<std::optional<Padding>>("auto_pad", {{"NOTSET", Padding::given},
                                                       {"", Padding::given},
                                                       {"VALID", std::nullopt},
                                                       {"SAME_UPPER", Padding::same_upper},
                                                       {"SAME_LOWER", Padding::same_lower}});
  if (padding != Padding::given) pads.assign(2 * count, 0);
  Windows windows;
  for (size_t i = 0; i < count; ++i) {
    windows.push_back({sizes[i], strides[i], dilations[i], pads[i], pads[count + i],
                       padding.value_or(Padding::given)});
  }
  return windows;
}

std::optional<Dims> read_axes(OnnxNode& node, int position) {
  if (node.has("axes")) return node.integers("axes");
  if (node.has_input(position)) return node.constant_integers(position);
  return std::nullopt;
}

}  // namespace assay::onnx
