#include "loader/graphdef/likely_shape.h"

#include <algorithm>

namespace assay::graphdef {
namespace {

/// Unknown unless the second input is a constant with that axis.
Dim weight_size(const Dataflow& flow, const Step& step, int axis) {
  if (step.inputs.size() < 2) return kUnknown;
  const std::string source = flow.origin(step.inputs[1]);
  if (!flow.comes_from(source, "Const")) return kUnknown;
  const Tensor weights = plain_constant({flow.producer(source), {}, {source}});
  return weights && axis < weights.rank() ? weights.dim(axis) : kUnknown;
}

/// What the step demands of its first input.
Dims demanded_shape(const Dataflow& flow, const Step& step) {
  const NodeDef& node = *step.node;
  if (node.op == "MatMul" && node.integer("transpose_a", 0) == 0) {
    return {kUnknown, weight_size(flow, step, node.integer("transpose_b", 0) != 0 ? 1 : 0)};
  }
  const bool convolves = node.op == "Conv2D" || node.op == "DepthwiseConv2dNative";
  if (!convolves && !node.op.ends_with("Pool") && !node.op.starts_with("Resize")) return {};
  const Attribute* format = node.find("data_format");
  Dims dims(4, kUnknown);
  dims[format != nullptr && format->texts == Names{"NCHW"} ? 1 : 3] =
      convolves ? weight_size(flow, step, 2) : 3;
  return dims;
}

}  // namespace

Dims likely_shape(const Dataflow& flow, const Body& body, const std::string& input) {
  const NameSet keep_shape = {"Add", "AddV2", "Cast", "Identity", "Mul", "RealDiv", "Sub"};
  std::unordered_map<std::string, Dims> added_axes{{input, {}}};  // the latest first
  for (const StepPtr& step : body.steps) {
    const auto source = step->inputs.empty() ? added_axes.end() : added_axes.find(step->inputs[0]);
    if (source == added_axes.end()) continue;
    Dims added = source->second;
    if (Dims dims = demanded_shape(flow, *step); dims.size() > added.size()) {
      for (const int64_t axis : added) {
        dims.erase(dims.begin() + std::clamp<int64_t>(axis < 0 ? axis + std::ssize(dims) : axis, 0,
                                                      std::ssize(dims) - 1));
      }
      return dims;
    }
    if (step->node->op == "ExpandDims" && step->inputs.size() == 2 && added.size() < kMaxRank &&
        flow.comes_from(step->inputs[1], "Const")) {
      const Tensor axis = plain_constant({flow.producer(step->inputs[1]), {}, {step->inputs[1]}});
      if (!axis || axis.size() != 1) continue;
      added.insert(added.begin(), axis.int_at(0));
    } else if (!keep_shape.contains(step->node->op)) {
      continue;
    }
    added_axes[step->node->name] = added;
  }
  return {};
}

}  // namespace assay::graphdef
