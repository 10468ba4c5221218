#include "harness/explain/arithmetic.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "harness/explain/changed_step.h"
#include "harness/explain/numbers.h"
#include "harness/explain/steps.h"
#include "harness/report.h"
#include "kernels/elementwise/binary.h"
#include "kernels/elementwise/convert.h"
#include "kernels/elementwise/quantize.h"
#include "kernels/fixed/rescale.h"
#include "kernels/reduction/normalize.h"
#include "kernels/reduction/pool.h"
#include "kernels/reduction/reduce.h"
#include "kernels/sampling/resampled_axis.h"

namespace assay::diagnosis {
namespace {

constexpr size_t kMostSteps = 16;

/// The positions in `dims` whose index on each axis is one of those listed.
std::vector<int64_t> positions_in(const Dims& dims, const std::vector<Dims>& indices) {
  std::vector<int64_t> positions{0};
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    std::vector<int64_t> longer;
    for (const int64_t outer : positions) {
      for (const int64_t i : indices[axis]) longer.push_back(outer * dims[axis] + i);
    }
    positions = std::move(longer);
  }
  return positions;
}

/// The row of `x` along `axes` through an element of a result, which may lack those axes.
std::vector<int64_t> row_through(const Tensor& x, const Dims& axes, const Tensor& y, int64_t at) {
  const Dims along = normalize_axes(axes, x.rank());
  Dims kept = x.dims();
  for (const int64_t axis : along) kept[axis] = y.size() == x.size() ? kept[axis] : 1;
  std::vector<Dims> indices;
  for (const int64_t i : unravel(at, kept)) indices.push_back({i});
  for (const int64_t axis : along) indices[axis] = axis_range(0, static_cast<int>(x.dim(axis)));
  return positions_in(x.dims(), indices);
}

class Narrator {
 public:
  Narrator(const Trace& trace, int most_terms) : trace_(trace), most_terms_(most_terms) {}
  std::vector<Line> lines;

  void follow(ValueId id, int64_t position) {
    const int step = trace_.producer(id);
    if (step == kNone || !seen_.emplace(id, position).second) return;
    if (is_view(trace_.op(step))) return follow(trace_.node(step).inputs[0], position);
    if (++steps_ > kMostSteps) return;
    const Site site{step, trace_.op(step), trace_.operands(step), trace_.value(id), position};
    Line line{name_of(site.op), "", site.y.at(position)};
    const bool has_list = std::ranges::any_of(site.in, &Tensor::is_list);
    line.text = id == trace_.node(step).outputs[0] && !has_list ? formula(site, line.details)
                                                                : whole_operands(site);
    line.text += " = " + value_text(site.y, position);
    lines.push_back(std::move(line));
  }

 private:
  struct Site {
    int step;
    const Op& op;
    Tensors in;
    const Tensor& y;
    int64_t at;
  };
  using Details = std::vector<std::string>;

  static std::string value_text(const Tensor& x, int64_t position) {
    return is_float(x.dtype()) ? number_text(x.at(position)) : element_text(x, position);
  }

  /// "bias[11] 0.6159". An operand that was just computed goes by its value alone.
  std::string mention(const Site& site, size_t operand, int64_t position, bool follows = false) {
    const ValueId id = trace_.node(site.step).inputs[operand];
    const size_t before = lines.size();
    if (follows) follow(id, position);
    const std::string name = lines.size() == before ? trace_.name(id, position) : "";
    return (name.empty() ? "" : printable(name) + " ") + value_text(site.in[operand], position);
  }

  std::string formula(const Site& site, Details& details) {
    const Op& op = site.op;
    if (is_product(op)) return product_formula(site, details);
    if (const auto* rounded = op.as<Rounded>()) return rounded_formula(site, *rounded, details);
    if (const auto* resample = op.as<Resample>()) return resampled(site, *resample, details);
    if (op.traits().elementwise) return elementwise(site);
    if (const auto* pool = op.as<Pool>()) return pooled(site, *pool, details);
    if (const auto* reduce = op.as<Reduce>()) {
      constexpr const char* kNames[] = {"sum", "mean", "product", "max", "min"};
      return combined(site, kNames[static_cast<int>(reduce->reduction)],
                      row_through(site.in[0], reduce->axes, site.y, site.at), details);
    }
    if (const auto* softmax = op.as<Softmax>()) return softmax_formula(site, *softmax);
    if (const auto* normalize = op.as<Normalize>()) return normalized(site, *normalize);
    return op.traits().moved_operands > 0 && !op.traits().arithmetic ? moved(site)
                                                                     : whole_operands(site);
  }

  std::string whole_operands(const Site& site) const {
    std::string text;
    for (const ValueId id : trace_.node(site.step).inputs) {
      const std::string name = printable(trace_.name(id));
      text += fmt::format("{}{}{}{}", text.empty() ? "" : ", ", name, name.empty() ? "" : " ",
                          trace_.value(id));
    }
    const std::string attributes = printable(site.op.attributes());
    return fmt::format("{}({}{}{})", site.op.name(), text, attributes.empty() ? "" : "; ",
                       attributes);
  }

  /// Lists the largest of `count` terms, or all of them in order if they are few.
  template <class Size, class Text>
  void list_terms(size_t count, const Size& size, const Text& text, Details& details) const {
    std::vector<std::pair<double, size_t>> order;
    for (size_t i = 0; i < count; ++i)
      order.emplace_back(std::isnan(size(i)) ? -HUGE_VAL : -size(i), i);
    const size_t listed = std::min<size_t>(count, most_terms_);
    if (listed < count) std::partial_sort(order.begin(), order.begin() + listed, order.end());
    for (size_t i = 0; i < listed; ++i) details.push_back(text(order[i].second));
    if (listed > 0 && listed < count)
      details.push_back(fmt::format("and {} more", with_commas(count - listed)));
  }

  std::string product_formula(const Site& site, Details& details) {
    const Types out = result_types(site.op, site.in);
    const linear::Factors factors = factors_of(site.op, {site.in, out}, site.at);
    const std::vector<double> products = linear::terms_of(site.in, factors).products;
    double sum = 0;
    for (const double term : products) sum += term;
    const auto factor = [&](size_t operand, int64_t position) {
      // A quantized factor is shown with the zero point that was taken from it.
      const int source = trace_.producer(trace_.node(site.step).inputs[operand]);
      if (source == kNone || trace_.op(source).as<Centre>() == nullptr)
        return mention(site, operand, position);
      const Site centre{source, trace_.op(source), trace_.operands(source), site.in[operand],
                        position};
      const int64_t zero = centre.op.as<Centre>()->zero_point;
      return fmt::format("({} {} {})", mention(centre, 0, position), zero < 0 ? '+' : '-',
                         std::abs(zero));
    };
    const auto text = [&](size_t i) {
      return fmt::format("{} * {} = {}", factor(0, factors.pairs[i].a),
                         factor(1, factors.pairs[i].b), number_text(products[i]));
    };
    list_terms(
        products.size(), [&](size_t i) { return std::abs(products[i]); }, text, details);
    const std::string bias = site.in.size() > 2 ? " + " + mention(site, 2, factors.bias, true) : "";
    return count_of(std::ssize(products), "product") +
           (bias.empty() ? "" : " " + number_text(sum)) + bias;
  }

  std::vector<std::string> broadcast_operands(const Site& site) {
    std::vector<std::string> texts;
    for (size_t i = 0; i < site.in.size(); ++i) {
      texts.push_back(
          mention(site, i, broadcast_position(site.in[i], site.y.dims(), site.at), true));
    }
    return texts;
  }

  static std::string call_text(const std::string& name, const std::vector<std::string>& operands) {
    std::string text;
    for (const std::string& operand : operands) text += (text.empty() ? "" : ", ") + operand;
    return fmt::format("{}({})", name, text);
  }

  std::string elementwise(const Site& site) {
    const std::vector<std::string> x = broadcast_operands(site);
    const Op& op = site.op;
    if (const auto* binary = op.as<Binary>();
        binary != nullptr && binary->operation <= Operation::divide) {
      return fmt::format("{} {} {}", x[0], "+-*/"[static_cast<int>(binary->operation)], x[1]);
    }
    if (op.as<MultiplyAdd>() != nullptr) {
      const std::string centred = x.size() > 3 ? fmt::format("({} - {})", x[0], x[3]) : x[0];
      return fmt::format("{} * {} + {}", centred, x[1], x[2]);
    }
    if (op.as<Dequantize>() != nullptr) {
      return fmt::format("({} - {}) * {}{}", x[0], x[1], x[2], x.size() > 3 ? " + " + x[3] : "");
    }
    if (op.as<InSteps>() != nullptr) return fmt::format("{} / {}", x[0], x[1]);
    if (const auto* quantize = op.as<Quantize>()) {
      return fmt::format("round({}) + zero point {}, within {}", x[0], x[1], quantize->to);
    }
    if (const auto* convert = op.as<Convert>()) return fmt::format("{} as {}", x[0], convert->to);
    if (op.as<Centre>() != nullptr) return fmt::format("{} - zero point {}", x[0], op.attributes());
    const std::string attributes = op.attributes();
    const size_t comma = attributes.find(',');
    return call_text(name_of(op), x) + (comma == std::string::npos ? "" : attributes.substr(comma));
  }

  static std::string rescaling(const Site& site) {
    const std::optional<Scaling> scaling = scaling_of(site.op, site.in[0]);
    if (!scaling) return ", rescaled";
    return fmt::format(" * {} + zero point {}",
                       number_text(scaling->multipliers[site.at % scaling->multipliers.size()]),
                       number_text(scaling->zero_point));
  }

  void list_scale(ValueId id, Details& details) const {
    const SourceTensor* tensor = trace_.source(id);
    if (tensor == nullptr || tensor->quantization.scales.size() != 1) return;
    details.push_back(fmt::format("{}: scale {}, zero point {}", printable(trace_.name(id)),
                                  number_text(tensor->quantization.scales[0]),
                                  tensor->quantization.zero_points[0]));
  }

  std::string rounded_formula(const Site& site, const Rounded& op, Details& details) {
    const Types out = result_types(site.op, site.in);
    const Call call{site.in, out};
    std::string text = is_elementwise(op) ? "" : whole_operands(site);
    if (text.empty()) {
      const std::vector<std::string> x = broadcast_operands(site);
      text = op.routine == "rescale" ? x[0] + rescaling(site) : call_text(name_of(site.op), x);
    }
    const Node& node = trace_.node(site.step);
    for (const ValueIds* ids : {&node.inputs, &node.outputs}) {
      for (const ValueId id : *ids) list_scale(id, details);
    }
    if (is_float(site.y.dtype())) return text;
    std::string profiles;
    for (const Rounding rounding : kRoundings) {
      profiles += fmt::format("{}{} {}", profiles.empty() ? "" : ", ", rounding_name(rounding),
                              op.exact(call, rounding).int_at(site.at));
    }
    details.push_back("by rounding profile: " + profiles);
    return fmt::format("{}, clamped: {:.4f}, rounded", text, op.ideal(call).real.at(site.at));
  }

  std::string resampled(const Site& site, const Resample& op, Details& details) {
    const Types out = result_types(site.op, site.in);
    const Dims index = unravel(site.at, site.y.dims());
    std::vector<Dims> cells;
    for (const int64_t i : index) cells.push_back({i});
    for (const ResampledAxis& axis : resampled_axes(op, {site.in, out})) {
      const Taps taps = axis.taps(op);
      std::string used;
      cells[axis.axis].clear();
      for (const Tap& tap : taps[index[axis.axis]]) {
        cells[axis.axis].push_back(tap.index);
        used += fmt::format("{}cell {}", used.empty() ? "" : " + ", tap.index);
        if (!op.copies()) used += " * " + number_text(tap.weight);
      }
      details.push_back(fmt::format("axis {}: index {} lies at coordinate {:.9g}: {}", axis.axis,
                                    index[axis.axis], axis.coordinate(op, index[axis.axis]),
                                    used.empty() ? "outside" : used));
    }
    const std::vector<int64_t> sources = positions_in(site.in[0].dims(), cells);
    if (sources.size() == 1) return "resample picks " + mention(site, 0, sources[0], true);
    return combined(site, "weighted sum", sources, details);
  }

  std::string combined(const Site& site, std::string_view how, const std::vector<int64_t>& sources,
                       Details& details) {
    const auto size = [&](size_t i) {
      const double x = site.in[0].at(sources[i]);
      return how == "max" ? x : how == "min" ? -x : std::abs(x);
    };
    list_terms(
        sources.size(), size, [&](size_t i) { return mention(site, 0, sources[i]); }, details);
    return fmt::format("{} of {}", how, count_of(std::ssize(sources), "element"));
  }

  std::string pooled(const Site& site, const Pool& op, Details& details) {
    const Dims index = unravel(site.at, site.y.dims());
    std::vector<Dims> cells(index.size());
    int64_t padded = 1;
    for (size_t axis = 0; axis < index.size(); ++axis) {
      const Dim size = site.in[0].dims()[axis];
      const Window window = op.windows[axis].placed(size);
      int64_t within_padding = 0;
      for (int64_t tap = 0; tap < window.size; ++tap) {
        const int64_t cell = index[axis] * window.stride + tap * window.dilation - window.before;
        if (cell >= size + window.after) break;
        ++within_padding;
        if (cell >= 0 && cell < size) cells[axis].push_back(cell);
      }
      padded *= within_padding;
    }
    const std::vector<int64_t> sources = positions_in(site.in[0].dims(), cells);
    std::string text = combined(site, op.pooling == Pooling::max ? "max" : "sum", sources, details);
    if (op.pooling != Pooling::average) return text;
    return fmt::format("{} / {}", text, op.counts_padding ? padded : std::ssize(sources));
  }

  std::string softmax_formula(const Site& site, const Softmax& op) {
    const std::vector<int64_t> row = row_through(site.in[0], op.axes, site.y, site.at);
    double largest = -HUGE_VAL;
    for (const int64_t at : row) largest = std::max(largest, site.in[0].at(at));
    double sum = 0;
    for (const int64_t at : row) sum += std::exp(site.in[0].at(at) - largest);
    const std::string text =
        fmt::format("exp({} - max {}) / {}, the sum of {}", mention(site, 0, site.at, true),
                    number_text(largest), number_text(sum), count_of(std::ssize(row), "such term"));
    return op.log ? fmt::format("log({})", text) : text;
  }

  std::string normalized(const Site& site, const Normalize& op) {
    const std::vector<int64_t> row = row_through(site.in[0], op.axes, site.y, site.at);
    const auto count = static_cast<double>(row.size());
    double mean = 0;
    for (const int64_t at : row) mean += op.centre ? site.in[0].at(at) / count : 0;
    double variance = 0;
    for (const int64_t at : row) variance += std::pow(site.in[0].at(at) - mean, 2) / count;
    const std::string x = mention(site, 0, site.at, true);
    return fmt::format("{} / sqrt({} {} + epsilon {}), over {}",
                       op.centre ? fmt::format("({} - mean {})", x, number_text(mean)) : x,
                       op.centre ? "variance" : "mean square", number_text(variance),
                       number_text(op.epsilon), count_of(std::ssize(row), "element"));
  }

  std::string moved(const Site& site) {
    int64_t source = sources_of(site.op, site.in).int_at(site.at);
    for (size_t i = 0; source >= 0 && i < site.in.size(); source -= site.in[i++].size()) {
      if (source >= site.in[i].size()) continue;
      return fmt::format("{} picks {}", site.op.name(), mention(site, i, source, true));
    }
    return whole_operands(site);
  }

  const Trace& trace_;
  int most_terms_;
  size_t steps_ = 0;
  std::set<std::pair<ValueId, int64_t>> seen_;
};

}  // namespace

std::vector<Line> arithmetic_of(const Trace& trace, int64_t position, int most_terms) {
  Narrator narrator(trace, most_terms);
  narrator.follow(trace.last(), position);
  // A node that only reshapes has no step to show.
  if (narrator.lines.empty() && trace.steps() > 0) {
    const std::string source = printable(trace.name(trace.node(0).inputs.at(0), position));
    narrator.lines.push_back({"copy",
                              fmt::format("{} = {}", source, element_text(trace.truth(), position)),
                              trace.truth().at(position)});
  }
  return std::move(narrator.lines);
}

}  // namespace assay::diagnosis
