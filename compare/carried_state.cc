#include "compare/carried_state.h"

#include <algorithm>
#include <map>

namespace assay {

struct CarriedState::History {
  struct Step {
    Tensors state;
    // How the step before computed it.
    Region region;
    Tensors inputs;
  };
  /// Steps are judged in order, so only the latest state of each shadow is worth keeping.
  struct Latest {
    size_t step = 0;
    Tensors state;
  };

  const Model& model;
  std::vector<Step> steps;
  std::map<std::tuple<uint64_t, double, bool, std::string_view>, Latest> shadows;

  void put(const Tensors& state, const Region& region, Tensors& inputs) const {
    for (size_t i = 0; i < state.size(); ++i) {
      const auto found = std::ranges::find(region.inputs, model.state[i].before);
      if (found != region.inputs.end()) inputs[found - region.inputs.begin()] = state[i];
    }
  }

  const Tensors& state_of(const ShadowOptions& shadow, size_t step) {
    Latest& latest =
        shadows[{shadow.seed, shadow.amplitude, shadow.careful, shadow.precision.name()}];
    if (latest.state.empty() || latest.step > step) latest = {0, steps[0].state};
    while (latest.step < step) {
      const Step& next = steps[++latest.step];
      Tensors inputs = next.inputs;
      put(latest.state, next.region, inputs);
      try {
        latest.state = Shadow(shadow).run(model.graph, next.region, std::move(inputs));
      } catch (const Error&) {
        latest.state = next.state;  // noise made a size or an index into one that cannot run
      }
    }
    return latest.state;
  }
};

CarriedState::CarriedState(const Model& model) {
  if (model.state.empty()) return;
  history_ = std::make_shared<History>(History{model, {{initial_state(model)}}});
}

Tensors CarriedState::values() const { return history_ ? history_->steps[step_].state : Tensors(); }

CarriedState CarriedState::next(const std::function<Tensor(ValueId)>& known) const {
  if (!history_) return {};
  const Model& model = history_->model;
  ValueIds given;
  ValueIds wanted;
  for (const StateSlot& slot : model.state) {
    given.push_back(slot.before);
    wanted.push_back(slot.after);
  }
  for (const StateSlot& slot : model.state) {
    if (slot.after != slot.before && known(slot.after)) given.push_back(slot.after);
  }
  History::Step step{.inputs = values()};
  step.region = slice(model.graph, wanted, given, [&](ValueId id) { return !!known(id); });
  while (step.inputs.size() < step.region.inputs.size()) {
    step.inputs.push_back(known(step.region.inputs[step.inputs.size()]));
  }
  step.state = Interpreter().run(model.graph, step.region, step.inputs);
  history_->steps.push_back(std::move(step));
  CarriedState later = *this;
  ++later.step_;
  return later;
}

bool CarriedState::reaches(const Region& region) const {
  return step_ > 0 && std::ranges::any_of(history_->model.state, [&](const StateSlot& slot) {
           return std::ranges::count(region.inputs, slot.before) > 0;
         });
}

void CarriedState::disturb(const ShadowOptions& shadow, const Region& region,
                           Tensors& inputs) const {
  if (reaches(region)) history_->put(history_->state_of(shadow, step_), region, inputs);
}

}  // namespace assay
