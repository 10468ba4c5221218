#include "harness/recorded/recording.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "harness/inputs/bind.h"
#include "harness/report.h"
#include "store/names.h"

namespace assay {
namespace {

/// By each name that a file may give a tensor. Where two tensors share one, it names neither.
std::map<std::string, std::string> spellings_of(const std::map<std::string, std::string>& names) {
  std::map<std::string, std::string> spellings;
  for (const auto& [name, own] : names) {
    const std::string in_hdf5 = name.substr(name.starts_with('/') ? 1 : 0);
    for (const std::string& spelling :
         {in_hdf5, unescape_file_stem(escape_file_stem(name)), with_underscores(name)}) {
      const auto entry = spellings.emplace(spelling, own).first;
      if (entry->second != own) entry->second.clear();
    }
  }
  std::erase_if(spellings, [](const auto& entry) { return entry.second.empty(); });
  for (const auto& [name, own] : names) spellings[name] = own;
  return spellings;
}

bool has_only_a_position(const StoredTensor& stored) {
  const auto is_numbered = [&](std::string_view stem) { return !!number_after(stem, stored.name); };
  return !stored.is_named ||
         std::ranges::any_of(std::array{"", "out", "out_", "output", "output_"}, is_numbered);
}

/// A file with true values and a backend's stands for the backend.
Role role_of_results(const StoredTensors& tensors) {
  for (const Role role : {Role::backend, Role::unstated}) {
    if (std::ranges::any_of(tensors, [&](const auto& one) { return one.slot.role == role; })) {
      return role;
    }
  }
  return Role::reference;
}

/// What does not fit is left as it is, and so is another shape or type.
Tensor recorded_as(const LoadedTensor& loaded, const Type& expected) {
  const Tensor& tensor = loaded.tensor;
  const bool is_raw = loaded.typing == Typing::raw;
  try {
    return in_declared_terms(tensor, is_raw, expected);
  } catch (const InvalidInput&) {
    const bool has_elements = is_raw && expected.dtype != DType::unknown &&
                              expected.dtype != DType::string && !tensor.is_list() &&
                              tensor.size() % byte_width(expected.dtype) == 0;
    if (!has_elements) return tensor;
    return in_declared_terms(tensor, true, {expected.dtype, Shape::of_rank(1)});
  }
}

}  // namespace

std::string with_underscores(std::string_view text) {
  std::string plain(text);
  std::ranges::replace_if(
      plain, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return plain;
}

Recording::Recording(const std::string& path, const RecordingPlan& plan)
    : path_(path), own_names_(spellings_of(plan.names)) {
  const StoredTensors tensors = list_tensor_file(path);
  const Role role = role_of_results(tensors);
  require(std::ranges::any_of(tensors, [&](const auto& one) { return one.slot.role == role; }),
          "{}: it holds no results; a folder's files must end in .raw, .bin, .dat, .npy or .pb",
          path);
  std::map<std::pair<int, int>, StoredTensors> slots;
  for (const StoredTensor& stored : tensors) {
    if (stored.slot.role != role && stored.slot.role != Role::inputs) continue;
    slots[{stored.slot.case_index, stored.slot.step}].push_back(stored);
  }
  std::vector<std::pair<int, int>> wanted;
  for (int index = 0; index < std::ssize(plan.steps); ++index) {
    for (int step = 0; step < plan.steps[index]; ++step) wanted.emplace_back(index, step);
  }

  // A format without steps has a case for each.
  const bool has_steps = std::ranges::any_of(slots, [](auto& one) { return one.first.second > 0; });
  for (const auto& [given, slot] : slots) {
    const auto [index, step] = given;
    require(has_steps ? std::ranges::binary_search(wanted, given) : index < std::ssize(wanted),
            "{}: it has results for case {}, step {}, but the inputs are for {} with {} in all",
            path, index, step, count_of(std::ssize(plan.steps), "case"),
            count_of(std::ssize(wanted), "step"));
    const auto [own_case, own_step] = has_steps ? given : wanted[index];
    add(slot, own_case, own_step, plan);
  }
  if (slots.size() < wanted.size()) {
    notes_.push_back(fmt::format("{} has results for {} of the {} runs; the rest are missing", path,
                                 slots.size(), wanted.size()));
  }
  if (!strangers_.empty()) {
    notes_.push_back(fmt::format(
        "\"{}\"{} in {} matches no tensor by name, and was ignored", strangers_[0],
        strangers_.size() > 1 ? fmt::format(" (and {} more)", strangers_.size() - 1) : "", path));
  }
}

void Recording::add(const StoredTensors& slot, int case_index, int step,
                    const RecordingPlan& plan) {
  StoredTensors unmatched;
  bool has_named_result = false;
  for (const StoredTensor& stored : slot) {
    const auto own = own_names_.find(stored.name);
    if (own == own_names_.end()) {
      if (stored.slot.role != Role::inputs) unmatched.push_back(stored);
      continue;
    }
    const std::string& name = own->second;
    const bool is_input =
        stored.slot.role == Role::inputs ||
        (std::ranges::count(plan.inputs, name) > 0 && std::ranges::count(plan.outputs, name) == 0);
    has_named_result = has_named_result || !is_input;
    const bool is_new =
        (is_input ? inputs_ : results_).emplace(Place{name, case_index, step}, stored).second;
    require(is_new, "{}: it holds \"{}\" twice", path_, name);
  }
  const auto is_lone_dump = [&] {
    return unmatched.size() == 1 && unmatched[0].load().typing == Typing::raw;
  };
  const bool by_position = !has_named_result && unmatched.size() == plan.outputs.size() &&
                           (std::ranges::all_of(unmatched, has_only_a_position) || is_lone_dump());
  for (size_t i = 0; i < unmatched.size(); ++i) {
    if (by_position) {
      results_.emplace(Place{plan.outputs[i], case_index, step}, unmatched[i]);
    } else if (std::ranges::count(strangers_, unmatched[i].name) == 0) {
      strangers_.push_back(unmatched[i].name);
    }
  }
}

bool Recording::has(const std::string& name) const {
  const auto first = results_.lower_bound({name, 0, 0});
  return first != results_.end() && std::get<0>(first->first) == name;
}

Tensor Recording::result(int case_index, int step, const std::string& name,
                         const Expected& expected) const {
  const auto found = results_.find({name, case_index, step});
  if (found == results_.end()) return {};
  const LoadedTensor loaded = found->second.load();
  return recorded_as(loaded, expected(loaded.typing == Typing::raw));
}

void Recording::require_input(int case_index, int step, const std::string& name,
                              const Tensor& value) const {
  const auto found = inputs_.find({name, case_index, step});
  require(found == inputs_.end() ||
              identical(recorded_as(found->second.load(), Type::of(value)), value),
          "{}: it was made from other inputs: \"{}\" differs in case {}, step {}", path_, name,
          case_index, step);
}

}  // namespace assay
