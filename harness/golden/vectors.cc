#include "harness/golden/vectors.h"

#include <algorithm>

#include "compare/bounds.h"
#include "interpreter/interpreter.h"

namespace assay {
namespace {

class VectorMaker {
 public:
  VectorMaker(const GoldenOptions& options, const Workload& workload, const Criteria& criteria,
              const Progress& progress, const std::function<void(const GoldenVector&)>& take)
      : options_(options),
        workload_(workload),
        model_(workload.model),
        criteria_(criteria),
        progress_(progress),
        take_(take),
        needed_(needed_nodes(model_)),
        last_reader_(model_.tensors.size(), kNone) {
    for (int node = 0; node < std::ssize(model_.nodes); ++node) {
      for (const int input : model_.nodes[node].inputs) {
        if (needed_[node]) last_reader_[input] = node;
      }
    }
  }

  void add_case(int index) {
    Case one = workload_.case_at(index);
    const Model looped = with_carry_as_state(one.steps[0]);
    CarriedState state(looped);
    Tensors results;
    for (int step = 0; step < std::ssize(one.steps); ++step) {
      if (step > 0) {
        state = at_place(model_.path, [&] {
          return state.next([&](ValueId id) { return input_for(id, one.steps[step - 1]); });
        });
        workload_.carry(results, one.steps[step]);
      }
      const GoldenVector blank{index, step, one.origin};
      results = add_whole(blank, one.steps[step], state);
      if (options_.layers) add_layers(blank, one.steps[step], state);
    }
  }

 private:
  /// A test may feed back its own outputs, so each shadow must carry its own through the steps.
  Model with_carry_as_state(const Tensors& first_inputs) const {
    Model looped = model_;
    for (const auto& [output, input] : workload_.carried()) {
      const SourceTensor& target = model_.tensors[model_.inputs[input]];
      looped.state.push_back({target.name, first_inputs[input], target.value,
                              model_.tensors[model_.outputs[output]].value});
    }
    return looped;
  }

  Tensor input_for(ValueId id, const Tensors& inputs) const {
    const size_t at = std::ranges::find(model_.graph.inputs, id) - model_.graph.inputs.begin();
    return at < inputs.size() ? inputs[at] : Tensor();
  }

  /// In the order of the graph's inputs.
  Tensors with_state(Tensors inputs, const CarriedState& state) const {
    const Tensors values = state.values();  // those of `--carry` follow the model's own
    inputs.insert(inputs.end(), values.begin(), values.begin() + std::ssize(model_.state));
    return inputs;
  }

  ValueIds values_of(const std::vector<int>& tensors) const {
    ValueIds values;
    for (const int tensor : tensors) values.push_back(model_.tensors[tensor].value);
    return values;
  }

  void tell(const GoldenVector& vector, std::string_view what) const {
    if (!progress_) return;
    progress_(fmt::format("case {} of {}, step {}: {}", vector.case_index + 1,
                          workload_.case_count(), vector.step + 1, what));
  }

  void add_outputs(GoldenVector& vector, const std::vector<int>& tensors, const Region& region,
                   const Tensors& inputs, const CarriedState& state) const {
    const std::vector<Expectation> expected = at_place(model_.path, [&] {
      return expectations(model_.graph, region, inputs, criteria_, state,
                          options_.direct_convolution);
    });
    for (size_t i = 0; i < tensors.size(); ++i) {
      const auto& [value, low, high, drifts] = expected[i];
      vector.outputs.push_back({model_.tensors[tensors[i]].name, value, low, high, drifts});
    }
  }

  Tensors add_whole(GoldenVector vector, const Tensors& inputs, const CarriedState& state) const {
    tell(vector, "the bounds of the outputs");
    for (const auto& [name, value] : workload_.named(inputs))
      vector.inputs.push_back({name, value});
    const Region region = slice(model_.graph, values_of(model_.outputs), model_.graph.inputs);
    add_outputs(vector, model_.outputs, region, with_state(inputs, state), state);
    take_(vector);
    Tensors results;
    for (const GoldenOutput& output : vector.outputs) results.push_back(output.value);
    return results;
  }

  void add_layers(const GoldenVector& blank, const Tensors& inputs, const CarriedState& state) {
    held_.clear();
    const Tensors given = with_state(inputs, state);
    for (size_t i = 0; i < given.size(); ++i) held_[model_.graph.inputs[i]] = given[i];
    const auto is_computed = [&](int tensor) { return !model_.tensors[tensor].is_constant; };
    for (int index = 0; index < std::ssize(model_.nodes); ++index) {
      const SourceNode& node = model_.nodes[index];
      if (!needed_[index] || std::ranges::none_of(node.outputs, is_computed)) continue;
      tell(blank, fmt::format("layer {} of {}", index + 1, model_.nodes.size()));
      add_layer(blank, node);
      // A node may read, by way of the state, a tensor that is none of its inputs.
      for (const int input : node.inputs) {
        if (last_reader_[input] != index || !model_.state.empty()) continue;
        if (model_.tensors[input].producer != kNone) held_.erase(model_.tensors[input].value);
      }
    }
  }

  Region region_for(const std::vector<int>& tensors) const {
    return slice(model_.graph, values_of(tensors), {},
                 [&](ValueId id) { return held_.contains(id); });
  }

  Tensors held_inputs(const Region& region) const {
    Tensors inputs;
    for (const ValueId id : region.inputs) inputs.push_back(held_.at(id));
    return inputs;
  }

  Tensor value_of(int tensor) const {
    const ValueId id = model_.tensors[tensor].value;
    if (held_.contains(id)) return held_.at(id);
    const Region region = region_for({tensor});
    return at_place(model_.path, [&] {
      return Interpreter().run(model_.graph, region, held_inputs(region))[0];
    });
  }

  void add_layer(GoldenVector vector, const SourceNode& node) {
    vector.layer = {node.index, node.name, node.op};
    for (const int input : node.inputs) {
      const SourceTensor& tensor = model_.tensors[input];
      vector.inputs.push_back({tensor.name, value_of(input), tensor.is_constant});
    }
    const Region region = region_for(node.outputs);
    const ValueIds operands = values_of(node.inputs);
    for (const StateSlot& slot : model_.state) {
      if (std::ranges::count(region.inputs, slot.before) >
          std::ranges::count(operands, slot.before))
        vector.inputs.push_back({slot.name + " (state)", held_.at(slot.before)});
    }
    add_outputs(vector, node.outputs, region, held_inputs(region), {});
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      held_[model_.tensors[node.outputs[i]].value] = vector.outputs[i].value;
    }
    take_(vector);
  }

  const GoldenOptions& options_;
  const Workload& workload_;
  const Model& model_;
  const Criteria& criteria_;
  const Progress& progress_;
  const std::function<void(const GoldenVector&)>& take_;
  std::vector<bool> needed_;
  std::vector<int> last_reader_;  // by tensor
  std::unordered_map<ValueId, Tensor> held_;
};

}  // namespace

void compute_vectors(const GoldenOptions& options, const Workload& workload,
                     const Criteria& criteria, const Progress& progress,
                     const std::function<void(const GoldenVector&)>& take) {
  VectorMaker maker(options, workload, criteria, progress, take);
  for (int index = 0; index < workload.case_count(); ++index) maker.add_case(index);
}

}  // namespace assay
