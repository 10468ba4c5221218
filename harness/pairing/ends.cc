#include "harness/pairing/ends.h"

#include <re2/re2.h>

#include <algorithm>
#include <numeric>

#include "harness/inputs/bind.h"
#include "harness/report.h"

namespace assay::pairing {
namespace {

/// Takes a last "[0,3,1,2]" off `name`.
std::optional<Dims> take_order(std::string& name) {
  std::string stem;
  std::string list;
  if (!RE2::FullMatch(name, R"((.+)\[(\d(?:,\d)+)\])", &stem, &list)) return std::nullopt;
  Dims order;
  for (size_t i = 0; i < list.size(); i += 2) order.push_back(list[i] - '0');
  require(std::ranges::is_permutation(order, axis_range(0, static_cast<int>(order.size()))),
          "--map: [{}] must have each axis once", list);
  name = stem;
  return order;
}

/// 0 if they cannot be twins, and more the better they fit.
int fit(const Type& ours, const Type& theirs) {
  if (ours.is_list() != theirs.is_list() && theirs.dtype != DType::unknown) return 0;
  const std::vector<View> views = channel_views(ours.shape, theirs.shape);
  if (views.empty()) return 0;
  const bool is_typed = ours.dtype != DType::unknown && theirs.dtype != DType::unknown;
  const bool is_other_kind = is_typed && is_float(ours.dtype) != is_float(theirs.dtype);
  return (is_other_kind ? 1 : 3) + (views[0].is_plain() ? 1 : 0);
}

class EndPairer {
 public:
  EndPairer(const Ends& ours, const Ends& theirs, Twins& twins)
      : ours_(ours), theirs_(theirs), twins_(twins) {
    std::unordered_set<int> taken;
    for (size_t i = 0; i < ours.tensors.size(); ++i) {
      if (!taken.insert(twin(i).tensor).second || twin(i).tensor == kNone) our_rest_.push_back(i);
    }
    for (size_t k = 0; k < theirs.tensors.size(); ++k) {
      if (!taken.contains(theirs.tensors[k])) their_rest_.push_back(k);
    }
  }

  void run() {
    for (const size_t i : std::vector(our_rest_)) {
      const int tensor = namesake(theirs_.model, name_of(i));
      const size_t k = std::ranges::find(theirs_.tensors, tensor) - theirs_.tensors.begin();
      if (std::ranges::count(their_rest_, k) > 0) join(i, k, Basis::name);
    }
    if (is_in_order()) return join_in_order();
    for (size_t count = 0; std::exchange(count, our_rest_.size()) != our_rest_.size();) {
      for (const size_t i : std::vector(our_rest_)) {
        const std::vector<size_t> fitting = best_for(i);
        if (fitting.size() == 1 && rivals_for(fitting[0]) == 1) join(i, fitting[0], Basis::shape);
      }
    }
    const auto has_fit = [&](size_t i) { return !best_for(i).empty(); };
    const auto torn = std::ranges::find_if(our_rest_, has_fit);
    if (torn != our_rest_.end()) refuse(*torn);
    // Nothing fits, which the caller will say.
    if (our_rest_.size() == their_rest_.size()) join_in_order();
  }

 private:
  Twin& twin(size_t i) { return twins_[ours_.tensors[i]]; }
  const std::string& name_of(size_t i) const { return ours_.model.tensors[ours_.tensors[i]].name; }

  void join(size_t i, size_t k, Basis basis) {
    twin(i) = {theirs_.tensors[k], basis};
    std::erase(our_rest_, i);
    std::erase(their_rest_, k);
  }

  void join_in_order() {
    while (!our_rest_.empty()) join(our_rest_[0], their_rest_[0], Basis::position);
  }

  bool is_in_order() const {
    return std::ranges::equal(our_rest_, their_rest_, [&](size_t i, size_t k) {
      return std::ranges::count(best_for(i), k) > 0;
    });
  }

  std::vector<size_t> best_for(size_t i) const {
    std::vector<size_t> best;
    int most = 1;
    for (const size_t k : their_rest_) {
      const int level = fit(ours_.types[i], theirs_.types[k]);
      if (level > most) best.clear();
      most = std::max(most, level);
      if (level == most) best.push_back(k);
    }
    return best;
  }

  int64_t rivals_for(size_t k) const {
    return std::ranges::count_if(our_rest_,
                                 [&](size_t i) { return best_for(i) == std::vector{k}; });
  }

  [[noreturn]] void refuse(size_t i) const {
    const std::vector<size_t> fitting = best_for(i);
    std::vector<int> ours;
    std::vector<int> theirs;
    for (const size_t rival : our_rest_) {
      if (best_for(rival) == fitting) ours.push_back(ours_.tensors[rival]);
    }
    for (const size_t k : fitting) theirs.push_back(theirs_.tensors[k]);
    invalid("{}: the pairing is ambiguous: its {} would fit the model's {}; choose, as in --map {}",
            theirs_.model.path, quoted_names(theirs_.model, theirs),
            quoted_names(ours_.model, ours),
            shell_word(name_of(i) + "=" + theirs_.model.tensors[theirs[0]].name));
  }

  const Ends& ours_;
  const Ends& theirs_;
  Twins& twins_;
  std::vector<size_t> our_rest_;  // positions that have no pair yet
  std::vector<size_t> their_rest_;
};

}  // namespace

int namesake(const Model& model, const std::string& name) {
  const int same = model.find_tensor(name);
  if (same != kNone) return same;
  return model.find_tensor(name.ends_with(":0") ? name.substr(0, name.size() - 2) : name + ":0");
}

Mappings parse_mappings(const Model& model, const std::vector<std::string>& arguments) {
  Mappings mappings;
  for (const std::string& argument : arguments) {
    size_t equals = argument.find('=');
    require(equals != std::string::npos, "--map takes NAME=OTHER_NAME, not \"{}\"", argument);
    const std::string first_word = argument.substr(0, equals);
    // A name may have an equals sign of its own.
    while (equals != std::string::npos && model.find_tensor(argument.substr(0, equals)) == kNone) {
      equals = argument.find('=', equals + 1);
    }
    require(equals != std::string::npos, "--map: {} has no tensor named \"{}\"", model.path,
            first_word);
    Mapping mapping{model.tensors[model.find_tensor(argument.substr(0, equals))].name,
                    argument.substr(equals + 1)};
    mapping.order = take_order(mapping.theirs);
    mappings.push_back(std::move(mapping));
  }
  return mappings;
}

Twins mapped_twins(const Model& model, const Model& other, const Mappings& mappings) {
  Twins twins(model.tensors.size());
  std::unordered_set<int> taken;
  for (const Mapping& mapping : mappings) {
    const int ours = model.find_tensor(mapping.ours);
    const int theirs = other.find_tensor(mapping.theirs);
    require(theirs != kNone, "--map: {} has no tensor named \"{}\"", other.path, mapping.theirs);
    require(twins[ours].tensor == kNone, "--map: \"{}\" is paired twice", mapping.ours);
    require(taken.insert(theirs).second, "--map: \"{}\" is paired twice", mapping.theirs);
    require(std::ranges::count(model.inputs, ours) == std::ranges::count(other.inputs, theirs),
            "--map: only one of \"{}\" and \"{}\" is an input", mapping.ours, mapping.theirs);
    twins[ours] = {theirs, Basis::map, {mapping.order.value_or(Dims())}};
    const Shape& shape = model.type_of(ours).shape;
    require(!mapping.order || !shape.has_rank() || shape.rank() == std::ssize(*mapping.order),
            "--map: \"{}\" is {}, which has another number of axes", mapping.ours,
            model.type_of(ours));
  }
  return twins;
}

Ends declared_ends(const Model& model, const std::vector<int>& tensors) {
  Ends ends{model, tensors};
  for (const int tensor : tensors) {
    const Type& inferred = model.type_of(tensor);
    ends.types.push_back(inferred.shape.has_rank() ? inferred : model.tensors[tensor].declared);
  }
  return ends;
}

void pair_ends(const Ends& ours, const Ends& theirs, Twins& twins) {
  EndPairer(ours, theirs, twins).run();
}

void require_fed(const Model& model, const Model& other, const Twins& twins) {
  for (const int input : other.inputs) {
    if (std::ranges::any_of(model.inputs, [&](int ours) { return twins[ours].tensor == input; }))
      continue;
    invalid("{}: its input \"{}\" is none of the model's, which are {}", other.path,
            other.tensors[input].name, quoted_names(model, model.inputs));
  }
}

std::vector<int> by_name_and_place(const Model& model, const Model& other) {
  Twins twins(model.tensors.size());
  pair_ends(declared_ends(model, model.inputs), declared_ends(other, other.inputs), twins);
  require_fed(model, other, twins);
  pair_ends(declared_ends(model, model.outputs), declared_ends(other, other.outputs), twins);
  std::vector<int> found;
  for (const SourceTensor& tensor : model.tensors) found.push_back(other.find_tensor(tensor.name));
  for (const auto* ends : {&model.inputs, &model.outputs}) {
    for (const int end : *ends) found[end] = twins[end].tensor;
  }
  return found;
}

}  // namespace assay::pairing
