// The state of a model as one step of a case begins, and the rounding that it has inherited.
//
// Where the backend showed its own state, that is taken as it is, and nothing is inherited.
// Elsewhere each shadow carries a state of its own through the steps.
#pragma once

#include <functional>
#include <memory>

#include "interpreter/shadow.h"
#include "ir/model.h"

namespace assay {

/// Cheap to copy. The default one is that of a model without state.
class CarriedState {
 public:
  CarriedState() = default;
  /// Before the first step. The model must outlive it.
  explicit CarriedState(const Model& model);

  /// In the order of `Model::state`.
  Tensors values() const;

  /// Ends this step, which must be the latest. `known` gives the value that the step really had
  /// for each model input and wherever else it is known, and no tensor for the rest.
  CarriedState next(const std::function<Tensor(ValueId)>& known) const;

  /// Whether `region` reads state that a shadow may hold otherwise.
  bool reaches(const Region& region) const;
  /// Replaces the state among the `inputs` of `region` by that of one shadow.
  void disturb(const ShadowOptions& shadow, const Region& region, Tensors& inputs) const;

 private:
  struct History;
  std::shared_ptr<History> history_;
  size_t step_ = 0;
};

}  // namespace assay
