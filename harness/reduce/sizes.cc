#include "harness/reduce/sizes.h"

#include <algorithm>
#include <bit>

namespace assay::reducing {
namespace {

using Kind = Site::Kind;

// Every subset of this many partners may be tried.
constexpr size_t kMostPartners = 7;
constexpr int64_t kLongestListOfSizes = 8;

const Tensor& value_of(const Specimen& specimen, const std::string& name) {
  const auto input = specimen.inputs.find(name);
  return input != specimen.inputs.end() ? input->second : specimen.draft.tensors.at(name).constant;
}

void set_value(Specimen& specimen, const std::string& name, const Tensor& value) {
  if (!specimen.inputs.contains(name)) return specimen.draft.set_constant(name, value);
  specimen.inputs[name] = value;
  // An axis that the file leaves open stays so, since the fault may need that.
  Shape& declared = specimen.draft.tensors[name].type.shape;
  if (!declared.has_rank()) return;
  Dims dims = declared.dims();
  for (int axis = 0; axis < std::ssize(dims); ++axis) {
    if (dims[axis] != kUnknown) dims[axis] = value.dim(axis);
  }
  declared = dims;
}

std::vector<std::string> given_tensors(const Specimen& specimen) {
  std::vector<std::string> names = specimen.draft.inputs;
  for (const auto& [name, tensor] : specimen.draft.tensors) {
    if (tensor.constant) names.push_back(name);
  }
  std::erase_if(names, [&](const std::string& name) {
    return !value_of(specimen, name) || value_of(specimen, name).is_list();
  });
  return names;
}

Dims numbers_of(const AttributeValue& value) {
  if (const auto* one = std::get_if<int64_t>(&value)) return {*one};
  const auto* list = std::get_if<Dims>(&value);
  return list == nullptr ? Dims() : *list;
}

/// Those that say how an operator works, and not how large its operands are, stay as they are.
bool may_be_a_size(const std::string& attribute) {
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{"shape", "group", "_size", "split", "K", "N"},
      [&](std::string_view word) { return attribute.find(word) != std::string::npos; });
}

/// The sites that hold the size of `axis`, and then those that hold a multiple.
std::vector<Site> partners_of(const Specimen& specimen, const Site& axis) {
  std::vector<Site> sites = axes_of(specimen);
  for (const std::string& name : given_tensors(specimen)) {
    const Tensor& value = value_of(specimen, name);
    const bool is_index = value.dtype() == DType::i32 || value.dtype() == DType::i64;
    if (!is_index || value.rank() > 1 || value.size() > kLongestListOfSizes) continue;
    for (int i = 0; i < value.size(); ++i) sites.push_back({Kind::element, name, i});
  }
  for (int node = 0; node < std::ssize(specimen.draft.nodes); ++node) {
    for (const auto& [name, value] : specimen.draft.nodes[node].attributes) {
      for (int i = 0; may_be_a_size(name) && i < std::ssize(numbers_of(value)); ++i) {
        sites.push_back({Kind::attribute, name, i, node});
      }
    }
  }
  const Dim size = size_at(specimen, axis);
  std::erase_if(sites, [&](const Site& site) {
    return site == axis || size_at(specimen, site) <= 0 || size_at(specimen, site) % size != 0;
  });
  std::stable_partition(sites.begin(), sites.end(),
                        [&](const Site& site) { return size_at(specimen, site) == size; });
  return sites;
}

Tensor window_of(const Tensor& tensor, int axis, Dim start, Dim count) {
  Dims dims = tensor.dims();
  const Dim size = std::exchange(dims[axis], count);
  Tensor window = Tensor::allocate(tensor.dtype(), dims);
  const Dim cell = product(dims, axis + 1) * byte_width(tensor.dtype());
  for (Dim row = 0, rows = product(dims, 0, axis); row < rows; ++row) {
    std::copy_n(tensor.data() + (row * size + start) * cell, count * cell,
                window.mutable_data() + row * count * cell);
  }
  return window;
}

void crop_scales(QuantizationParameters& given, int axis, Dim start, Dim count) {
  require(given.block == 0, "blocks of quantized weights are not cropped");
  if (given.scales.size() <= 1 || given.axis != axis) return;
  given.scales = {given.scales.begin() + start, given.scales.begin() + start + count};
  given.zero_points = {given.zero_points.begin() + start,
                       given.zero_points.begin() + start + count};
}

void crop_site(Specimen& specimen, const Site& site, const Crop& crop) {
  const Dim multiple = size_at(specimen, site) / crop.size;
  const Dim count = multiple * crop.count;
  if (site.kind == Kind::attribute) {
    AttributeValue& value = specimen.draft.nodes[site.node].attributes[site.name];
    if (auto* list = std::get_if<Dims>(&value)) (*list)[site.position] = count;
    if (auto* one = std::get_if<int64_t>(&value)) *one = count;
  } else if (site.kind == Kind::element) {
    Tensor changed = value_of(specimen, site.name).clone();
    changed.write(site.position, std::span(&count, 1));
    set_value(specimen, site.name, changed);
  } else {
    const Dim start = multiple * crop.start;
    crop_scales(specimen.draft.tensors[site.name].quantization, site.position, start, count);
    set_value(specimen, site.name,
              window_of(value_of(specimen, site.name), site.position, start, count));
  }
}

/// Throws unless the reference runs it.
int empty_outputs(const Specimen& specimen) {
  const Workload workload = workload_of(specimen, "");
  const Tensors outputs =
      true_values(workload.model, workload.case_at(0).steps[0], workload.model.outputs);
  return static_cast<int>(std::ranges::count_if(
      outputs, [](const Tensor& y) { return !y.is_list() && y.size() == 0; }));
}

class Planner {
 public:
  Planner(const Specimen& specimen, const Site& axis)
      : specimen_(specimen),
        axis_(axis),
        partners_(partners_of(specimen, axis)),
        size_(size_at(specimen, axis)) {}

  bool is_valid(const Crop& crop) const {
    try {
      return empty_outputs(cropped(specimen_, crop)) <= empty_outputs_;
    } catch (const InvalidInput&) {
      return false;
    } catch (const Unsupported&) {
      return false;
    }
  }

  std::optional<Crop> to(Dim count) const {
    const size_t few = std::min(partners_.size(), kMostPartners);
    for (size_t members = 0; members <= few; ++members) {
      for (unsigned subset = 0; subset < 1U << few; ++subset) {
        if (std::popcount(subset) != static_cast<int>(members)) continue;
        Crop crop{{axis_}, size_, count};
        for (size_t i = 0; i < few; ++i) {
          if ((subset >> i & 1) != 0) crop.sites.push_back(partners_[i]);
        }
        if (is_valid(crop)) return crop;
      }
    }
    return all_equal_to(count);
  }

  /// Every site of this size, less those that need not change.
  std::optional<Crop> all_equal_to(Dim count) const {
    Crop crop{{axis_}, size_, count};
    for (const Site& site : partners_) {
      if (size_at(specimen_, site) == size_) crop.sites.push_back(site);
    }
    if (is_valid(crop)) return crop;
    for (size_t i = 1; i < crop.sites.size(); ++i) {
      Crop fewer = crop;
      fewer.sites.erase(fewer.sites.begin() + static_cast<int>(i));
      if (is_valid(fewer)) return fewer;
    }
    return {};
  }

 private:
  const Specimen& specimen_;
  Site axis_;
  std::vector<Site> partners_;
  Dim size_;
  int empty_outputs_ = empty_outputs(specimen_);
};

}  // namespace

std::vector<Site> axes_of(const Specimen& specimen) {
  std::vector<Site> axes;
  for (const std::string& name : given_tensors(specimen)) {
    for (int axis = 0; axis < value_of(specimen, name).rank(); ++axis)
      axes.push_back({Kind::axis, name, axis});
  }
  return axes;
}

Dim size_at(const Specimen& specimen, const Site& site) {
  if (site.kind == Kind::attribute) {
    return numbers_of(specimen.draft.nodes[site.node].attributes.at(site.name))[site.position];
  }
  const Tensor& value = value_of(specimen, site.name);
  return site.kind == Kind::axis ? value.dim(site.position) : value.int_at(site.position);
}

Specimen cropped(Specimen specimen, const Crop& crop) {
  // A list of sizes may be an axis to crop as well, and that comes last.
  for (const bool is_axis : {false, true}) {
    for (const Site& site : crop.sites) {
      if ((site.kind == Kind::axis) == is_axis) crop_site(specimen, site, crop);
    }
  }
  declare_results(specimen.draft);
  return specimen;
}

std::optional<Crop> plan_crop(const Specimen& specimen, const Site& axis, Dim least) {
  const Dim size = size_at(specimen, axis);
  if (size <= least) return {};
  const Planner planner(specimen, axis);
  // A size of 1 broadcasts, so it does not show what the axis is tied to. Larger ones do.
  std::optional<Crop> crop;
  if (size == 2) crop = planner.all_equal_to(1);
  for (const Dim probe : {std::max(size / 2, std::min<Dim>(2, size - 1)), size - 1}) {
    if (!crop) crop = planner.to(probe);
  }
  if (!crop) return {};
  for (Dim count = least; count < size; count += 1 + count / 16) {
    crop->count = count;
    if (planner.is_valid(*crop)) return crop;
  }
  return {};
}

}  // namespace assay::reducing
