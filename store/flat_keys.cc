#include "store/flat_keys.h"

#include <algorithm>
#include <array>
#include <map>

#include "store/names.h"

namespace assay {
namespace {

constexpr std::array<std::string_view, 4> kFormNames = {"tensor", "sequence", "optional",
                                                        "optional_sequence"};
constexpr std::array<std::string_view, 4> kRoleNames = {"tensors", "inputs", "reference",
                                                        "backend"};

template <class Enum>
std::optional<Enum> find_name(const std::array<std::string_view, 4>& names, std::string_view name) {
  const auto* found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

/// The list that the key "y@sequence" marks.
struct ListMark {
  std::string name;
  Form form;
};

std::optional<ListMark> parse_list_mark(const std::string& key) {
  const size_t at = key.rfind('@');
  if (at == std::string::npos) return std::nullopt;
  const auto form = parse_list_form(std::string_view(key).substr(at + 1));
  if (!form) return std::nullopt;
  return ListMark{key.substr(0, at), *form};
}

LoadedTensor load_list(const StoredTensor& mark, Form form, const StoredTensors& items) {
  const LoadedTensor empty = mark.load();
  require(empty.tensor.size() == 0, "'{}' marks a list, so it must be an empty array", mark.name);
  Tensors tensors;
  for (const StoredTensor& item : items) tensors.push_back(item.load().tensor);
  const DType dtype = tensors.empty() ? empty.tensor.dtype() : tensors[0].dtype();
  return {at_place(mark.name, [&] { return checked_list(dtype, tensors, form); }), empty.typing};
}

}  // namespace

std::string to_string(Form form) { return std::string(kFormNames[static_cast<size_t>(form)]); }
std::string to_string(Role role) { return std::string(kRoleNames[static_cast<size_t>(role)]); }

std::optional<Form> parse_list_form(std::string_view name) {
  const auto form = find_name<Form>(kFormNames, name);
  return form == Form::tensor ? std::nullopt : form;
}

std::optional<Role> parse_role(std::string_view name) { return find_name<Role>(kRoleNames, name); }

Tensor checked_list(DType dtype, Tensors items, Form form) {
  require(form == Form::list || items.size() <= 1, "an optional has {} items", items.size());
  for (const Tensor& item : items) {
    require(item.dtype() == dtype &&
                item.form() == (form == Form::optional_list ? Form::list : Form::tensor),
            "this {} of {} cannot hold {}", to_string(form), dtype, item);
  }
  return Tensor::list(dtype, std::move(items), form);
}

std::string slot_prefix(const Slot& slot, const std::set<Slot>& all) {
  if (all.size() == 1) return "";
  const bool has_one_role =
      std::ranges::all_of(all, [&](const Slot& other) { return other.role == slot.role; });
  return fmt::format("@case{}.step{}{}/", slot.case_index, slot.step,
                     has_one_role ? "" : "." + to_string(slot.role));
}

std::optional<Slot> parse_slot_prefix(std::string_view prefix) {
  const auto next_part = [&] {
    const std::string_view part = prefix.substr(0, prefix.find('.'));
    prefix.remove_prefix(std::min(part.size() + 1, prefix.size()));
    return part;
  };
  const auto case_index = number_after("@case", next_part());
  const auto step = number_after("step", next_part());
  const auto role = prefix.empty() ? Role::unstated : parse_role(prefix);
  if (!case_index || !step || !role) return std::nullopt;
  return Slot{*case_index, *step, *role};
}

NamedTensors flatten_lists(const std::string& name, const Tensor& tensor) {
  if (!tensor.is_list()) return {{name, tensor}};
  const DType dtype = tensor ? tensor.dtype() : DType::f32;
  NamedTensors arrays = {{name + "@" + to_string(tensor.form()), Tensor::allocate(dtype, {0})}};
  for (size_t i = 0; i < tensor.items().size(); ++i) {
    const NamedTensors inner = flatten_lists(fmt::format("{}@{}", name, i), tensor.items()[i]);
    arrays.insert(arrays.end(), inner.begin(), inner.end());
  }
  return arrays;
}

StoredTensors gather_lists(const StoredTensors& arrays) {
  StoredTensors tensors = arrays;
  std::map<std::pair<Slot, std::string>, size_t> positions;
  std::vector<Form> forms(tensors.size(), Form::tensor);
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (const auto mark = parse_list_mark(tensors[i].name)) {
      tensors[i].name = mark->name;
      forms[i] = mark->form;
    }
    require(positions.emplace(std::pair(tensors[i].slot, tensors[i].name), i).second,
            "it holds '{}' twice", tensors[i].name);
  }
  // Sequences first, because an optional may hold one.
  for (const Form form : {Form::list, Form::optional_tensor, Form::optional_list}) {
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (forms[i] != form || !tensors[i].load) continue;
      StoredTensors items;
      while (true) {
        const auto found =
            positions.find({tensors[i].slot, fmt::format("{}@{}", tensors[i].name, items.size())});
        if (found == positions.end()) break;
        require(forms[found->second] < form, "'{}' is nested too deeply", found->first.second);
        items.push_back(tensors[found->second]);
        tensors[found->second].load = nullptr;
      }
      tensors[i].load = [mark = arrays[i], form, items] { return load_list(mark, form, items); };
    }
  }
  std::erase_if(tensors, [](const StoredTensor& tensor) { return !tensor.load; });
  return tensors;
}

}  // namespace assay
