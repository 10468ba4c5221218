// Faults in the padding and placing of a sliding window.
#include <algorithm>
#include <cmath>

#include "harness/explain/causes.h"
#include "harness/explain/steps.h"
#include "kernels/blocks.h"
#include "kernels/elementwise/binary.h"
#include "kernels/elementwise/quantize.h"
#include "kernels/fixed/rescale.h"
#include "kernels/linear/conv.h"
#include "kernels/movement/pad.h"
#include "kernels/reduction/pool.h"

namespace assay::diagnosis {
namespace {

constexpr std::pair<Border, const char*> kBorders[] = {
    {Border::edge, "repeated the edge"},
    {Border::reflect, "were a reflection"},
    {Border::symmetric, "were a reflection that repeats the edge"},
    {Border::wrap, "wrapped around"},
    {Border::constant, "held 0"}};

/// What a raw 0 becomes in the data of a step, if a zero point was taken from it.
std::optional<double> centred_zero(const Trace& trace, int step) {
  const int source = trace.producer(trace.node(step).inputs[0]);
  if (source == kNone) return std::nullopt;
  const Op& op = trace.op(source);
  if (op.as<Centre>() == nullptr && op.as<Dequantize>() == nullptr) return std::nullopt;
  Tensors in = trace.operands(source);
  in[0] = filled_like(in[0], 0);
  return evaluate(op, in).at(0);
}

/// `op` has its padding spelled out, and its windows start at `first_axis`.
template <class Windowed>
void guess_padding(Search& search, int step, const Windowed& op, int first_axis) {
  const int count = static_cast<int>(op.windows.size());
  Windowed unpadded = op;
  Dims amounts(2 * count);
  for (int i = 0; i < count; ++i) {
    amounts[i] = std::exchange(unpadded.windows[i].before, 0);
    amounts[count + i] = std::exchange(unpadded.windows[i].after, 0);
  }
  if (std::ranges::max(amounts) == 0) return;
  const auto attempt = [&](const std::string& text, Border border, double fill) {
    Change change = on_operand(step, 0, [&](const Tensor& x) {
      return evaluate_as(Pad{axis_range(first_axis, first_axis + count), border},
                         {x, Tensor::scalar(x.dtype(), fill), Tensor::of_sizes(amounts)});
    });
    change.op = make_op(unpadded);
    search.try_change({"padding", "the padding " + text}, change);
  };
  for (const auto& [border, text] : kBorders) attempt(text, border, 0);
  if (const auto zero = centred_zero(search.trace, step))
    attempt("held 0, not the zero point", Border::constant, *zero);
}

template <class Windowed>
void guess_placing(Search& search, int step, const Windowed& op, int first_axis) {
  const int count = static_cast<int>(op.windows.size());
  for (const int by : {1, -1}) {
    for (int only = 0; only <= count; ++only) {
      Windowed other = op;
      int moved = 0;
      for (int i = 0; i < count; ++i) {
        Window& window = other.windows[i];
        if ((only < count && i != only) || window.size == 1) continue;
        window.before -= by;
        window.after = std::max<Dim>(window.after + by, 0);
        ++moved;
      }
      if (moved < (only < count ? 1 : 2)) continue;
      const std::string axis =
          only < count ? fmt::format("axis {}", first_axis + only) : "each axis";
      search.try_change({"shifted_index",
                         fmt::format("the window began one place {} on {}, with its padding moved",
                                     by > 0 ? "later" : "earlier", axis)},
                        {step, {}, make_op(other)});
    }
  }
  Windowed dense = op;
  for (Window& window : dense.windows) {
    const Dim shrinkage = window.span() - window.size;
    window = {window.size, window.stride, 1, window.before - shrinkage / 2,
              window.after - (shrinkage + 1) / 2};
  }
  if (std::ranges::any_of(op.windows, [](const Window& window) { return window.dilation > 1; })) {
    search.try_change({"attribute", "the window had no dilation"}, {step, {}, make_op(dense)});
  }
}

template <class Windowed>
Windowed guess_geometry(Search& search, int step, Windowed op, int first_axis) {
  const Tensor& x = search.trace.value(search.trace.node(step).inputs[0]);
  for (size_t i = 0; i < op.windows.size(); ++i)
    op.windows[i] = op.windows[i].placed(x.dims()[first_axis + i]);
  guess_placing(search, step, op, first_axis);
  guess_padding(search, step, op, first_axis);
  return op;
}

void guess_divisor(Search& search, int step, const Pool& op) {
  const Trace& trace = search.trace;
  Pool other = op;
  other.counts_padding = !op.counts_padding;
  search.try_change({"padding", op.counts_padding ? "the average did not count the padding"
                                                  : "the average counted the padding"},
                    {step, {}, make_op(other)});
  Pool sums = op;
  sums.pooling = Pooling::sum;
  double cells = 1;
  for (const Window& window : op.windows) cells *= static_cast<double>(window.size);
  search.try_change({"padding", "every average were divided by the full size of the window"},
                    {step, {}, make_op(sums), [cells](const Tensor& y, const Tensors&) {
                       return mapped(y, [cells](double sum) { return sum / cells; });
                     }});
  const int source = trace.producer(trace.node(step).inputs[0]);
  if (source == kNone || trace.op(source).as<Pad>() == nullptr) return;
  const auto by_real_cells = [&](const Tensor& y, const Tensors&) {
    Tensors in = trace.operands(source);
    in[0] = filled_like(in[0], 1);
    const Tensor share = evaluate_as(op, {evaluate(trace.op(source), in)});
    return map_elements(y.dtype(), std::divides<>(), y, share);
  };
  search.try_change({"padding", "the average did not count the cells that the pad adds"},
                    {step, {}, {}, by_real_cells});
}

}  // namespace

void guess_at_windows(Search& search, int step) {
  const Trace& trace = search.trace;
  const Op& op = trace.op(step);
  if (const auto* conv = op.as<Conv>()) {
    Conv sized = *conv;
    const Tensor& filter = trace.value(trace.node(step).inputs[1]);
    const int first = conv->filter == FilterLayout::oihw   ? 2
                      : conv->filter == FilterLayout::ohwi ? 1
                                                           : 0;
    for (size_t i = 0; i < sized.windows.size(); ++i)
      sized.windows[i].size = filter.dims()[first + i];
    guess_geometry(search, step, sized, conv->channels_last ? 1 : 2);
  } else if (const auto* pool = op.as<Pool>()) {
    const Pool placed = guess_geometry(search, step, *pool, 0);
    if (pool->pooling == Pooling::average) guess_divisor(search, step, placed);
  } else if (const auto* pad = op.as<Pad>()) {
    const auto attempt = [&](const std::string& text, Border border, double fill) {
      Change change = on_operand(step, 1, [fill](const Tensor& x) { return filled_like(x, fill); });
      change.op = make_op(Pad{pad->axes, border});
      search.try_change({"padding", "the padding " + text}, change);
    };
    attempt("held minus infinity, so that no maximum saw it", Border::constant, -HUGE_VAL);
    for (const auto& [border, text] : kBorders) attempt(text, border, 0);
    search.try_change({"padding", "the padding before and after were swapped"},
                      on_operand(step, 2, [](const Tensor& x) {
                        Dims amounts = x.ints();
                        std::rotate(amounts.begin(), amounts.begin() + x.size() / 2, amounts.end());
                        return Tensor::of_sizes(amounts);
                      }));
  }
}

}  // namespace assay::diagnosis
