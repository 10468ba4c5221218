// Scores a result against stored bounds.
#include <algorithm>
#include <cmath>

#include "compare/bounds.h"
#include "kernels/blocks.h"

namespace assay {
namespace {

template <class Integer>
bool lies_between(const std::array<Tensor, 4>& tensors, int64_t at) {
  const Integer got = tensors[3].as<Integer>()[at];
  return tensors[1].as<Integer>()[at] <= got && got <= tensors[2].as<Integer>()[at];
}

}  // namespace

Score score_by_bounds(const Expectation& expected, const Tensor& got) {
  Score total;
  total.mismatch = describe_mismatch(expected.value, got);
  if (!total.mismatch.empty()) return total;
  const std::array tensors{flattened(expected.value), flattened(expected.low),
                           flattened(expected.high), flattened(got)};
  const DType dtype = tensors[0].dtype();
  const bool is_wide_integer = !is_float(dtype) && byte_width(dtype) == 8;
  const bool has_range = !is_float(dtype) && dtype != DType::string;
  const double least = has_range ? lowest(dtype) : -HUGE_VAL;
  const double most = has_range ? highest(dtype) : HUGE_VAL;
  double weighted_reach = 0;
  double squares = 0;

  const auto add = [&](int64_t at, double y, double low, double high, double value) {
    total.left_out += low == least && high == most ? 1 : 0;
    if ((low == least && high == most) || (std::isnan(low) && std::isnan(value))) return;
    ++total.checked;
    if (std::isfinite(high - low)) {
      weighted_reach += std::max(high - y, y - low) * std::abs(y);
      squares += y * y;
    }
    bool is_inside = low <= value && value <= high;
    if (is_wide_integer) {
      is_inside = dtype == DType::u64 ? lies_between<uint64_t>(tensors, at)
                                      : lies_between<int64_t>(tensors, at);
    }
    if (!is_inside) total.wrong.push_back(at);
    const double error = std::abs(value - y);
    if (std::isfinite(error) && error > total.max_abs_error) {
      std::tie(total.max_abs_error, total.max_error_at) = std::tie(error, at);
    }
    double points = kScoreLimit * error / (value < y ? y - low : high - y);
    if (std::isnan(points)) points = is_inside ? 0 : HUGE_VAL;
    if (points > total.worst) std::tie(total.worst, total.worst_at) = std::tie(points, at);
  };
  all_blocks(tensors, tensors[0].dims(), [&](const RealBlocks& blocks) {
    for (int64_t i = 0; i < std::ssize(blocks.out); ++i) {
      add(blocks.first + i, blocks.in[0][i], blocks.in[1][i], blocks.in[2][i], blocks.in[3][i]);
    }
    return true;
  });
  if (squares > 0 && std::isfinite(squares)) total.resolution = weighted_reach / squares;
  return total;
}

}  // namespace assay
