#include "compare/score.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "kernels/blocks.h"
#include "kernels/parallel.h"
#include "kernels/vector_math.h"

namespace assay {
namespace {

using Column = Eigen::Array<double, Eigen::Dynamic, 1, 0, kBlockSize>;

constexpr int64_t kScoreChunk = int64_t{64} * kBlockSize;
// Models write a number below this for minus infinity, so a narrower type may clamp or overflow it.
constexpr double kMask = -1e8;

Column column_of(const Tensor& tensor, int64_t first, int64_t count) {
  if (!tensor) return Column::Zero(count);
  Column values(count);
  vm::load(tensor, first, vm::Out(values.data(), count));
  return values;
}

struct PartialScore : Score {
  double weighted_envelopes = 0;
  double squares = 0;

  void absorb(const PartialScore& part) {
    if (part.worst > worst) {
      std::tie(worst, worst_at, got, truth, envelope) =
          std::tie(part.worst, part.worst_at, part.got, part.truth, part.envelope);
    }
    if (part.max_abs_error > max_abs_error) {
      std::tie(max_abs_error, max_error_at) = std::tie(part.max_abs_error, part.max_error_at);
    }
    wrong.insert(wrong.end(), part.wrong.begin(), part.wrong.end());
    far_out += part.far_out;
    checked += part.checked;
    left_out += part.left_out;
    weighted_envelopes += part.weighted_envelopes;
    squares += part.squares;
  }
};

class Scorer {
 public:
  Scorer(const Tensor& truth, const Tensor& got, const Envelope& envelope, const Criteria& criteria)
      : truth_(flattened(truth)),
        got_(flattened(got)),
        sigma_(envelope.sigma),
        open_(envelope.open),
        held_as_(criteria.precision.type_for(truth_.dtype())) {
    if (criteria.tolerance) sigma_ = {};
    const Allowance allowance = allowance_for(truth.dtype(), envelope, criteria);
    relative_ = allowance.relative;
    floor_ = allowance.floor;
  }

  int64_t size() const { return truth_.size(); }

  void add_block(int64_t first, int64_t count, PartialScore& total) const {
    Column y = column_of(truth_, first, count);
    const Column got = column_of(got_, first, count);
    if (held_as_ != truth_.dtype()) y = (y <= kMask && got <= lowest(held_as_)).select(got, y);
    const Column envelope = column_of(sigma_, first, count) + relative_ * y.abs() + floor_;
    const Column error = errors(y, got, first);
    const double weighted = (envelope * y.abs()).sum();
    const bool is_plain = !open_ && std::isfinite(weighted + error.sum());
    if (is_plain) {
      total.weighted_envelopes += weighted;
      total.squares += y.square().sum();
      total.checked += count;
      // Most blocks hold nothing worse than what has been seen.
      const double bar = std::min(total.worst, kScoreLimit);
      if ((error - bar * envelope).maxCoeff() <= 0 && error.maxCoeff() <= total.max_abs_error)
        return;
    }
    for (int64_t i = 0; i < count; ++i) {
      if (is_plain) {
        add_element(first + i, y[i], got[i], error[i], envelope[i], total);
      } else {
        add_special(first + i, y[i], got[i], error[i], envelope[i], total);
      }
    }
  }

 private:
  Column errors(const Column& y, const Column& got, int64_t first) const {
    if (is_float(truth_.dtype()) || byte_width(truth_.dtype()) < 8) return (got - y).abs();
    Column error(y.size());
    for (int64_t i = 0; i < y.size(); ++i) {
      const uint64_t a = truth_.as<uint64_t>()[first + i];
      const uint64_t b = got_.as<uint64_t>()[first + i];
      error[i] =
          y[i] == got[i] ? static_cast<double>(std::min(a - b, b - a)) : std::abs(got[i] - y[i]);
      if (truth_.dtype() == DType::string) error[i] = a == b ? 0 : 1;
    }
    return error;
  }

  static void add_element(int64_t at, double y, double got, double error, double envelope,
                          PartialScore& total) {
    if (error == 0) return;
    if (error > total.max_abs_error && std::isfinite(got - y)) {
      total.max_abs_error = error;
      total.max_error_at = at;
    }
    const double value = error / envelope;
    if (value > kScoreLimit) total.wrong.push_back(at);
    if (value > kScoreLimit * kScoreLimit) ++total.far_out;
    if (value > total.worst) {
      std::tie(total.worst, total.worst_at, total.got, total.truth, total.envelope) =
          std::tie(value, at, got, y, envelope);
    }
  }

  void add_special(int64_t at, double y, double got, double error, double envelope,
                   PartialScore& total) const {
    if ((open_ && open_.as<uint8_t>()[at] != 0) || (std::isfinite(y) && std::isinf(envelope))) {
      ++total.left_out;
      return;
    }
    if (std::isnan(y) && std::isnan(got)) return;
    ++total.checked;
    if (!std::isfinite(y)) return add_element(at, y, got, got == y ? 0 : HUGE_VAL, 0, total);
    if (std::isnan(envelope)) envelope = relative_ * std::abs(y) + floor_;
    total.weighted_envelopes += envelope * std::abs(y);
    total.squares += y * y;
    if (!std::isfinite(got)) {
      // Rounding may carry a result over the edge of the range.
      const double to_edge = std::abs(std::copysign(highest(held_as_), got) - y);
      error = std::isinf(got) && to_edge < kScoreLimit * envelope ? to_edge : HUGE_VAL;
    }
    add_element(at, y, got, error, envelope, total);
  }

  Tensor truth_;
  Tensor got_;
  Tensor sigma_;
  Tensor open_;
  DType held_as_;
  double relative_ = 0;
  double floor_ = 0;
};

bool same_structure(const Tensor& a, const Tensor& b) {
  if (a.is_list() != b.is_list()) return false;
  if (!a.is_list()) return a.dtype() == b.dtype() && a.dims() == b.dims();
  return std::equal(a.items().begin(), a.items().end(), b.items().begin(), b.items().end(),
                    same_structure);
}

}  // namespace

Allowance allowance_for(DType dtype, const Envelope& envelope, const Criteria& criteria) {
  Allowance allowance;
  const DType type = criteria.precision.type_for(dtype);
  if (criteria.tolerance) {
    allowance.floor = criteria.tolerance->atol / kScoreLimit;
    allowance.relative = criteria.tolerance->rtol / kScoreLimit;
  } else if (is_float(type) && bit_width(type) >= 16) {
    const double u = criteria.precision.roundoff_for(dtype);
    if (envelope.is_rounded || type != dtype) allowance.relative = u / 2;
    // The reference did not round to that type, so this is only for the backend's own storage.
    if (criteria.precision.halves(dtype)) allowance.relative = u / 4;
    // float16's subnormals are not small, so they get no more room than a flush needs.
    allowance.floor = smallest_normal(type) * (type == DType::f16 ? 1 / kScoreLimit : 2);
  }
  return allowance;
}

std::string describe_mismatch(const Tensor& truth, const Tensor& got) {
  if (!got) return "it is missing";
  if (same_structure(truth, got)) return "";
  if (truth.is_list() && to_string(truth) == to_string(got)) return "its items have other shapes";
  return fmt::format("it is {}, not {}", got, truth);
}

Tensor flattened(const Tensor& value) {
  if (!value.is_list()) return value;
  std::string bytes;
  DType dtype = DType::f32;
  for (const Tensor& item : value.items()) {
    const Tensor part = flattened(item);
    bytes += part.bytes().view;
    if (part.size() > 0) dtype = part.dtype();
  }
  const Dim count = std::ssize(bytes) / byte_width(dtype);
  return Tensor::over(dtype, {count}, Bytes::of(std::move(bytes)));
}

Score score(const Tensor& truth, const Tensor& got, const Envelope& envelope,
            const Criteria& criteria) {
  PartialScore total;
  total.mismatch = describe_mismatch(truth, got);
  if (!total.mismatch.empty()) return total;
  const Scorer scorer(truth, got, envelope, criteria);
  std::vector<PartialScore> parts((scorer.size() + kScoreChunk - 1) / kScoreChunk);
  parallel_for(std::ssize(parts), 4 * kScoreChunk, [&](int64_t first, int64_t last) {
    for (int64_t part = first; part < last; ++part) {
      const int64_t end = std::min(scorer.size(), (part + 1) * kScoreChunk);
      for (int64_t at = part * kScoreChunk; at < end; at += kBlockSize) {
        scorer.add_block(at, std::min<int64_t>(kBlockSize, end - at), parts[part]);
      }
    }
  });
  for (const PartialScore& part : parts) total.absorb(part);
  // A mean of limit·envelope/|y|, weighted by y², so some element does at least that well.
  if (total.squares > 0 && std::isfinite(total.squares)) {
    total.resolution = kScoreLimit * total.weighted_envelopes / total.squares;
  }
  return total;
}

}  // namespace assay
