#include "harness/diff.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "harness/diff_report.h"

namespace assay {
namespace {

using TensorsBySlot = std::map<Slot, StoredTensors>;

/// Either may be null: the tensor is missing there.
struct StoredPair {
  const StoredTensor* a;
  const StoredTensor* b;
};

std::set<Role> result_roles(const StoredTensors& tensors) {
  std::set<Role> roles;
  for (const StoredTensor& stored : tensors) roles.insert(stored.slot.role);
  roles.erase(Role::inputs);
  return roles;
}

/// The tensors of one role, with the role taken out of their slots.
TensorsBySlot with_role(const StoredTensors& tensors, Role role) {
  TensorsBySlot slots;
  for (const StoredTensor& stored : tensors) {
    if (stored.slot.role == role)
      slots[{stored.slot.case_index, stored.slot.step}].push_back(stored);
  }
  return slots;
}

/// The results of the file `path` that are to meet those of a file with `other_roles`.
TensorsBySlot results_to_compare(const std::string& path, const StoredTensors& tensors,
                                 const std::set<Role>& other_roles, FileDiff& found) {
  const std::set<Role> roles = result_roles(tensors);
  if (roles.empty()) return {};
  if (roles.size() > 1 && other_roles.size() > 1) {
    TensorsBySlot slots;
    for (const StoredTensor& stored : tensors) {
      if (stored.slot.role != Role::inputs) slots[stored.slot].push_back(stored);
    }
    return slots;
  }
  // Values of unknown origin are taken for expected ones, which the backend should have given.
  const bool has_twin = other_roles.size() == 1 && roles.contains(*other_roles.begin());
  const Role role = has_twin ? *other_roles.begin() : *roles.rbegin();
  if (roles.size() > 1) {
    found.notes.push_back(fmt::format("{} holds several sets of values; compared its {} values",
                                      path, to_string(role)));
  }
  return with_role(tensors, role);
}

/// By name, and then by position where a format has no names.
std::vector<StoredPair> pair_tensors(const StoredTensors& a, const StoredTensors& b) {
  std::vector<StoredPair> pairs;
  for (const StoredTensor& stored : a) pairs.push_back({&stored, nullptr});
  std::map<std::string, const StoredTensor*> unpaired;
  for (const StoredTensor& stored : b) unpaired[stored.name] = &stored;
  const auto try_name = [&](StoredPair& pair, const std::string& name) {
    if (pair.b != nullptr) return;
    if (const auto found = unpaired.extract(name)) pair.b = found.mapped();
  };
  for (StoredPair& pair : pairs) try_name(pair, pair.a->name);
  // As an HDF5 path, a name such as "/layer/out" loses its first slash.
  for (StoredPair& pair : pairs) {
    try_name(pair, pair.a->name.starts_with('/') ? pair.a->name.substr(1) : "/" + pair.a->name);
  }
  for (size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
    if (!a[i].is_named || !b[i].is_named) try_name(pairs[i], b[i].name);
  }
  for (const StoredTensor& stored : b) {
    if (unpaired.contains(stored.name)) pairs.push_back({nullptr, &stored});
  }
  return pairs;
}

bool is_untyped(const LoadedTensor& value) {
  return value.typing == Typing::raw || value.typing == Typing::bits;
}

/// Fills in what a file does not say from the tensor that it is compared with, if that fits.
LoadedTensor typed_like(const LoadedTensor& value, const LoadedTensor& other) {
  const Tensor& bits = value.tensor;
  const Tensor& like = other.tensor;
  if (value.typing == Typing::list && like.is_list() && bits.items().size() <= 1) {
    return {Tensor::list(bits.dtype(), bits.items(), like.form())};
  }
  if (!is_untyped(value) || is_untyped(other) || bits.is_list() || like.is_list()) return value;
  if (value.typing == Typing::raw) {
    if (like.dtype() == DType::string || bits.byte_size() != like.byte_size()) return value;
    return {Tensor::over(like.dtype(), like.dims(), bits.bytes())};
  }
  // Of the types that NumPy lacks, only bf16 has two bytes.
  const DType type = bits.dtype() == DType::u16 ? DType::bf16 : like.dtype();
  if (numpy_type(type) == type || byte_width(type) != byte_width(bits.dtype())) return value;
  if (is_integer(type))
    return {Tensor::from_ints(type, bits.dims(), bits.ints())};  // extends signs
  return {Tensor::over(type, bits.dims(), bits.bytes())};
}

/// Whether `value` is how its format would hold the type of `other`.
bool stands_for_type(const LoadedTensor& value, const Tensor& other) {
  const DType type = value.tensor.dtype();
  const bool is_byte = value.typing == Typing::byte;
  return type == other.dtype() || (is_byte && other.dtype() == DType::boolean) ||
         ((is_byte || value.typing == Typing::numpy) && type == numpy_type(other.dtype())) ||
         (other.is_list() && other.items().empty());
}

std::string type_in_words(const LoadedTensor& value) {
  if (value.typing == Typing::raw) return count_of(value.tensor.size(), "raw byte");
  return to_string(value.tensor);
}

std::string shape_mismatch(const LoadedTensor& a, const LoadedTensor& b) {
  const Tensor& x = a.tensor;
  const Tensor& y = b.tensor;
  if (x.is_list() && x.form() == y.form() && x.items().size() == y.items().size()) {
    const auto [left, right] = std::ranges::mismatch(x.items(), y.items(), are_comparable);
    return fmt::format("item {}: {}", left - x.items().begin(), shape_mismatch({*left}, {*right}));
  }
  return fmt::format("{} against {}", type_in_words(a), type_in_words(b));
}

/// Reads one pair at a time, and gives mapped pages back as it goes, so memory stays bounded.
class PairComparer {
 public:
  explicit PairComparer(const FileDiff& files) : files_(files) {}

  std::vector<TensorDiff> compare(TensorsBySlot a, TensorsBySlot b) {
    for (const auto& [slot, tensors] : b) a.try_emplace(slot);
    std::vector<TensorDiff> results;
    for (const auto& [slot, tensors] : a) {
      for (const StoredPair& pair : pair_tensors(tensors, b[slot])) {
        results.push_back(compare_pair(pair));
        results.back().slot = slot;
      }
    }
    return results;
  }

  bool ignored_tolerance() const { return ignored_tolerance_; }

 private:
  TensorDiff compare_pair(const StoredPair& pair) {
    if (pair.a == nullptr) return {.name = pair.b->name, .mismatch = "missing from " + files_.a};
    if (pair.b == nullptr) return {.name = pair.a->name, .mismatch = "missing from " + files_.b};
    LoadedTensor a = pair.a->load();
    const LoadedTensor b = typed_like(pair.b->load(), a);
    a = typed_like(a, b);

    TensorDiff result{.name = (pair.a->is_named || !pair.b->is_named ? pair.a : pair.b)->name,
                      .type = type_in_words(a)};
    if (!are_comparable(a.tensor, b.tensor)) {
      result.mismatch = shape_mismatch(a, b);
      return result;
    }
    if (!stands_for_type(a, b.tensor) && !stands_for_type(b, a.tensor)) {
      result.mismatch = fmt::format("{} against {}", type_in_words(a), type_in_words(b));
    }
    // A tolerance on the bytes of a number would forgive an error in its exponent.
    const bool is_exact = is_untyped(a) || is_untyped(b);
    ignored_tolerance_ = ignored_tolerance_ || is_exact;
    result.metrics = measure(a.tensor, b.tensor, is_exact ? Tolerance{} : files_.tolerance,
                             [&](int64_t elements) { release_now_and_then(pair, elements); });
    if (is_exact && result.metrics->differing > 0) {
      result.metrics->smallest_atol = result.metrics->smallest_rtol = HUGE_VAL;
    }
    return result;
  }

  void release_now_and_then(const StoredPair& pair, int64_t elements) {
    constexpr int64_t kElementsBetweenReleases = 1 << 22;
    elements_read_ += elements;
    if (elements_read_ < kElementsBetweenReleases) return;
    elements_read_ = 0;
    pair.a->release_pages();
    pair.b->release_pages();
  }

  const FileDiff& files_;
  int64_t elements_read_ = 0;
  bool ignored_tolerance_ = false;
};

double checked_tolerance(std::string_view option, std::optional<double> given) {
  const double value = given.value_or(0);
  require(std::isfinite(value) && value >= 0, "{} must be finite and not negative, but is {}",
          option, value);
  return std::abs(value);
}

bool inputs_differ(const StoredTensors& a, const StoredTensors& b) {
  const TensorsBySlot left = with_role(a, Role::inputs);
  const TensorsBySlot right = with_role(b, Role::inputs);
  if (left.empty() || right.empty()) return false;
  const FileDiff exact;
  return std::ranges::any_of(PairComparer(exact).compare(left, right), &TensorDiff::is_wrong);
}

StoredTensors list_under(const std::string& path, std::string object) {
  StoredTensors tensors = list_tensor_file(path);
  object.erase(0, object.find_first_not_of('/'));
  if (object.empty()) return tensors;
  if (!object.ends_with('/')) object += '/';
  std::erase_if(tensors, [&](const StoredTensor& stored) {
    return !(stored.name + '/').starts_with(object);
  });
  return tensors;
}

}  // namespace

Report diff(const DiffOptions& options) {
  FileDiff found{
      options.a,
      options.b,
      {checked_tolerance("--atol", options.atol), checked_tolerance("--rtol", options.rtol)}};
  const StoredTensors a = list_under(options.a, options.object);
  const StoredTensors b = list_under(options.b, options.object);
  TensorsBySlot results_a = results_to_compare(options.a, a, result_roles(b), found);
  TensorsBySlot results_b = results_to_compare(options.b, b, result_roles(a), found);

  PairComparer comparer(found);
  found.tensors = comparer.compare(std::move(results_a), std::move(results_b));
  if (comparer.ignored_tolerance() && (options.atol || options.rtol)) {
    found.notes.emplace_back("values of no known type were compared bit for bit");
  }
  if (inputs_differ(a, b)) found.notes.emplace_back("the two files record different inputs");
  return report_diff(found);
}

}  // namespace assay
