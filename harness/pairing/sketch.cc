#include "harness/pairing/sketch.h"

#include <algorithm>
#include <cmath>

#include "harness/streaming_run.h"
#include "harness/workload.h"
#include "ir/random.h"
#include "kernels/blocks.h"
#include "kernels/elementwise/convert.h"

namespace assay::pairing {
namespace {

constexpr int64_t kSampled = 128;

class MeanDistance {
 public:
  void add(double a, double b) {
    if (a == 0 && b == 0) return;
    ++count_;
    if (a == b || (std::isnan(a) && std::isnan(b))) return;
    const double ratio = std::abs(a - b) / (std::abs(a) + std::abs(b));
    sum_ += std::isnan(ratio) ? 1 : ratio;
  }
  double value() const { return count_ == 0 ? 0 : sum_ / count_; }

 private:
  double sum_ = 0;
  double count_ = 0;
};

/// The positions depend only on the number of elements, and are those after the view.
std::vector<double> sampled(const Tensor& value, const View& view) {
  const Dims strides = strides_of(value.dims());
  std::vector<double> elements;
  for (int64_t i = 0; i < std::min(kSampled, value.size()); ++i) {
    int64_t rest = i;
    if (value.size() > kSampled) rest = static_cast<int64_t>(derive_seed(0, i) % value.size());
    int64_t position = view.order.empty() ? rest : 0;
    for (auto axis = view.order.rbegin(); axis != view.order.rend(); ++axis) {
      position += rest % value.dims()[*axis] * strides[*axis];
      rest /= value.dims()[*axis];
    }
    elements.push_back(value.at(position));
  }
  return elements;
}

double magnitude_of(const Tensor& value) {
  double sum = 0;
  all_blocks({&value, 1}, value.dims(), [&](const RealBlocks& blocks) {
    double part = 0;
    for (const double x : blocks.in[0]) part += std::isfinite(x) ? std::abs(x) : 0;
    sum += part;
    return true;
  });
  return sum / static_cast<double>(value.size());
}

/// A scalar or a mask may equal another by chance.
bool is_varied(const std::vector<double>& elements) {
  std::set<double> seen;
  for (const double x : elements) {
    seen.insert(std::isnan(x) ? 0 : x);
    if (seen.size() == 3) return true;
  }
  return false;
}

Sketch sketch_of(const Tensor& value, const SourceTensor& source, const SizesSeen* ours) {
  Sketch sketch{value.dtype(), value.dims()};
  const bool is_real = is_float(value.dtype()) || source.quantization;
  if (value.is_list() || !is_real || value.size() == 0) return sketch;
  const std::vector<double> plain = sampled(value, {});
  sketch.magnitude = magnitude_of(value);
  sketch.is_distinct = is_varied(plain) && source.producer != kNone;
  if (ours == nullptr) {
    sketch.samples.push_back({value.dims(), {}, plain});
  } else if (ours->contains(value.size())) {
    for (const Dims& dims : ours->at(value.size())) {
      for (const View& view : all_views(dims, value.dims())) {
        sketch.samples.push_back({dims, view, view.order.empty() ? plain : sampled(value, view)});
      }
    }
  }
  return sketch;
}

bool only_moves(const Graph& graph, ValueId from, ValueId to) {
  while (to != from && graph.values[to].producer != kNone) {
    const Node& node = graph.nodes[graph.values[to].producer];
    const auto* cast = node.op->as<Convert>();
    if (node.op->traits().moved_operands != 1 && (cast == nullptr || !cast->is_storage)) break;
    to = node.inputs[0];
  }
  return to == from;
}

/// Of neighbours with the same elements, one stands for all. That is the first if the others only
/// move them, as each format flattens in its own order. But a clip that did nothing on this input
/// may be fused in the other file, so then it is the last.
void keep_one_of_equals(const Model& model, std::vector<Sketch>& sketches) {
  std::vector<int> standing_for(sketches.size(), kNone);
  for (const SourceNode& node : model.nodes) {
    for (const int result : node.outputs) {
      Sketch& sketch = sketches[result];
      const auto is_equal = [&](int operand) {
        const Sketch& before = sketches[operand];
        return sketch.magnitude > 0 && product(before.dims) == product(sketch.dims) &&
               std::abs(before.magnitude - sketch.magnitude) <= 1e-12 * sketch.magnitude;
      };
      const auto source = std::ranges::find_if(node.inputs, is_equal);
      if (source == node.inputs.end()) continue;
      const int first = standing_for[*source] == kNone ? *source : standing_for[*source];
      if (only_moves(model.graph, model.tensors[*source].value, model.tensors[result].value)) {
        sketch.is_distinct = false;
        standing_for[result] = first;
        continue;
      }
      const std::vector<Sample>& before = sketches[*source].samples;
      // Neg and Abs keep the magnitude too.
      const bool has_changed = !before.empty() && !sketch.samples.empty() &&
                               sketches[*source].dims == sketch.dims &&
                               before[0].elements != sketch.samples[0].elements;
      if (!has_changed) sketches[first].is_distinct = false;
    }
  }
}

/// The inputs, and what follows from them without an opaque or a random node.
std::vector<int> computable(const Model& model) {
  const std::vector<bool> needed = needed_nodes(model);
  std::vector<bool> is_lost(model.tensors.size());
  std::vector<int> tensors = model.inputs;
  for (size_t i = 0; i < model.nodes.size(); ++i) {
    const SourceNode& node = model.nodes[i];
    const bool loses = !needed[i] || !node.unsupported.empty() || node.is_random ||
                       std::ranges::any_of(node.inputs, [&](int x) { return is_lost[x]; });
    for (const int result : node.outputs) {
      is_lost[result] = loses;
      const SourceTensor& tensor = model.tensors[result];
      const bool is_shown = !tensor.is_constant && !tensor.is_private;
      if (!loses && (is_shown || std::ranges::count(model.outputs, result) > 0))
        tensors.push_back(result);
    }
  }
  return tensors;
}

}  // namespace

double near_for(DType ours, DType theirs) {
  return std::max({kNear, 4 * unit_roundoff(ours), 4 * unit_roundoff(theirs)});
}

SizesSeen sizes_in(const SketchedRun& run) {
  SizesSeen seen;
  for (const Sketch& sketch : run.sketches) {
    if (!sketch.samples.empty()) seen[product(sketch.dims)].insert(sketch.dims);
  }
  return seen;
}

SketchedRun sketch_run(const Model& model, const Tensors& inputs, const SizesSeen* ours) {
  SketchedRun run{std::vector<Sketch>(model.tensors.size())};
  try {
    StreamingRun(model, computable(model)).run_into(0, inputs, [&](int tensor, const Tensor& x) {
      run.sketches[tensor] = sketch_of(x, model.tensors[tensor], ours);
      if (std::ranges::count(model.outputs, tensor) > 0) run.outputs[tensor] = x;
    });
  } catch (const InternalError&) {
    throw;
  } catch (const Error&) {
    run.has_failed = true;  // the run that is judged will say why
  }
  keep_one_of_equals(model, run.sketches);
  return run;
}

SketchedRun sketch_run_with(Model model, Tensors inputs, int tensor, const Tensor& value) {
  // The state follows the inputs.
  model.graph.inputs.insert(model.graph.inputs.begin() + std::ssize(inputs),
                            model.tensors[tensor].value);
  inputs.push_back(value);
  return sketch_run(model, inputs);
}

double distance(const Sketch& ours, const Sketch& theirs, const Sample& sample) {
  MeanDistance mean;
  for (size_t i = 0; i < sample.elements.size(); ++i) {
    mean.add(ours.samples[0].elements[i], sample.elements[i]);
  }
  // This sees the few elements that a sample misses.
  MeanDistance whole;
  whole.add(ours.magnitude, theirs.magnitude);
  return std::max(mean.value(), whole.value());
}

Difference difference(const Tensor& ours, const Tensor& theirs) {
  if (!ours || !theirs) return {};
  if (identical(ours, theirs)) return {0, false};
  const auto is_numbers = [](const Tensor& x) {
    return !x.is_list() && x.dtype() != DType::string;
  };
  if (!is_numbers(ours) || !is_numbers(theirs) || ours.dims() != theirs.dims()) return {};
  MeanDistance mean;
  double largest = 0;
  double furthest = 0;
  all_blocks(std::array{ours, theirs}, ours.dims(), [&](const RealBlocks& blocks) {
    for (size_t i = 0; i < blocks.in[0].size(); ++i) {
      const double a = blocks.in[0][i];
      mean.add(a, blocks.in[1][i]);
      if (std::isfinite(a)) largest = std::max(largest, std::abs(a));
      furthest = std::max(furthest, std::abs(a - blocks.in[1][i]));
    }
    return true;
  });
  const double near = near_for(ours.dtype(), theirs.dtype());
  return {mean.value(), mean.value() > near / 10 || furthest > near * largest};
}

}  // namespace assay::pairing
