// Faults in which a step is the operator next door: another axis, rule or function.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "harness/explain/causes.h"
#include "harness/explain/changed_step.h"
#include "harness/explain/numbers.h"
#include "harness/explain/steps.h"
#include "harness/report.h"
#include "kernels/blocks.h"
#include "kernels/elementwise/binary.h"
#include "kernels/elementwise/convert.h"
#include "kernels/elementwise/unary.h"
#include "kernels/fixed/rescale.h"
#include "kernels/indexing/gather.h"
#include "kernels/indexing/gather_elements.h"
#include "kernels/movement/movement.h"
#include "kernels/reduction/arg_reduce.h"
#include "kernels/reduction/cumulative.h"
#include "kernels/reduction/normalize.h"
#include "kernels/reduction/reduce.h"
#include "kernels/sampling/resample.h"
#include "kernels/sampling/sample.h"

namespace assay::diagnosis {
namespace {

/// The guesses at one step.
struct Neighbours {
  Search& search;
  int step;
  const Op& op = search.trace.op(step);
  const Tensors in = search.trace.operands(step);

  void other_op(const char* kind, const OpPtr& other) const {
    if (other->attributes() == op.attributes()) return;
    const bool is_function = op.attributes().starts_with(name_of(op));
    const std::string text = is_function
                                 ? fmt::format("the {} were {}", name_of(op), other->attributes())
                                 : fmt::format("the {} had ({}), not ({})", op.name(),
                                               other->attributes(), op.attributes());
    search.try_change({kind, text}, {step, {}, other});
  }

  template <class T, class Field>
  void vary(const char* kind, Field T::*field, const std::vector<Field>& values) const {
    const T* own = op.as<T>();
    for (size_t i = 0; own != nullptr && i < values.size(); ++i) {
      T other = *own;
      other.*field = values[i];
      other_op(kind, make_op(std::move(other)));
    }
  }

  /// Every value of an enumeration up to `last`, or both of a flag.
  template <class T, class Field>
  void vary_up_to(const char* kind, Field T::*field, Field last) const {
    std::vector<Field> values;
    for (int i = 0; i <= static_cast<int>(last); ++i) values.push_back(static_cast<Field>(i));
    vary(kind, field, values);
  }

  /// The result as a function of the first operand.
  Change formula(std::function<double(double)> function) const {
    return {step, {}, {}, [function = std::move(function)](const Tensor& y, const Tensors& x) {
              return map_elements(y.dtype(), function, x[0]);
            }};
  }

  void axes() const {
    const int rank = in[0].rank();
    std::vector<Dims> sets;
    for (int axis = rank; axis-- > 0;) {
      sets.push_back({axis});
      if (axis + 1 < rank) sets.push_back(axis_range(axis, rank));
    }
    vary("axis", &Softmax::axes, sets);
    vary("axis", &Normalize::axes, sets);
    vary("axis", &Reduce::axes, sets);
    const Dims each = axis_range(0, rank);
    vary("axis", &Cumulative::axis, each);
    vary("axis", &ArgReduce::axis, each);
    vary("axis", &Gather::axis, each);
    vary("axis", &GatherAlong::axis, each);
    vary("axis", &Concat::axis, each);
    if (const auto* transpose = op.as<Transpose>()) {
      Dims inverse(rank);
      for (int i = 0; i < rank; ++i) inverse[normalize_axis(transpose->order[i], rank)] = i;
      vary("transposed", &Transpose::order, {inverse, Dims(each.rbegin(), each.rend())});
    }
  }

  void flags() const {
    vary_up_to("attribute", &Reduce::keep_axes, true);
    vary_up_to("function", &Reduce::reduction, Reduction::min);
    vary_up_to("function", &Softmax::log, true);
    vary_up_to("attribute", &Normalize::centre, true);
    vary_up_to("attribute", &Cumulative::exclusive, true);
    vary_up_to("attribute", &Cumulative::reverse, true);
    vary_up_to("attribute", &ArgReduce::last_of_ties, true);
    vary_up_to("saturation", &Convert::saturate, true);
    vary_up_to("function", &Compare::relation, Relation::less_equal);
    vary_up_to("coordinates", &Sample::units, GridUnits::edges);
    vary_up_to("padding", &Sample::outside, Outside::reflection);
    if (search.trace.rounding_step() != step)
      vary_up_to("rounding", &Rounded::rounding, Rounding::xnnpack);
    const auto* resample = op.as<Resample>();
    if (resample == nullptr) return;
    vary_up_to("coordinates", &Resample::coordinates, Coordinates::align_corners);
    vary_up_to("coordinates", &Resample::nearest, Nearest::ceil);
    vary_up_to("attribute", &Resample::antialias, true);
    vary_up_to("attribute", &Resample::exclude_outside, true);
    vary("attribute", &Resample::filter,
         {{Interpolation::nearest},
          {Interpolation::linear},
          {Interpolation::cubic},
          {Interpolation::cubic, -0.5}});
    // The rule of old runtimes differs in both at once.
    Resample old = *resample;
    old.coordinates = Coordinates::asymmetric;
    old.nearest = Nearest::floor;
    other_op("coordinates", make_op(old));
  }

  void binary(const Binary& own) const {
    using enum Operation;
    constexpr std::pair<Operation, Operation> kPairs[] = {{add, subtract},
                                                          {multiply, divide},
                                                          {divide, floor_divide},
                                                          {remainder, floor_remainder},
                                                          {max, min},
                                                          {shift_left, shift_right}};
    for (const auto& [a, b] : kPairs) {
      if (own.operation == a || own.operation == b)
        other_op("function", make_op(Binary{own.operation == a ? b : a}));
    }
  }

  void unary(const Unary& own) const {
    using enum Function;
    const std::vector<std::vector<Unary>> families = {
        {{floor}, {ceil}, {trunc}, {round_even}, {round_away}},
        {{sigmoid}, {hard_sigmoid, 0.2, 0.5}, {hard_sigmoid, 1.0 / 6, 0.5}, {tanh}},
        {{gelu},
         {gelu_tanh},
         {swish, 1.702},
         {swish},
         {hard_swish},
         {mish},
         {relu},
         {softplus},
         {elu}},
        {{sqrt}, {rsqrt}, {reciprocal}},
        {{exp}, {expm1}},
        {{log}, {log1p}},
        {{sin}, {cos}}};
    for (const std::vector<Unary>& family : families) {
      if (std::ranges::find(family, own.function, &Unary::function) == family.end()) continue;
      for (const Unary& other : family)
        other_op(family[0].function == floor ? "rounding" : "function", make_op(other));
    }
    if (own.function == elu || own.function == celu || own.function == hard_sigmoid ||
        own.function == swish) {
      search.try_fitted({"constant", "alpha were {}, not " + number_text(own.alpha)}, own.alpha,
                        [&](double alpha) {
                          return Change{step, {}, make_op(Unary{own.function, alpha, own.beta})};
                        });
    }
    shortcuts(own.function);
  }

  /// Textbook formulas in float32, which overflow or cancel, and common approximations.
  void shortcuts(Function function) const {
    const auto exp32 = [](double x) { return std::exp(static_cast<float>(x)); };
    const auto naive = [&](const char* text, const std::function<double(double)>& how) {
      search.try_change(
          {"overflow", fmt::format("the {} were computed as {} in float32", name_of(op), text)},
          formula(how));
    };
    if (function == Function::softplus)
      naive("log(1 + exp(x))", [&](double x) { return std::log(1 + exp32(x)); });
    if (function == Function::sigmoid)
      naive("exp(x) / (1 + exp(x))", [&](double x) { return exp32(x) / (1 + exp32(x)); });
    if (function == Function::tanh) {
      naive("(exp(2x) - 1) / (exp(2x) + 1)",
            [&](double x) { return (exp32(2 * x) - 1) / (exp32(2 * x) + 1); });
    }
    if (function == Function::erf) {
      search.try_change(
          {"function", "the erf were the tanh form of GELU"}, formula([](double z) {
            return std::tanh(2 * std::numbers::inv_sqrtpi * z * (1 + 2 * 0.044715 * z * z));
          }));
    }
    if (function != Function::relu) return;
    search.try_fitted({"function", "the relu leaked, with a slope of {}"}, 0, [&](double slope) {
      return formula([slope](double x) { return x < 0 ? x * slope : x; });
    });
  }

  void normalization(const Normalize& own) const {
    search.try_fitted({"epsilon", "epsilon were {}, not " + number_text(own.epsilon)}, own.epsilon,
                      [&](double epsilon) {
                        return Change{step, {}, make_op(Normalize{own.axes, epsilon, own.centre})};
                      });
    search.try_change({"epsilon", "epsilon were 0"},
                      {step, {}, make_op(Normalize{own.axes, 0, own.centre})});
    one_pass_variance(own);
    double count = 1;
    for (const int64_t axis : own.axes) count *= static_cast<double>(in[0].dim(axis));
    const double share = (count - 1) / count;
    search.try_change({"attribute", "the variance were divided by n - 1"},
                      {step,
                       {},
                       make_op(Normalize{own.axes, own.epsilon * share, own.centre}),
                       [share](const Tensor& y, const Tensors&) {
                         return mapped(y, [share](double x) { return x * std::sqrt(share); });
                       }});
  }

  /// Over the last axes, where a row is a run of elements.
  void one_pass_variance(const Normalize& own) const {
    const Dims along = normalize_axes(own.axes, in[0].rank());
    const int first = in[0].rank() - static_cast<int>(along.size());
    if (!own.centre || along.empty() || std::ranges::min(along) != first) return;
    const auto in_float32 = [&](const Tensor& y, const Tensors& x) {
      const int64_t length = product(x[0].dims(), first);
      std::vector<double> values = x[0].doubles();
      for (auto row = values.begin(); row != values.end(); row += length) {
        float sum = 0;
        float squares = 0;
        for (const double value : std::span(row, length)) {
          sum += static_cast<float>(value);
          squares += static_cast<float>(value * value);
        }
        const float mean = sum / static_cast<float>(length);
        const float variance = squares / static_cast<float>(length) - mean * mean;
        for (double& value : std::span(row, length))
          value = (value - mean) / std::sqrt(variance + own.epsilon);
      }
      return Tensor::from_doubles(y.dtype(), y.dims(), values);
    };
    search.try_change({"precision", "the variance were mean(x^2) - mean(x)^2 in float32"},
                      {step, {}, {}, in_float32});
  }

  void softmax(const Softmax& own) const {
    const auto unshifted = [&](const Tensor& y, const Tensors& x) {
      const Tensor powers = evaluate(*make_op(Unary{Function::exp}), {x[0]}, DType::f32);
      const Tensor sums =
          converted(evaluate_as(Reduce{Reduction::sum, own.axes, true}, {powers}), DType::f32);
      const Tensor shares = evaluate_as(Binary{Operation::divide}, {powers, sums});
      return converted(own.log ? evaluate_as(Unary{Function::log}, {shares}) : shares, y.dtype());
    };
    search.try_change({"overflow", "the softmax did not subtract the maximum"},
                      {step, {}, {}, unshifted});
  }

  /// The tail that a vector loop leaves over, on the last of the reduced axes.
  void reduction(const Reduce& own) const {
    if (own.axes.empty()) return;
    const int axis = static_cast<int>(std::ranges::max(normalize_axes(own.axes, in[0].rank())));
    const Dim size = in[0].dim(axis);
    const int64_t stride = product(in[0].dims(), axis + 1);
    const double neutral[] = {0, 0, 1, -HUGE_VAL, HUGE_VAL};
    const auto attempt = [&](const std::string& which, Dim first, Dim last) {
      search.try_change(
          {"dropped_term", fmt::format("the {} of axis {} were left out", which, axis)},
          on_operand(step, 0, [&](const Tensor& x) {
            Tensor result = x.clone();
            for (int64_t outer = 0; outer < x.size(); outer += size * stride) {
              for (int64_t at = outer + first * stride; at < outer + last * stride; ++at) {
                set_element(result, at, neutral[static_cast<int>(own.reduction)]);
              }
            }
            return result;
          }));
    };
    Dim tried = 0;
    for (const Dim tail : {Dim{1}, size % 4, size % 8, size % 16, size % 32}) {
      if (tail <= tried || tail >= size) continue;
      attempt("last " + count_of(tried = tail, "element"), size - tail, size);
    }
    if (size > 1) attempt("first element", 0, 1);
  }

  void conversion() const {
    if (!is_float(in[0].dtype()) || !is_integer(search.trace.result(step).dtype())) return;
    search.try_change({"rounding", "the cast rounded to the nearest"},
                      formula([](double x) { return std::nearbyint(x); }));
    search.try_change({"rounding", "the cast rounded down"},
                      formula([](double x) { return std::floor(x); }));
  }

  void zero_point(int64_t own) const {
    for (const int64_t other : {own - 1, own + 1, -own, own - 128, own + 128}) {
      if (other == own || other == 0) continue;
      search.try_change({"constant", fmt::format("the zero point of {} were {}, not {}",
                                                 operand_text(search.trace, step, 0), other, own)},
                        {step, {}, make_op(Centre{other})});
    }
  }

  void negative_indices() const {
    const auto* gather = op.as<Gather>();
    const int axis =
        normalize_axis(gather != nullptr ? gather->axis : op.as<GatherAlong>()->axis, in[0].rank());
    search.try_change({"shifted_index", "negative indices were taken as 0"},
                      on_operand(step, 1, [](const Tensor& x) {
                        return mapped(x, [](double i) { return std::max(i, 0.0); });
                      }));
    const auto unwrapped = [&](const Tensor& y, const Tensors& x) {
      const Tensor sources = sources_of(op, x);
      const int64_t inner = gather != nullptr ? product(x[0].dims(), axis + 1) : 1;
      Tensor result = y.clone();
      for (int64_t at = 0; at < y.size(); ++at) {
        if (x[1].at(at / inner % x[1].size()) >= 0) continue;
        const int64_t from = sources.int_at(at) - product(x[0].dims(), axis);
        // What lies before the tensor can be anything.
        if (from < 0 && y.size() != search.size()) continue;
        set_element(result, at, from < 0 ? search.got(at) : x[0].at(from));
      }
      return result;
    };
    if (in[0].size() == product(in[0].dims(), axis)) return;
    search.try_change(
        {"shifted_index", "negative indices did not wrap, and read from the row before"},
        {step, {}, {}, unwrapped});
  }

  void skipped() const {
    const Tensor& y = search.trace.result(step);
    if (in[0].size() != y.size() || has_real_value(op)) return;
    const bool keeps_type =
        op.as<Convert>() != nullptr && search.trace.node(step).outputs[0] != search.trace.last();
    const std::string what = op.as<Centre>() != nullptr ? "zero point were not subtracted"
                                                        : name_of(op) + " were skipped";
    search.try_change({"skipped", "the " + what, 0, 1},
                      {step, {}, unchanged_operand(), [&](const Tensor& x, const Tensors&) {
                         return (keeps_type ? x : converted(x, y.dtype())).reshaped(y.dims());
                       }});
  }
};

}  // namespace

void guess_at_attributes(Search& search, int step) {
  const Neighbours guesses{search, step};
  const Op& op = guesses.op;
  if (const auto* own = op.as<Unary>()) guesses.unary(*own);
  if (const auto* own = op.as<Binary>()) guesses.binary(*own);
  if (const auto* own = op.as<Normalize>()) guesses.normalization(*own);
  if (const auto* own = op.as<Softmax>()) guesses.softmax(*own);
  if (const auto* own = op.as<Reduce>()) guesses.reduction(*own);
  if (const auto* own = op.as<Centre>()) guesses.zero_point(own->zero_point);
  if (op.as<Convert>() != nullptr) guesses.conversion();
  if (op.as<Gather>() != nullptr || op.as<GatherAlong>() != nullptr) guesses.negative_indices();
  guesses.axes();
  guesses.flags();
  if (!is_product(op)) guesses.skipped();
}

}  // namespace assay::diagnosis
