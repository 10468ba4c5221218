#include "harness/explain/trace.h"

#include <algorithm>
#include <cmath>

#include "compare/spread.h"
#include "harness/explain/changed_step.h"
#include "harness/explain/steps.h"
#include "interpreter/shadow.h"
#include "kernels/blocks.h"
#include "kernels/control/waiting.h"
#include "kernels/elementwise/quantize.h"
#include "kernels/fixed/rescale.h"

namespace assay::diagnosis {
namespace {

// A spread is pooled over elements of like magnitude, so a large tensor needs few shadows.
constexpr int64_t kLargeTensor = 4096;
constexpr int kShadowsOfLarge = 2;
constexpr int kShadowsOfSmall = 16;

// Converters join the names of all the nodes that they fuse.
constexpr size_t kLongestName = 64;

/// A product does about this many multiplications in the time of a copy.
constexpr int64_t kProductsPerElement = 32;

/// The graph of an operator that was lowered only at run time.
std::optional<Graph> lowered(const Op& op, const Tensors& operands) {
  const auto* waiting = op.as<Waiting>();
  if (waiting == nullptr) return std::nullopt;
  Types types;
  for (const Tensor& x : operands) {
    types.push_back(is_float(x.dtype()) ? Type::of(x).without_value() : Type::of(x));
  }
  try {
    return waiting->lower(types);
  } catch (const NotYetKnown&) {
    std::ranges::transform(operands, types.begin(), Type::of);
    return waiting->lower(types);
  }
}

/// Notes the sigma and the slack of the last step that is no view, and how many steps add noise.
class NoiseWatcher final : public Interpreter {
 public:
  explicit NoiseWatcher(const Precision& precision) : precision_(precision) {}
  int noisy_steps = 0;
  Tensor sigma;
  Tensor slack;

 private:
  Tensors evaluate(const Graph& graph, int index, Tensors& operands) override {
    const Node& node = graph.nodes[index];
    const Types out = result_types(graph, node, operands);
    const Call call{operands, out, this};
    Tensors results = node.op->eval(call);
    if (results.empty() || is_view(*node.op)) return results;
    const auto* changed = node.op->as<ChangedStep>();
    slack = changed != nullptr ? changed->slack(call) : Tensor();
    sigma = {};
    if (is_float(results[0].dtype()) && !results[0].is_list() && results[0].size() > 0) {
      sigma = node.op->noise(call, results[0], precision_.noise_for(graph, node));
    }
    if (sigma || node.op->as<Rounded>() != nullptr) ++noisy_steps;
    return results;
  }

  Precision precision_;
};

}  // namespace

Trace::Trace(const Model& model, int tensor, const Known& known, const Criteria& criteria)
    : criteria_(criteria) {
  std::unordered_map<ValueId, Tensor> given;
  for (size_t i = 0; i < known.ids.size(); ++i) given.emplace(known.ids[i], known.values[i]);
  const Region region = slice(model.graph, {model.tensors[tensor].value}, {},
                              [&](ValueId id) { return given.contains(id); });
  std::unordered_map<ValueId, const SourceTensor*> names;
  for (const SourceTensor& one : model.tensors) names.emplace(one.value, &one);
  const auto label = [&](ValueId theirs, ValueId ours) {
    if (!names.contains(theirs)) return;
    labels_[ours].source = names.at(theirs);
    labels_[ours].dims = values_[ours].dims();
  };
  ValueIds inputs;
  for (const ValueId id : region.inputs) {
    if (!given.contains(id)) throw InternalError("a traced region lacks an operand");
    inputs.push_back(add_value(given.at(id), model.graph.values[id].nominal, kNone));
    label(id, inputs.back());
  }
  last_ = append(model.graph, region, inputs, label).at(0);
  mark_aligned();

  int step = producer(last_);
  while (step != kNone && is_view(op(step))) step = producer(node(step).inputs[0]);
  real_ = truth();
  if (step == kNone || !has_real_value(op(step)) || truth().size() == 0) return;
  if (criteria.is_rounding_demanded && !is_float(truth().dtype())) return;
  rounding_step_ = step;
  int64_t work = 0;
  real_ = run({step}, {}, work);
}

ValueId Trace::add_value(Tensor tensor, DType nominal, int producer) {
  const Type type = Type::of(tensor);
  graph_.values.push_back({producer == kNone ? type : type.without_value(), nominal, producer});
  values_.push_back(std::move(tensor));
  labels_.emplace_back();
  return static_cast<ValueId>(values_.size()) - 1;
}

ValueIds Trace::append(const Graph& graph, const Region& region, ValueIds slots,
                       const std::function<void(ValueId, ValueId)>& on_value) {
  for (const ValueId id : region.constants) {
    slots.push_back(add_value(graph.values[id].type.value, graph.values[id].nominal, kNone));
    labels_.back().is_constant = true;
    on_value(id, slots.back());
  }
  slots.resize(region.slots);
  for (const Region::Step& step : region.steps) {
    const Node& source = graph.nodes[step.node];
    ValueIds inputs;
    for (const int slot : step.inputs) inputs.push_back(slots[slot]);
    const ValueIds outputs = add_step(graph, source, inputs);
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      slots[step.outputs[i]] = outputs.at(i);
      on_value(source.outputs[i], outputs[i]);
    }
  }
  ValueIds outputs;
  for (const int slot : region.outputs) outputs.push_back(slots[slot]);
  return outputs;
}

ValueIds Trace::add_step(const Graph& graph, const Node& source, const ValueIds& inputs) {
  Tensors in;
  for (const ValueId id : inputs) in.push_back(values_[id]);
  if (const std::optional<Graph> inner = lowered(*source.op, in)) {
    return append(*inner, inner->whole, inputs, [](ValueId, ValueId) {});
  }
  Interpreter nested;
  const Types out = result_types(*source.op, in, graph.values[source.outputs[0]].type.dtype);
  const Tensors results = source.op->eval({in, out, &nested});
  Node own = source;
  own.place = kNone;
  own.inputs = inputs;
  for (size_t i = 0; i < own.outputs.size(); ++i) {
    own.outputs[i] = add_value(results.at(i), graph.values[source.outputs[i]].nominal, steps());
  }
  labels_[own.outputs[0]].is_constant =
      std::ranges::all_of(inputs, [&](ValueId id) { return is_constant(id); });
  if (is_view(*own.op)) labels_[own.outputs[0]] = labels_[inputs[0]];
  graph_.nodes.push_back(own);
  return own.outputs;
}

void Trace::mark_aligned() {
  aligned_.assign(values_.size(), true);
  for (int step = steps(); step-- > 0;) {
    const auto* rounded = op(step).as<Rounded>();
    const bool keeps_positions = op(step).traits().elementwise || is_view(op(step)) ||
                                 (rounded != nullptr && is_elementwise(*rounded));
    for (const ValueId id : node(step).inputs) {
      aligned_[id] = aligned_[id] && keeps_positions && is_aligned(step) &&
                     values_[id].size() == result(step).size();
    }
  }
}

Tensors Trace::operands(int step) const {
  Tensors in;
  for (const ValueId id : node(step).inputs) in.push_back(values_[id]);
  return in;
}

std::string Trace::name(ValueId id) const {
  if (source(id) == nullptr) return "";
  const std::string& whole = source(id)->name;
  if (whole.size() <= kLongestName) return whole;
  const size_t cut = whole.find_first_of("/;.", whole.size() - kLongestName / 2);
  return cut == std::string::npos ? whole : "..." + whole.substr(cut + 1);
}

std::string Trace::name(ValueId id, int64_t position) const {
  const Label& label = labels_[id];
  if (label.source == nullptr || label.dims.empty()) return name(id);
  return name(id) + list_text(unravel(position, label.dims));
}

Graph Trace::changed(const Change& change) const {
  Graph graph = graph_;
  for (const int step : {rounding_step_, change.step}) {
    if (step == kNone) continue;
    ChangedStep op{node(step).op, result(step).dtype(), step == rounding_step_};
    if (step == change.step) op.change = change;
    graph.nodes[step].op = make_op(std::move(op));
  }
  // Views of the real value must not narrow it.
  for (int step = rounding_step_ + 1; rounding_step_ != kNone && step < steps(); ++step) {
    if (op(step).traits().moved_operands == 0 && is_view(op(step)) && is_aligned(step)) {
      graph.nodes[step].op = unchanged_operand();
    }
  }
  return graph;
}

Tensor Trace::patched_product(const Change& change, std::span<const int64_t> only,
                              int64_t& work) const {
  const Tensor& honest = result(change.step);
  Tensors in = operands(change.step);
  const Op& product = change.op ? *change.op : op(change.step);
  Tensor y = honest;
  if (change.before || change.op) {
    if (change.before) change.before(in);
    const Types out = result_types(product, in, honest.dtype());
    require(out[0].dims() == honest.dims(), "the result has other sizes");
    const bool is_read_whole = change.after || node(change.step).outputs[0] != last_;
    y = is_read_whole ? honest.clone() : Tensor::allocate(honest.dtype(), honest.dims());
    for (const int64_t at : only) set_element(y, at, sum_of_products(product, {in, out}, at));
    const Tensors original = operands(change.step);
    for (size_t i = 0; i < std::min(in.size(), original.size()); ++i) {
      if (in[i].data() != original[i].data()) work += in[i].size();
    }
    work += kProductsPerElement * std::ssize(only) *
            std::ssize(factors_of(product, {in, out}, only[0]).pairs) / 4;
  }
  if (change.after) work += y.size();
  return change.after ? change.after(y, in) : y;
}

Tensor Trace::run(const Change& change, std::span<const int64_t> only, int64_t& work) const {
  const Graph graph = changed(change);
  Tensors values = values_;
  std::vector<bool> is_new(values.size());
  Interpreter nested;
  for (int step = change.step; step < steps(); ++step) {
    const Node& current = graph.nodes[step];
    if (step != change.step &&
        std::ranges::none_of(current.inputs, [&](ValueId id) { return is_new[id]; })) {
      continue;
    }
    Tensors results;
    if (step == change.step && !only.empty() && is_aligned(step) && is_product(op(step))) {
      results = {patched_product(change, only, work)};
    } else {
      Tensors in;
      for (const ValueId id : current.inputs) in.push_back(values[id]);
      results =
          current.op->eval({in, result_types(*current.op, in, result(step).dtype()), &nested});
      for (const Tensor& x : in) work += x.size();
      work += results[0].size() * (step == rounding_step_ ? 8 : 1);
      if (is_product(op(step)) && results[0].size() > 0) {
        const double depth = std::sqrt(1.0 * in[0].size() * in[1].size() / results[0].size());
        work += results[0].size() * static_cast<int64_t>(depth) / kProductsPerElement;
      }
    }
    for (size_t i = 0; i < std::min(results.size(), current.outputs.size()); ++i) {
      values[current.outputs[i]] = results[i];
      is_new[current.outputs[i]] = true;
    }
  }
  require(is_new[last_], "the change does not reach the result");
  return values[last_];
}

Tensor Trace::tolerance(const Tensor& real, const Change& change) const {
  const Tensor zero = Tensor::scalar(DType::f64, 0);
  if (!is_float(real.dtype())) return Tensor::zeros(DType::f64, real.dims());
  const Graph graph = changed(change);
  const Region region = slice(graph, {last_}, {});
  NoiseWatcher watcher(criteria_.precision);
  watcher.run(graph, region, {});
  const auto shaped = [&](const Tensor& x) {
    return x && x.size() == real.size() ? x.reshaped(real.dims()) : zero;
  };
  Tensor inherited;
  if (watcher.noisy_steps > (watcher.sigma ? 1 : 0)) {
    Spread spread(real);
    for (int i = real.size() < kLargeTensor ? kShadowsOfSmall : kShadowsOfLarge; i > 0; --i) {
      try {
        spread.add(
            Shadow({criteria_.precision, static_cast<uint64_t>(i)}).run(graph, region, {})[0],
            false);
      } catch (const Error&) {
        // Noise changed a size or an index: this shadow says nothing.
      }
    }
    inherited = spread.envelope(false).sigma;
  }
  const double u = is_in_steps() ? 0 : roundoff();
  const double floor = is_in_steps() ? 0 : smallest_normal(truth().dtype());
  const auto sum = [u, floor](double own, double others, double slack, double y) {
    const double total =
        kScoreLimit * (std::max(own, others) + u * std::abs(y) / 2) + slack + floor;
    return std::isfinite(total) ? total : 0;
  };
  return map_elements(DType::f64, sum, shaped(watcher.sigma), shaped(inherited),
                      shaped(watcher.slack), real);
}

}  // namespace assay::diagnosis
