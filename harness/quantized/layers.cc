#include "harness/quantized/layers.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "harness/quantized/values.h"
#include "interpreter/interpreter.h"

namespace assay {
namespace {

constexpr int64_t kMostRanked = 5;

/// The positions of the largest elements, the largest first. Of equal ones, the earlier is larger.
std::vector<int64_t> leading_positions(const Tensor& tensor) {
  const std::vector<double> values = tensor.doubles();
  std::vector<int64_t> positions(values.size());
  std::iota(positions.begin(), positions.end(), 0);
  const int64_t kept = std::min(kMostRanked, tensor.size());
  std::ranges::partial_sort(positions, positions.begin() + kept, {}, [&](int64_t at) {
    return std::pair(std::isnan(values[at]) ? HUGE_VAL : -values[at], at);
  });
  positions.resize(kept);
  return positions;
}

double shared_share(const std::vector<int64_t>& a, const std::vector<int64_t>& b, int k) {
  if (std::ssize(a) < k) return NAN;
  const auto is_shared = [&](int64_t at) { return std::count(b.begin(), b.begin() + k, at) > 0; };
  return static_cast<double>(std::count_if(a.begin(), a.begin() + k, is_shared)) / k;
}

void add_case(LayerError& layer, const Tensor& got, const Tensor& truth, const Tolerance& tolerance,
              int cases) {
  if (!got || !are_comparable(got, truth)) {
    layer.mismatch = got ? fmt::format("it is {}, and the original's is {}", Type::of(got).shape,
                                       Type::of(truth).shape)
                         : "the quantized model does not give it";
    return;
  }
  const Metrics metrics = measure(got, truth, tolerance);
  const double snr_db = metrics.non_finite > 0 ? -HUGE_VAL : metrics.snr_db;
  layer.snr_db = std::min(layer.snr_db, snr_db);
  layer.best_snr_db = std::max(layer.best_snr_db, snr_db);
  layer.cosine = std::min(layer.cosine, std::isnan(metrics.cosine) ? 0 : metrics.cosine);
  layer.max_abs_error = std::max(layer.max_abs_error, metrics.max_abs_error());
  layer.beyond_tolerance += metrics.failing;
  if (truth.is_list() || truth.dtype() == DType::string) {
    layer.top1_match = layer.top5_match = NAN;
    return;
  }
  const std::vector<int64_t> ours = leading_positions(truth);
  const std::vector<int64_t> theirs = leading_positions(got);
  layer.top1_match += shared_share(ours, theirs, 1) / cases;
  layer.top5_match += shared_share(ours, theirs, kMostRanked) / cases;
}

std::vector<LayerError> choose_layers(const ModelPair& models, const Subject& subject,
                                      bool with_inner) {
  const Model& original = models.original;
  const std::vector<bool> needed = needed_nodes(original);
  std::vector<LayerError> layers;
  for (int tensor = 0; tensor < std::ssize(original.tensors); ++tensor) {
    const SourceTensor& source = original.tensors[tensor];
    const int twin = models.twins[tensor];
    const bool is_output = std::ranges::count(original.outputs, tensor) > 0;
    const bool is_layer = with_inner && source.producer != kNone && needed[source.producer] &&
                          !source.is_constant && is_float(original.type_of(tensor).dtype) &&
                          twin != kNone && subject.can_tap(twin);
    if (is_output || is_layer) layers.push_back({tensor, twin, is_output});
  }
  return layers;
}

void find_losses(const Model& original, std::vector<LayerError>& layers) {
  std::unordered_map<int, double> snr_of;
  for (const LayerError& layer : layers) snr_of[layer.tensor] = layer.snr_db;
  for (LayerError& layer : layers) {
    const int node = original.tensors[layer.tensor].producer;
    if (node == kNone) continue;
    double given = HUGE_VAL;
    for (const int input : original.nodes[node].inputs) {
      if (snr_of.contains(input)) given = std::min(given, snr_of[input]);
    }
    if (std::isfinite(given) && std::isfinite(layer.snr_db)) layer.lost_db = given - layer.snr_db;
  }
}

}  // namespace

std::vector<LayerError> measure_layers(const ModelPair& models, Subject& subject, bool with_inner,
                                       const Tolerance& tolerance) {
  const Model& original = models.original;
  const Model& quantized = models.quantized.model;
  std::vector<LayerError> layers = choose_layers(models, subject, with_inner);
  std::vector<LayerError*> paired;
  std::vector<int> taps;
  ValueIds values;
  const int cases = models.quantized.case_count();
  for (LayerError& layer : layers) {
    if (layer.twin == kNone) {
      add_case(layer, {}, {}, tolerance, cases);
      continue;
    }
    paired.push_back(&layer);
    taps.push_back(layer.twin);
    values.push_back(original.tensors[layer.tensor].value);
  }
  subject.load(taps);
  const Region region = slice(original.graph, values, original.graph.inputs);
  for (int index = 0; index < cases; ++index) {
    Tensors inputs = models.original_inputs(index);
    std::ranges::copy(initial_state(original), std::back_inserter(inputs));
    const Tensors truth =
        at_place(original.path, [&] { return Interpreter().run(original.graph, region, inputs); });
    subject.run(0, models.quantized.case_at(index).steps[0], taps,
                [&](size_t i, const Tensor& got) {
                  LayerError& layer = *paired[i];
                  add_case(layer, real_values(got, quantized.tensors[layer.twin]),
                           real_values(truth[i], original.tensors[layer.tensor]), tolerance, cases);
                });
  }
  // An inner tensor of another shape only shares a name.
  std::erase_if(layers, [](const LayerError& x) { return !x.is_output && !x.mismatch.empty(); });
  find_losses(original, layers);
  std::ranges::stable_sort(
      layers, {}, [](const LayerError& x) { return x.mismatch.empty() ? x.snr_db : -HUGE_VAL; });
  return layers;
}

}  // namespace assay
