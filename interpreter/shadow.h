// A shadow is the reference run with ±sigma added at every operator. How far shadows stray from
// the true values shows how far honest rounding can, through any correlation or amplification.
#pragma once

#include <unordered_map>

#include "interpreter/interpreter.h"
#include "interpreter/precision.h"

namespace assay {

/// The root-mean-square error that a fast convolution may have, on the scale of its noise rule.
constexpr double kFastRms = 4;

struct ShadowOptions {
  Precision precision;
  /// Fixes each element's sign. A node in a loop keeps its signs from trip to trip, since constant
  /// input repeats its rounding.
  uint64_t seed = 0;
  /// In sigmas. Negating it mirrors the shadow.
  double amplitude = 1;
  /// Also allows for sums in an unlucky order, and for fast convolution.
  bool careful = false;
  /// By node of the outermost graph: convolutions that were seen to use the direct sum.
  const std::vector<bool>* direct = nullptr;
  /// Quantized results keep their bits. Otherwise each is rounded from anywhere within its slack.
  bool keeps_rounding = false;
};

/// By node of the outermost graph: the sigma of a sum, as a careful shadow found it. A walk costs
/// as much as tens of runs, and the other shadows' terms differ only by rounding, so they share it.
using WalkedSums = std::unordered_map<int, Tensor>;

/// Half-precision values are held as float32, since a backend may compute wider than declared. At a
/// lower precision, each input and weight also moves as rounding would move it. An undefined
/// element becomes something far from the true one.
class Shadow final : public Interpreter {
 public:
  explicit Shadow(const ShadowOptions& options, WalkedSums* walked = nullptr)
      : options_(options), walked_(walked), path_(options.seed) {}

  /// `x` within half an ulp of the half-precision type that the backend holds it in, as it may have
  /// been before it was stored.
  Tensor unrounded(const Tensor& x, uint64_t label) const;

 private:
  Tensors evaluate(const Graph& graph, int index, Tensors& operands) override;
  bool round_operands(const Graph& graph, const Node& node, Tensors& operands) const;
  Tensor rounded_operand(const Tensor& x, DType declared, uint64_t seed) const;
  Tensor sigma_of(const Op& op, int index, const Call& call, const Tensor& y, const Noise& target);

  ShadowOptions options_;
  WalkedSums* walked_;
  uint64_t path_;  // identifies the subgraph being run
};

}  // namespace assay
