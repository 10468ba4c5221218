// See `coordinate_on_step` in harness/op/outcome.h.
#include <cmath>

#include "harness/op/outcome.h"
#include "interpreter/interpreter.h"
#include "kernels/sampling/resample.h"

namespace assay::op {
namespace {

/// Empty unless float32 moves this coordinate off a place where the nearest cell changes.
std::string tie_text(Coordinates coordinates, int64_t index, Dim size, Dim count,
                     std::optional<double> scale) {
  const bool has_corners = coordinates == Coordinates::align_corners;
  const double to = has_corners ? static_cast<double>(count - 1) : scale.value_or(count);
  const double from = has_corners ? static_cast<double>(size - 1)
                      : scale     ? 1
                                  : static_cast<double>(size);
  const bool is_centred = !has_corners && coordinates != Coordinates::asymmetric;
  const double start = static_cast<double>(index) + (is_centred ? 0.5 : 0);
  const double offset = is_centred && coordinates != Coordinates::centres ? 0.5 : 0;
  const double exact = start * from / to - offset;
  const float rounded =
      static_cast<float>(start) / (static_cast<float>(to) / static_cast<float>(from)) -
      static_cast<float>(offset);
  const double step = std::round(2 * exact) / 2;
  if (!(std::abs(exact - step) <= 0x1p-22 * exact) || rounded == exact) return "";
  return fmt::format("coordinate {} / {}{} is exactly {}, and {} in float32",
                     is_centred ? fmt::format("({} + 0.5)", index) : std::to_string(index),
                     from == 1 ? fmt::format("{:.9g}", to) : fmt::format("({}/{})", to, from),
                     offset == 0 ? "" : " - 0.5", fmt::format("{:.12g}", exact), rounded);
}

class TieFinder final : public Interpreter {
 public:
  explicit TieFinder(int64_t position) : position_(position) {}
  std::string text;

 private:
  Tensors evaluate(const Graph& graph, int node, Tensors& operands) override {
    const Tensors given = operands;
    Tensors results = Interpreter::evaluate(graph, node, operands);
    const auto* op = graph.nodes[node].op->as<Resample>();
    if (op == nullptr || !op->copies() || op->fit != Fit::stretch ||
        op->coordinates == Coordinates::crop ||
        op->coordinates == Coordinates::half_pixel_symmetric) {
      return results;
    }
    const Dims index = unravel(position_, results[0].dims());
    const Dims axes = normalize_axes(op->axes, given[0].rank());
    for (int i = 0; i < std::ssize(axes) && text.empty(); ++i) {
      std::optional<double> scale;
      if (is_float(given[1].dtype())) scale = given[1].at(i);
      text = tie_text(op->coordinates, index[axes[i]], given[0].dim(axes[i]),
                      results[0].dim(axes[i]), scale);
    }
    return results;
  }

  int64_t position_;
};

}  // namespace

std::string coordinate_on_step(const Model& model, const Tensors& inputs, int64_t position) {
  if (!model.state.empty()) return "";
  TieFinder finder(position);
  finder.run(model.graph, inputs);
  return finder.text;
}

}  // namespace assay::op
