#include "kernels/indexing/scatter.h"

#include <algorithm>
#include <cmath>

#include "kernels/blocks.h"
#include "kernels/indexing/places.h"
#include "kernels/movement/strided_copy.h"
#include "kernels/reduction/row_sum.h"
#include "kernels/vector_math.h"

namespace assay {
namespace {

Places places_of(const ScatterNd& op, const Call& call) {
  return places_at_coordinates(call.in[0], call.in[2], op.batch_axes);
}

Places places_of(const ScatterAlong& op, const Call& call) {
  return places_along(call.in[0], call.in[2], op.axis);
}

std::string_view combine_name(Combine combine) {
  constexpr const char* kNames[] = {"sum", "mean", "product", "max", "min"};
  return combine ? kNames[static_cast<size_t>(*combine)] : "replace";
}

Traits scatter_traits(Combine combine) {
  return combine ? Traits{.arithmetic = true} : Traits{.moved_operands = 2};
}

Type scattered_type(Operands in, const Shape& indexed, Combine combine) {
  const Type& x = in[0];
  const Type& updates = in[1];
  require(combine ? compute_type(x.dtype) == compute_type(updates.dtype) : x.dtype == updates.dtype,
          "cannot put {} into {}", updates, x);
  require(may_equal(updates.shape, indexed), "the indices {} into {} take updates of {}, not {}",
          in[2], x, indexed, updates.shape);
  if (!combine) return {x.dtype, x.shape};
  require(x.dtype != DType::string && combine != Reduction::mean, "cannot take the {} of {}",
          combine_name(combine), x);
  return {compute_type(x.dtype), x.shape};
}

/// Calls `visit` with the start of each run in the result and that in the updates, in turn.
template <class Visit>
void for_each_run(const Places& places, Visit visit) {
  places.for_each_block(0, places.count, [&](int64_t first, std::span<const int64_t> starts) {
    for (const int64_t start : starts) visit(start, first++ * places.run);
  });
}

/// Combines the updates into `y`, which holds `Wide`: double, or int64_t.
template <class Wide, class Function>
void fold_updates(const Places& places, const Tensor& updates, Tensor& y, Function function) {
  std::array<Wide, kBlockSize> block;
  int64_t first = 0;  // the updates that `block` holds
  int64_t last = 0;
  for_each_run(places, [&](int64_t start, int64_t update) {
    Wide* to = y.as_mutable<Wide>().data() + start;
    for (const int64_t end = update + places.run; update < end;) {
      if (update == last) {
        first = std::exchange(last, std::min(last + kBlockSize, updates.size()));
        updates.read(first, std::span(block).first(last - first));
      }
      const int64_t count = std::min(end, last) - update;
      const Wide* from = &block[update - first];
      for (int64_t i = 0; i < count; ++i) to[i] = static_cast<Wide>(function(to[i], from[i]));
      to += count;
      update += count;
    }
  });
}

/// Sums and products are taken in `Ring`, so that integers wrap, and comparisons in `Ordered`.
template <class Wide, class Ring, class Ordered>
void combine_updates(Reduction reduction, const Places& places, const Tensor& updates, Tensor& y) {
  const auto fold = [&](auto function) { fold_updates<Wide>(places, updates, y, function); };
  if (reduction == Reduction::sum) return fold(std::plus<Ring>());
  if (reduction == Reduction::product) return fold(std::multiplies<Ring>());
  const bool is_max = reduction == Reduction::max;
  fold([=](Ordered a, Ordered b) { return (is_max ? b > a : b < a) || std::isnan(b) ? b : a; });
}

Tensor scattered(const Call& call, const Places& places, Combine combine) {
  const Tensor& x = call.in[0];
  if (!combine) {
    Tensor y = x.clone();
    with_width(byte_width(y.dtype()), [&]<class T>(T) {
      const T* from = call.in[1].as<T>().data();
      T* to = y.as_mutable<T>().data();
      for_each_run(places, [=, run = places.run](int64_t start, int64_t update) {
        if (run == 1) {
          to[start] = from[update];
        } else {
          std::copy_n(from + update, run, to + start);
        }
      });
    });
    return y;
  }
  const DType integer = x.dtype() == DType::u64 ? DType::u64 : DType::i64;
  const DType wide = is_float(x.dtype()) ? DType::f64 : integer;
  Tensor y = x.dtype() == wide ? x.clone() : converted(x, wide);
  const Tensor& updates = call.in[1];
  if (wide == DType::i64) combine_updates<int64_t, uint64_t, int64_t>(*combine, places, updates, y);
  if (wide == DType::u64)
    combine_updates<int64_t, uint64_t, uint64_t>(*combine, places, updates, y);
  if (wide != DType::f64) return converted(y, call.out[0].dtype);
  combine_updates<double, double, double>(*combine, places, updates, y);
  Tensor stored = call.allocate();
  vm::store(y.as<double>(), stored, 0);
  return stored;
}

/// Calls `visit` for each element that is updated, with its old value and then its updates.
template <class Visit>
void for_each_updated(const Call& call, const Places& places, Visit visit) {
  std::vector<std::pair<int64_t, int64_t>> runs;  // its start in the result, and in the updates
  runs.reserve(places.count);
  for_each_run(places, [&](int64_t start, int64_t update) { runs.emplace_back(start, update); });
  std::sort(runs.begin(), runs.end());
  const std::vector<double> updates = call.in[1].doubles();
  std::vector<double> old(places.run);
  std::vector<double> terms;
  for (auto first = runs.begin(), last = first; first != runs.end(); first = last) {
    last = std::find_if(first, runs.end(), [&](auto run) { return run.first != first->first; });
    vm::load(call.in[0], first->first, old);
    for (int64_t i = 0; i < places.run; ++i) {
      terms.assign(1, old[i]);
      for (auto run = first; run != last; ++run) terms.push_back(updates[run->second + i]);
      visit(first->first + i, terms);
    }
  }
}

template <class Scatter>
Tensor scatter_noise(const Scatter& op, const Call& call, const Tensor& y, Noise target) {
  if (op.combine != Reduction::sum && op.combine != Reduction::product) return {};
  // Updates are combined in place, so every partial result is rounded as a stored one.
  target.accumulate = std::max(target.accumulate, target.store);
  const int bits = significand_bits(target.type);
  const double grid = std::min(common_grid(call.in[0], bits), common_grid(call.in[1], bits));
  const double exact_below = target.then_scaled ? 0 : std::ldexp(grid, bits);
  const bool is_sum = op.combine == Reduction::sum;
  Tensor sigma = Tensor::zeros(DType::f64, y.dims());
  for_each_updated(call, places_of(op, call), [&](int64_t at, std::vector<double>& terms) {
    std::erase(terms, is_sum ? 0 : 1);
    if (terms.size() < 2) return;
    double& result = sigma.as_mutable<double>()[at];
    if (is_sum) {
      double magnitudes = 0;
      for (const double term : terms) magnitudes += std::abs(term);
      if (magnitudes < exact_below) return;
      result = sum_sigma(terms, target) + target.store * std::abs(sum_of(terms));
    } else {
      const double size =
          std::abs(std::accumulate(terms.begin(), terms.end(), 1.0, std::multiplies<>()));
      if (grid >= 1 && size * target.store < 1) return;  // a small whole number
      const auto count = static_cast<double>(terms.size());
      result = size * (target.accumulate * std::sqrt(count / 3) + target.store);
    }
  });
  return sigma;
}

template <class Scatter>
Tensor scatter_undefined(const Scatter& op, const Call& call, const Tensor& y) {
  if (op.combine == Reduction::max || op.combine == Reduction::min) return nan_mask(y);
  if (op.combine) return {};
  Tensor marks;
  const Places places = places_of(op, call);
  with_width(byte_width(y.dtype()), [&]<class T>(T) {
    for_each_run(places, [&](int64_t start, int64_t update) {
      for (int64_t i = 0; i < places.run; ++i) {
        if (y.as<T>()[start + i] == call.in[1].as<T>()[update + i]) continue;
        if (!marks) marks = Tensor::zeros(DType::boolean, y.dims());
        marks.as_mutable<uint8_t>()[start + i] = 1;
      }
    });
  });
  return marks;
}

}  // namespace

std::string ScatterNd::attributes() const {
  return fmt::format("{}, batch_axes={}", combine_name(combine), batch_axes);
}

Traits ScatterNd::traits() const { return scatter_traits(combine); }

Type ScatterNd::infer(Operands in) const {
  return scattered_type(in, shape_at_coordinates(in[0], in[2], batch_axes), combine);
}

Tensor ScatterNd::eval(const Call& call) const {
  return scattered(call, places_of(*this, call), combine);
}

Tensor ScatterNd::noise(const Call& call, const Tensor& y, const Noise& target) const {
  return scatter_noise(*this, call, y, target);
}

Tensor ScatterNd::undefined(const Call& call, const Tensor& y) const {
  return scatter_undefined(*this, call, y);
}

std::string ScatterAlong::attributes() const {
  return fmt::format("{}, axis={}", combine_name(combine), axis);
}

Traits ScatterAlong::traits() const { return scatter_traits(combine); }

Type ScatterAlong::infer(Operands in) const {
  return scattered_type(in, shape_along(in[0], in[2], axis), combine);
}

Tensor ScatterAlong::eval(const Call& call) const {
  return scattered(call, places_of(*this, call), combine);
}

Tensor ScatterAlong::noise(const Call& call, const Tensor& y, const Noise& target) const {
  return scatter_noise(*this, call, y, target);
}

Tensor ScatterAlong::undefined(const Call& call, const Tensor& y) const {
  return scatter_undefined(*this, call, y);
}

}  // namespace assay
