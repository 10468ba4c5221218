#include "kernels/fixed/rounded.h"

#include <cmath>

#include "kernels/blocks.h"

namespace assay {
namespace {

double within_int32(double x) { return std::isnan(x) ? 0 : std::clamp(x, -0x1p31, 0x1p31 - 1); }

}  // namespace

int64_t nearest_away(double x) {
  const double held = within_int32(x);
  const auto whole = static_cast<int64_t>(held);
  return whole + static_cast<int64_t>(2 * (held - static_cast<double>(whole)));
}

int64_t nearest_even(double x) { return std::llrint(within_int32(x)); }

Bounded Bounded::whole(const Affine& affine) {
  return {affine, static_cast<int64_t>(lowest(affine.dtype)),
          static_cast<int64_t>(highest(affine.dtype))};
}

Bounded Bounded::between(const Affine& affine, float low, float high) {
  const Bounded all = whole(affine);
  const auto end = [&](float real, int64_t otherwise) {
    return std::isinf(real) ? otherwise : all.place(nearest_away(real / affine.scale));
  };
  return {affine, end(low, all.low), end(high, all.high)};
}

Ideal ideal_of_elements(const Call& call, const Bounded& to,
                        const std::function<Steps(double, double, int64_t)>& element) {
  const Dims& dims = call.out[0].dims();
  Ideal ideal{{}, Tensor::allocate(DType::f64, dims)};
  double* slack = ideal.slack.as_mutable<double>().data();
  const auto fill = [&](const RealBlocks& blocks) {
    for (size_t i = 0; i < blocks.out.size(); ++i) {
      const int64_t at = blocks.first + static_cast<int64_t>(i);
      const Steps steps = element(blocks.in[0][i], call.in.size() > 1 ? blocks.in[1][i] : 0, at);
      blocks.out[i] = to.place(steps.real);
      // Far outside the range, every kernel saturates alike.
      const double beyond =
          std::abs(steps.real + static_cast<double>(to.zero_point) - blocks.out[i]);
      slack[at] = steps.slack > beyond ? steps.slack - beyond : 0;
    }
  };
  ideal.real = map_reals(call.in, DType::f64, dims, fill, 8);
  return ideal;
}

}  // namespace assay
