#include "compare/last_operator.h"

#include <algorithm>
#include <cmath>

#include "compare/narrow_product.h"
#include "compare/steps.h"
#include "interpreter/shadow.h"
#include "kernels/blocks.h"

namespace assay {
namespace {

constexpr double kFastInChannel = 8;

constexpr size_t kFirstWalks = 64;

bool shares_buffer(const Tensor& a, const Tensor& b) {
  return a && !a.is_list() && a.data() == b.data() && a.size() == b.size() &&
         a.dtype() == b.dtype();
}

/// `got` cut or filled up to the rows of `truth`, if only their number differs. A missing row is
/// unlike the true one.
Tensor with_rows_of(const Tensor& truth, const Tensor& got) {
  if (!got || got.is_list() || got.dtype() != truth.dtype() || got.rank() != truth.rank() ||
      !std::equal(got.dims().begin() + 1, got.dims().end(), truth.dims().begin() + 1)) {
    return got;
  }
  Tensor result = truth.clone();
  for (size_t i = 0; i < result.byte_size(); ++i) {
    result.mutable_data()[i] = i < got.byte_size() ? got.data()[i] : ~truth.data()[i];
  }
  return result;
}

}  // namespace

Tensors LastOperator::evaluate(const Graph& graph, int index, Tensors& operands) {
  const Node& node = graph.nodes[index];
  const Traits traits = node.op->traits();
  Types out = result_types(graph, node, operands);
  ++depth_;
  Tensors results = node.op->eval({operands, out, this});
  --depth_;
  if (results.empty() ||
      (!operands.empty() && shares_buffer(results[0], operands[0]) && !traits.nested)) {
    return results;
  }
  ++steps_;
  if (traits.arithmetic && traits.moved_operands == 0) ++arithmetic_;
  saw_inner_step_ = saw_inner_step_ || (saw_step_ && traits.arithmetic && !traits.elementwise);
  saw_random_ = saw_random_ || traits.random;
  const bool is_rounded = node.op->as<Rounded>() != nullptr;
  const DType nominal = graph.values[node.outputs[0]].nominal;
  if (is_rounded || (traits.arithmetic && is_float(nominal) && nominal != DType::f64)) {
    ++inexact_;
    if (!node.on_constants) ++inexact_on_data_;
  }
  saw_rounding_ = saw_rounding_ || (is_rounded && !is_float(nominal));
  saw_inner_step_ = saw_inner_step_ || (saw_step_ && is_rounded);
  const bool is_step =
      is_rounded ||
      (traits.step && std::any_of(operands.begin(), operands.end(),
                                  [](const Tensor& x) { return is_float(x.dtype()); }));
  saw_step_ = saw_step_ || is_step;
  saw_step_on_data_ = saw_step_on_data_ || (is_step && !node.on_constants);
  if (depth_ == 0) {
    graph_ = &graph;
    index_ = index;
    operands_ = operands;
    types_ = std::move(out);
    result_ = results[0];
  }
  return results;
}

bool LastOperator::made(const Tensor& truth) const {
  return truth.size() > 0 && shares_buffer(result_, truth);
}

Tensor LastOperator::sightings() const {
  return Tensor::of_sizes(
      {arithmetic_, saw_rounding_, saw_step_, saw_step_on_data_, saw_inner_step_, saw_random_});
}

void LastOperator::set_sightings(const Tensor& kept) {
  arithmetic_ = static_cast<int>(kept.int_at(0));
  int64_t position = 0;
  for (bool* saw :
       {&saw_rounding_, &saw_step_, &saw_step_on_data_, &saw_inner_step_, &saw_random_}) {
    *saw = kept.int_at(++position) != 0;
  }
}

bool LastOperator::rounded(const Tensor& truth) const {
  return made(truth) && graph_->nodes[index_].op->as<Rounded>() != nullptr;
}

bool LastOperator::is_complete_for(const Tensor& truth, const Precision& precision) const {
  if (rounded(truth)) return inexact_ == 1;
  const auto may_be_rounded = [&](const Tensor& x) {
    return is_half(x.dtype()) || (precision.rounds(x.dtype()) &&
                                  (!precision.is_tf32 || is_product(*graph_->nodes[index_].op)));
  };
  return steps_ == 1 && made(truth) &&
         std::none_of(operands_.begin(), operands_.end(), may_be_rounded);
}

Tensor LastOperator::sigma(const Noise& target) const {
  return graph_->nodes[index_].op->noise({operands_, types_}, result_, target);
}

std::pair<Tensor, Envelope> LastOperator::legal_range(const Criteria& criteria) const {
  const Node& node = graph_->nodes[index_];
  const Call call{operands_, types_};
  if (const auto* op = node.op->as<Rounded>()) return rounded_range(*op, call, result_, criteria);
  Envelope envelope{.open = node.op->undefined(call, result_), .is_rounded = saw_arithmetic()};
  if (is_float(result_.dtype())) {
    Noise target = criteria.precision.noise_for(*graph_, node);
    target.walk = true;
    envelope.sigma = sigma(target);
  }
  return {result_, envelope};
}

LastOperator::Verdict LastOperator::judge(const Tensor& truth, const Tensor& got,
                                          const Criteria& criteria) const {
  Envelope envelope{.is_rounded = saw_arithmetic()};
  if (!made(truth)) return {score(truth, got, envelope, criteria)};
  const Node& node = graph_->nodes[index_];
  envelope.open = node.op->undefined({operands_, types_}, result_);
  if (!describe_mismatch(truth, got).empty()) {
    // Where the data decides how many rows there are and the last is open, so is their number.
    const bool is_open_ended = envelope.open && envelope.open.as<uint8_t>().back() != 0 &&
                               truth.rank() > 0 && truth.dims() == result_.dims() &&
                               types_[0].shape.has_rank() && types_[0].dim(0) == kUnknown;
    return {score(truth, is_open_ended ? with_rows_of(truth, got) : got, envelope, criteria)};
  }
  if (rounded(truth) && !criteria.tolerance) {
    return {score_rounded(*node.op->as<Rounded>(), {operands_, types_}, result_,
                          got.reshaped(result_.dims()), criteria)};
  }
  if (!is_float(truth.dtype()) || criteria.tolerance)
    return {score(truth, got, envelope, criteria)};

  const auto narrow = NarrowProduct::of(*graph_, node, {operands_, types_}, criteria.precision);
  if (!narrow) return by_noise_rule(truth, got, envelope, criteria);
  const Tensor shaped = got.reshaped(result_.dims());
  Score sharp = narrow->as_rounded_here(shaped);
  if (sharp.agrees()) {
    return {.score = sharp, .direct = node.op->traits().fast_channel_axis < 0 ? kNone : index_};
  }
  const bool has_gain = narrow->has_gain(shaped);
  if (has_gain && rounds_only_last()) return {.score = sharp, .has_gain = true};
  Verdict verdict = by_noise_rule(truth, got, envelope, criteria);
  verdict.has_gain = has_gain;
  return verdict;
}

LastOperator::Verdict LastOperator::by_noise_rule(const Tensor& truth, const Tensor& got,
                                                  Envelope envelope,
                                                  const Criteria& criteria) const {
  const Node& node = graph_->nodes[index_];
  Noise target = criteria.precision.noise_for(*graph_, node);
  envelope.sigma = sigma(target);
  Verdict verdict{score(truth, got, envelope, criteria)};

  // A real fault shows in the first few walks, and then the rest need none.
  const std::vector<int64_t> flagged = verdict.score.wrong;
  std::vector<int64_t> sample{verdict.score.worst_at};
  for (size_t i = 0; i < flagged.size(); i += flagged.size() / kFirstWalks + 1) {
    if (flagged[i] != sample[0]) sample.push_back(flagged[i]);
  }
  std::sort(sample.begin(), sample.end());
  target.walk = true;
  for (const std::vector<int64_t>* elements : {&std::as_const(sample), &flagged}) {
    if (verdict.score.agrees() || !envelope.sigma) break;
    target.elements = *elements;
    envelope.sigma = sigma(target);
    verdict.score = score(truth, got, envelope, criteria);
    const std::vector<int64_t>& left = verdict.score.wrong;
    if (std::any_of(sample.begin(), sample.end(),
                    [&](int64_t at) { return std::binary_search(left.begin(), left.end(), at); })) {
      break;
    }
  }

  if (node.op->traits().fast_channel_axis < 0) return verdict;
  if (verdict.score.agrees()) return {.score = verdict.score, .direct = index_};
  target.walk = false;
  target.elements = {};
  const std::optional<Score> fast =
      as_fast_algorithm(got.reshaped(result_.dims()), target, criteria);
  return fast ? Verdict{*fast, true} : verdict;
}

std::optional<Score> LastOperator::as_fast_algorithm(const Tensor& got, Noise target,
                                                     const Criteria& criteria) const {
  target.fast_algorithm = true;
  target.then_scaled = true;  // the transforms scale the terms, so no sum is exact
  const Tensor scale = sigma(target);
  if (!scale) return std::nullopt;
  const Tensor widest = map_elements(
      DType::f64, [](double s) { return s * kFastWorst / kScoreLimit; }, scale);
  const Score result = score(result_, got, {widest}, criteria);
  if (!result.agrees()) return std::nullopt;

  const int axis = graph_->nodes[index_].op->traits().fast_channel_axis;
  const int64_t inner = product(result_.dims(), axis + 1);
  std::vector<double> squares(result_.dim(axis));
  all_blocks(std::array{result_, got, scale}, result_.dims(), [&](const RealBlocks& blocks) {
    for (size_t i = 0; i < blocks.out.size(); ++i) {
      const double z = (blocks.in[1][i] - blocks.in[0][i]) / blocks.in[2][i];
      if (std::isfinite(z)) squares[(blocks.first + i) / inner % squares.size()] += z * z;
    }
    return true;
  });
  const auto count = static_cast<double>(result_.size());
  double total = 0;
  for (const double sum : squares) {
    if (std::sqrt(sum * static_cast<double>(squares.size()) / count) > kFastInChannel) return {};
    total += sum;
  }
  if (std::sqrt(total / count) > kFastRms) return std::nullopt;
  return result;
}

}  // namespace assay
