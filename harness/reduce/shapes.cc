// Shrinks the axes, each around the worst element: first all at once, since attempts are dear.
#include <algorithm>
#include <cmath>

#include "harness/reduce/search.h"
#include "harness/reduce/sizes.h"

namespace assay::reducing {
namespace {

// Planning costs many runs of the reference for each axis, and a large case stays large anyway.
constexpr size_t kMostAxes = 64;

/// A case on its way to an attempt, and where its worst element should then be.
struct Shrinking {
  Specimen specimen;
  std::string output;  // empty if no element is known to be wrong
  Dims dims;
  Dims worst;

  explicit Shrinking(const Search& search)
      : Shrinking(search.best(), search.symptom().worst_output()) {}
  Shrinking(Specimen start, const OutputResult* found) : specimen(std::move(start)) {
    if (found == nullptr || !found->score.mismatch.empty() || found->truth.is_list()) return;
    output = found->name;
    dims = found->truth.dims();
    worst = unravel(found->score.worst_at, dims);
  }

  /// Moves the crop so that it keeps the cells behind the worst element, as far as the change of
  /// the output's shape tells which those are.
  void aim(Crop& crop) {
    if (output.empty()) return;
    const Workload workload = workload_of(cropped(specimen, crop), "");
    const Dims after = true_values(workload.model, workload.case_at(0).steps[0],
                                   {workload.model.find_tensor(output)})[0]
                           .dims();
    if (after.size() != dims.size()) return output.clear();
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (after[axis] >= dims[axis]) continue;
      const Dim spare = dims[axis] - after[axis];
      const Dim skipped = std::clamp<Dim>(worst[axis] - after[axis] / 2, 0, spare);
      crop.start = (skipped * (crop.size - crop.count) + spare / 2) / spare;
      worst[axis] -= skipped;
    }
    dims = after;
  }
};

enum class Place : uint8_t { worst, first, last };

std::optional<Crop> plan(const Search& search, const Specimen& specimen, const Site& axis,
                         Dim least) {
  try {
    return search.is_out_of_time() ? std::nullopt : plan_crop(specimen, axis, least);
  } catch (const InvalidInput&) {
    return {};  // the reference cannot run even this model, so it cannot tell what is valid
  } catch (const Unsupported&) {
    return {};
  }
}

std::vector<Site> long_axes(const Specimen& specimen) {
  std::vector<Site> axes = axes_of(specimen);
  std::erase_if(axes, [&](const Site& axis) { return size_at(specimen, axis) <= 1; });
  axes.resize(std::min(axes.size(), kMostAxes));
  return axes;
}

/// One of each group of axes that shrink together.
std::vector<Site> leading_axes(const Search& search) {
  std::vector<Site> leading;
  std::set<Site> covered;
  Specimen small = search.best();  // each plan is cheaper than the last
  for (const Site& axis : long_axes(small)) {
    const auto crop = covered.contains(axis) ? std::nullopt : plan(search, small, axis, 1);
    if (!crop) continue;
    covered.insert(crop->sites.begin(), crop->sites.end());
    leading.push_back(axis);
    small = cropped(small, *crop);
  }
  return leading;
}

void crop_axes(const Search& search, Shrinking& next, const std::vector<Site>& axes, Dim least,
               Place place) {
  for (const Site& axis : axes) {
    std::optional<Crop> crop = plan(search, next.specimen, axis, least);
    if (!crop) continue;
    if (place == Place::worst) next.aim(*crop);
    if (place == Place::last) crop->start = crop->size - crop->count;
    next.specimen = cropped(next.specimen, *crop);
  }
}

class ShapeSearch {
 public:
  explicit ShapeSearch(Search& search) : search_(search) {}

  void run() {
    std::vector<Site> axes = leading_axes(search_);
    if (!axes.empty()) shrink_together(axes);
    // A square matrix may have to stay square.
    std::map<Dim, std::vector<Site>> by_size;
    for (const Site& axis : stubborn_) by_size[size_at(search_.best(), axis)].push_back(axis);
    for (const auto& [size, alike] : by_size) {
      if (alike.size() > 1) bisect(alike);
    }
    for (const Site& axis : stubborn_) bisect({axis});
    // What one axis has lost can free another: a smaller kernel fits a smaller image.
    std::erase_if(axes, [&](const Site& axis) { return std::ranges::count(stubborn_, axis) > 0; });
    if (!axes.empty()) try_crops(axes, 1, Place::worst);
  }

 private:
  bool try_crops(const std::vector<Site>& axes, Dim least, Place place) {
    return search_.attempt("smaller shapes", [&] {
      Shrinking next(search_);
      crop_axes(search_, next, axes, least, place);
      return next.specimen;
    });
  }

  void shrink_together(const std::vector<Site>& axes) {
    if (try_crops(axes, 1, Place::worst)) return;
    if (axes.size() == 1) return stubborn_.push_back(axes[0]);
    const auto middle = axes.begin() + std::ssize(axes) / 2;
    shrink_together({middle, axes.end()});
    shrink_together({axes.begin(), middle});
  }

  /// The fault may follow the values, or the position. Either way it usually needs few cells, so
  /// the sizes are halved on a logarithmic scale, and not to the last cell of a long axis.
  void bisect(const std::vector<Site>& axes) {
    const auto size = [&] { return size_at(search_.best(), axes[0]); };
    for (Dim too_few = 1; size() - too_few > 1 + size() / 8 && !search_.is_out_of_time();) {
      const auto mean = static_cast<Dim>(std::sqrt(static_cast<double>(too_few * size())));
      const Dim count = std::max(mean, too_few + 1);
      const bool has_focus = !Shrinking(search_).output.empty();
      if (try_crops(axes, count, Place::worst)) continue;
      if (!try_crops(axes, count, has_focus ? Place::first : Place::last)) too_few = count;
    }
  }

  Search& search_;
  std::vector<Site> stubborn_;
};

}  // namespace

Specimen with_least_shapes(const Search& search, Specimen specimen, const OutputResult& wrong) {
  Shrinking next(std::move(specimen), &wrong);
  crop_axes(search, next, long_axes(next.specimen), 1, Place::worst);
  return next.specimen;
}

void shrink_shapes(Search& search) { ShapeSearch(search).run(); }

}  // namespace assay::reducing
