// Slots and lists in formats that hold only arrays by key: npz, and folders of npy or raw files.
//
//   y                          a tensor, in a file that has one slot
//   @case1.step0/y             in a file that has several
//   @case1.step0.backend/y     in a file that has several roles
//   y@sequence, y@0, y@1       a list: an empty array that marks its form and type, then its items
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "store/tensor_file.h"

namespace assay {

/// "sequence": the names in files.
std::string to_string(Form form);
std::optional<Form> parse_list_form(std::string_view name);
std::optional<Role> parse_role(std::string_view name);

/// Refuses items that do not suit the form.
Tensor checked_list(DType dtype, Tensors items, Form form);

/// What goes before the keys of `slot` in a file that has `all`: nothing, or "@case1.step0/".
std::string slot_prefix(const Slot& slot, const std::set<Slot>& all);
/// The reverse, without the slash.
std::optional<Slot> parse_slot_prefix(std::string_view prefix);

/// The arrays that stand for a tensor or a list.
NamedTensors flatten_lists(const std::string& name, const Tensor& tensor);
/// The reverse, for all the arrays of a file. A key may appear only once in a slot.
StoredTensors gather_lists(const StoredTensors& arrays);

}  // namespace assay
