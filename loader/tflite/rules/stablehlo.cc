// The StableHLO operators that LiteRT runs, and the two builtins that are modelled on them.
#include <algorithm>
#include <optional>

#include "loader/tflite/rules.h"
#include "lower/indexing.h"

namespace assay::tflite {
namespace {

// Their tables are in the second union of options, and their lists hold int64.
// clang-format off
namespace stablehlo_gather_field { enum : uint8_t { kOffsetDims = 0, kCollapsedSliceDims = 1, kStartIndexMap = 2, kIndexVectorDim = 3, kSliceSizes = 4 }; }
namespace stablehlo_scatter_field { enum : uint8_t { kUpdateWindowDims = 1, kInsertedWindowDims = 2, kScatterDimsToOperandDims = 3, kIndexVectorDim = 4,
                                                     kUpdateComputationSubgraphIndex = 6 }; }
namespace stablehlo_pad_field { enum : uint8_t { kEdgePaddingLow = 0, kEdgePaddingHigh = 1, kInteriorPadding = 2 }; }
namespace stablehlo_reduce_window_field { enum : uint8_t { kWindowDimensions = 0, kWindowStrides = 1, kBaseDilations = 2, kWindowDilations = 3, kPadding = 4,
                                                           kBodySubgraphIndex = 5 }; }
namespace reduce_window_field { enum : uint8_t { kReduceFunction = 0 }; }
// clang-format on

Dims listed_option(const LiteNode& node, int field) {
  return node.info().options.numbers<int64_t>(field);
}

/// `width` numbers for each axis of `x`, none below `least`. An empty list means `otherwise`.
Dims for_each_axis(Dims list, Expr x, Dim least, Dim otherwise, int width = 1) {
  const auto count = static_cast<size_t>(x.rank()) * width;
  if (list.empty()) list.assign(count, otherwise);
  require(list.size() == count &&
              std::ranges::all_of(list, [&](Dim one) { return one >= least && one <= INT32_MAX; }),
          "{} does not suit the axes of {}", list_text(list), x.type());
  return list;
}

Expr pad_axis(Expr x, int axis, const Operand& before, const Operand& after, Expr fill) {
  return x.builder().emit(Pad{{axis}}, {x, fill, sizes(x.builder(), {before, after})});
}

/// Puts `steps[axis] - 1` cells of `fill` between neighbours.
Expr dilated(Expr x, const Dims& steps, Expr fill) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    const auto gap = static_cast<double>(steps[axis] - 1);
    if (gap == 0) continue;
    const Expr spaced = pad_axis(unsqueeze(x, {axis + 1}), axis + 1, 0.0, gap, fill);
    x = slice(merge_axes(spaced, axis, axis + 2), axis, 0.0, -gap);
  }
  return x;
}

/// A negative amount crops, even into the padding of the other side.
Expr edged(Expr x, const Dims& before, const Dims& after, Expr fill) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    const auto low = static_cast<double>(before[axis]);
    const auto high = static_cast<double>(after[axis]);
    if (low > 0 || high > 0) x = pad_axis(x, axis, std::max(low, 0.0), std::max(high, 0.0), fill);
    if (low < 0 || high < 0) x = slice(x, axis, std::max(-low, 0.0), high < 0 ? high : kToTheEnd);
  }
  return x;
}

Expr stablehlo_pad(LiteNode& node) {
  using namespace stablehlo_pad_field;
  const Expr x = node.input(0);
  const Expr fill = node.input(1);
  Dims steps = for_each_axis(listed_option(node, kInteriorPadding), x, 0, 0);
  for (Dim& step : steps) ++step;
  return edged(dilated(x, steps, fill),
               for_each_axis(listed_option(node, kEdgePaddingLow), x, INT32_MIN, 0),
               for_each_axis(listed_option(node, kEdgePaddingHigh), x, INT32_MIN, 0), fill);
}

/// What a subgraph of one operator makes of its two inputs. Nothing if it gives the second.
Combine combination_of(const LiteNode& node, int field) {
  const SubgraphInfo& body = node.subgraph(node.info().options.scalar<int32_t>(field));
  if (body.operators.empty() && body.inputs.size() == 2 &&
      body.outputs == std::vector{body.inputs[1]}) {
    return {};
  }
  using enum Reduction;
  const std::pair<std::string_view, Reduction> known[] = {
      {"ADD", sum}, {"MUL", product}, {"MULTIPLY", product}, {"MAXIMUM", max}, {"MINIMUM", min},
      {"AND", min}, {"OR", max}};
  for (const auto& [name, reduction] : known) {
    if (body.operators.size() != 1 ||
        !std::ranges::is_permutation(body.operators[0].inputs, body.inputs))
      break;
    const std::string& op = body.operators[0].op;
    const bool is_logical = name == "AND" || name == "OR";
    if (is_logical && node.input(0).dtype() != DType::boolean) continue;
    if (op == name || op == fmt::format("STABLEHLO_{}", name) ||
        op == fmt::format("LOGICAL_{}", name)) {
      return reduction;
    }
  }
  unsupported("its subgraph must be one sum, product, maximum or minimum of its inputs");
}

Expr reduce_windows(Reduction reduction, Expr x, Expr initial, const Dims& extents,
                    const Dims& strides, const Dims& dilations) {
  const Dims size = for_each_axis(extents, x, 1, 0);
  const Dims stride = for_each_axis(strides, x, 1, 1);
  const Dims dilation = for_each_axis(dilations, x, 1, 1);
  const auto spaced = [&](Expr count, Dim step) { return iota(count) * static_cast<double>(step); };
  // Each window becomes axes of its own, so that one reduction sees all of its cells.
  Dims within;
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    const auto span = static_cast<double>((size[axis] - 1) * dilation[axis] + 1);
    const Expr count = binary(Operation::floor_divide, size_of(x, axis) - span,
                              static_cast<double>(stride[axis])) +
                       1;
    const Expr taps = spaced(integers(x.builder(), {size[axis]}), dilation[axis]);
    x = gather(x, unsqueeze(spaced(count, stride[axis]), {1}) + taps, axis);
    within.insert(within.begin(), 2L * axis + 1);
  }
  const Expr windows = unsqueeze(reduce(reduction, x, within), {0});
  return reduce(reduction, concat({broadcast(reshape(initial, {}), shape_of(windows)), windows}, 0),
                {0});
}

Expr stablehlo_reduce_window(LiteNode& node) {
  using namespace stablehlo_reduce_window_field;
  const Combine reduction = combination_of(node, kBodySubgraphIndex);
  if (!reduction) unsupported("its subgraph combines nothing");
  const Expr x = node.input(0);
  const Expr initial = node.input(1);
  const Dims pairs = for_each_axis(listed_option(node, kPadding), x, INT32_MIN, 0, 2);
  Dims edges[2];
  for (size_t i = 0; i < pairs.size(); ++i) edges[i % 2].push_back(pairs[i]);
  const Expr spread =
      dilated(x, for_each_axis(listed_option(node, kBaseDilations), x, 1, 1), initial);
  return reduce_windows(*reduction, edged(spread, edges[0], edges[1], initial), initial,
                        listed_option(node, kWindowDimensions), listed_option(node, kWindowStrides),
                        listed_option(node, kWindowDilations));
}

Expr reduce_window(LiteNode& node) {
  using enum Reduction;
  constexpr Reduction kByCode[] = {sum, product, min, max, min, max};
  const auto code = node.info().options.scalar<int32_t>(reduce_window_field::kReduceFunction);
  require(code >= 1 && code <= std::ssize(kByCode), "there is no reduction {}", code);
  return reduce_windows(kByCode[code - 1], node.input(0), node.input(1), node.constant_integers(2),
                        node.constant_integers(3), node.constant_integers(4));
}

/// How a gather's result, or a scatter's updates, lie in the operand.
struct WindowLayout {
  Dims window_axes;     // of the result; its other axes are those of the indices
  Dims collapsed_axes;  // of the operand, which no window axis runs along
  Dims indexed_axes;    // of the operand, one for each element of an index
  int64_t index_axis = 0;
};

/// The position along each axis of `x` of each element of the windows, which have these `extents`.
Exprs coordinates_of(Expr x, Expr indices, const WindowLayout& layout, const Dims& extents,
                     bool clamps) {
  indices = convert(indices, DType::i64);
  if (layout.index_axis == indices.rank()) indices = unsqueeze(indices, {-1});
  const int rank = indices.rank() - 1 + static_cast<int>(layout.window_axes.size());
  const Dims window_axes = normalize_axes(layout.window_axes, rank);
  const Dims collapsed = normalize_axes(layout.collapsed_axes, x.rank());
  const Dims indexed = normalize_axes(layout.indexed_axes, x.rank());
  require(extents.size() == window_axes.size() &&
              std::ssize(window_axes) + std::ssize(collapsed) == x.rank() &&
              may_equal(indices.dim(layout.index_axis), std::ssize(indexed)),
          "its axes do not suit {} and {}", x.type(), indices.type());
  Exprs coordinates;
  for (int axis = 0, next = 0; axis < x.rank(); ++axis) {
    const bool is_collapsed = std::ranges::count(collapsed, axis) > 0;
    const Dim extent = is_collapsed ? 1 : extents[next];
    require(extent >= 0 && extent <= x.known_dim(axis), "a window of {} does not fit axis {} of {}",
            extent, axis, x.type());
    Expr position = x.builder().constant(Tensor::scalar(DType::i64, 0));
    if (const auto found = std::ranges::find(indexed, axis); found != indexed.end()) {
      position = unsqueeze(pick(indices, layout.index_axis, found - indexed.begin()), window_axes);
      if (clamps) position = clamp(position, 0.0, static_cast<double>(x.dim(axis) - extent));
    }
    if (!is_collapsed) {
      position =
          position + along_axis(iota(integers(x.builder(), {extent})), window_axes[next++], rank);
    }
    coordinates.push_back(position);
  }
  return coordinates;
}

Expr row_major(Expr x, const Exprs& coordinates) {
  Expr place = x.builder().constant(Tensor::scalar(DType::i64, 0));
  for (int axis = 0; axis < x.rank(); ++axis) {
    place = place * static_cast<double>(x.dim(axis)) + coordinates[axis];
  }
  return place;
}

Expr stablehlo_gather(LiteNode& node) {
  using namespace stablehlo_gather_field;
  const Expr x = node.input(0);
  const WindowLayout layout{
      listed_option(node, kOffsetDims), listed_option(node, kCollapsedSliceDims),
      listed_option(node, kStartIndexMap), node.info().options.scalar<int64_t>(kIndexVectorDim)};
  const Dims slice_sizes = for_each_axis(listed_option(node, kSliceSizes), x, 0, 0);
  Dims extents;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(layout.collapsed_axes, axis) == 0) extents.push_back(slice_sizes[axis]);
  }
  return gather(reshape(x, {-1}),
                row_major(x, coordinates_of(x, node.input(1), layout, extents, true)));
}

/// Updates that fall outside the operand go to a spare element, which is then cut off.
Expr stablehlo_scatter(LiteNode& node) {
  using namespace stablehlo_scatter_field;
  if (node.input_count() > 3) unsupported("it is supported only on one operand");
  const Combine combine = combination_of(node, kUpdateComputationSubgraphIndex);
  const Expr x = node.input(0);
  const Expr updates = node.input(2);
  node.promise(0, x.shape());
  const WindowLayout layout{listed_option(node, kUpdateWindowDims),
                            listed_option(node, kInsertedWindowDims),
                            listed_option(node, kScatterDimsToOperandDims),
                            node.info().options.scalar<int64_t>(kIndexVectorDim)};
  Dims extents;
  for (const int64_t axis : layout.window_axes) extents.push_back(updates.known_dim(axis));
  const Exprs coordinates = coordinates_of(x, node.input(1), layout, extents, false);
  Expr places = row_major(x, coordinates);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Expr at = coordinates[axis];
    places = select((at >= 0.0) & (at < static_cast<double>(x.dim(axis))), places, -1);
  }
  const Expr flat = scatter_nd(pad(reshape(x, {-1}), 0, 0.0, 1), reshape(places, {-1, 1}),
                               reshape(updates, {-1}), combine);
  return reshape(slice(flat, 0, 0.0, -1), {shape_of(x)});
}

}  // namespace

void add_stablehlo_rules(Rules& rules) {
  rules.add(
      "DILATE",
      [](LiteNode& node) {
        const Expr x = node.input(0);
        node.promise(0, Shape::of_rank(x.rank()));
        return dilated(x, for_each_axis(node.constant_integers(1), x, 1, 1), node.input(2));
      },
      Serves::same_scale);
  rules.add("REDUCE_WINDOW", reduce_window);
  rules.add("STABLEHLO_GATHER", stablehlo_gather, Serves::same_scale);
  rules.add("STABLEHLO_PAD", stablehlo_pad, Serves::same_scale);
  rules.add("STABLEHLO_REDUCE_WINDOW", stablehlo_reduce_window);
  rules.add("STABLEHLO_SCATTER", stablehlo_scatter);
}

}  // namespace assay::tflite
