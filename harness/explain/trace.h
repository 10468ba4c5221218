// The canonical steps behind one tensor, with every value kept, so that they can be read and run
// again with one step changed.
#pragma once

#include <functional>

#include "compare/score.h"
#include "ir/model.h"

namespace assay::diagnosis {

/// The values that a region starts from.
struct Known {
  ValueIds ids;
  Tensors values;
};

/// Another way to do one step. What is left empty stays as it is.
struct Change {
  int step = kNone;
  std::function<void(Tensors& operands)> before;
  OpPtr op;
  std::function<Tensor(const Tensor& result, const Tensors& operands)> after;
};

class Trace {
 public:
  /// `tensor` is in `Model::tensors`. `known` must cut it off from the model's inputs. The model
  /// must outlive the trace.
  Trace(const Model& model, int tensor, const Known& known, const Criteria& criteria);

  int steps() const { return static_cast<int>(graph_.nodes.size()); }
  const Node& node(int step) const { return graph_.nodes[step]; }
  const Op& op(int step) const { return *node(step).op; }
  Tensors operands(int step) const;
  const Tensor& value(ValueId id) const { return values_[id]; }
  const Tensor& result(int step) const { return values_[node(step).outputs[0]]; }
  int producer(ValueId id) const { return graph_.values[id].producer; }
  /// The type in which a backend holds a value.
  DType nominal(ValueId id) const { return graph_.values[id].nominal; }
  /// Whether no input of the model reaches it.
  bool is_constant(ValueId id) const { return labels_[id].is_constant; }
  ValueId last() const { return last_; }
  /// Whether each element of a step's result bears only on the same position of the last value.
  bool is_aligned(int step) const { return aligned_[node(step).outputs[0]]; }

  /// The file's tensor that a value is, or is a view of. It may be null.
  const SourceTensor* source(ValueId id) const { return labels_[id].source; }
  /// Its name, cut to its end if it is very long. Empty if there is none.
  std::string name(ValueId id) const;
  /// "bias[11]", or empty likewise.
  std::string name(ValueId id, int64_t position) const;

  /// The reference's result.
  const Tensor& truth() const { return values_[last_]; }
  /// The same, but before a final rounding to whole steps.
  const Tensor& real() const { return real_; }
  /// The step that rounds to whole steps, if the result is held to its real value.
  int rounding_step() const { return rounding_step_; }
  bool is_in_steps() const { return rounding_step_ != kNone && !is_float(truth().dtype()); }
  /// The unit roundoff of the result; 0 for integers.
  double roundoff() const { return criteria_.precision.roundoff_for(truth().dtype()); }

  /// `real` after a change. If `only` lists positions, the others may hold anything. Adds the
  /// number of elements that it touched to `work`. Throws if the change makes no sense.
  Tensor run(const Change& change, std::span<const int64_t> only, int64_t& work) const;
  /// How far from `real`, which is what `change` gives, an honest backend may be. It is f64.
  Tensor tolerance(const Tensor& real, const Change& change = {}) const;

 private:
  struct Label {
    const SourceTensor* source = nullptr;
    Dims dims;
    bool is_constant = false;
  };
  ValueIds append(const Graph& graph, const Region& region, ValueIds slots,
                  const std::function<void(ValueId theirs, ValueId ours)>& on_value);
  ValueIds add_step(const Graph& graph, const Node& source, const ValueIds& inputs);
  ValueId add_value(Tensor tensor, DType nominal, int producer);
  void mark_aligned();
  /// The graph that gives `real` after a change.
  Graph changed(const Change& change) const;
  Tensor patched_product(const Change& change, std::span<const int64_t> only, int64_t& work) const;

  Criteria criteria_;
  Graph graph_;
  Tensors values_;
  std::vector<Label> labels_;
  std::vector<bool> aligned_;
  ValueId last_ = kNone;
  int rounding_step_ = kNone;
  Tensor real_;
};

}  // namespace assay::diagnosis
