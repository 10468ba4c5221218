#include "compare/metrics.h"

#include <Eigen/Core>
#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "kernels/parallel.h"

namespace assay {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();
constexpr int64_t kMetricBlock = 512;                  // stays in the first-level cache
constexpr int64_t kMetricChunk = 1024 * kMetricBlock;  // one thread's task, and one partial sum
constexpr int64_t kChunksAtOnce = 16;

using MetricBlock = Eigen::Array<double, kMetricBlock, 1>;

/// Two tensors that are not lists.
struct ComparedPair {
  Tensor a, b;
  Dims item;

  bool has_same_bits(int64_t first, int64_t count) const {
    const int width = byte_width(a.dtype());
    return a.dtype() == b.dtype() &&
           std::memcmp(a.data() + first * width, b.data() + first * width, count * width) == 0;
  }
  bool is_numeric() const { return a.dtype() != DType::string && a.dtype() != DType::boolean; }
};

struct MetricChunk {
  const ComparedPair* pair;
  int64_t first, count;
};

struct Suspect {
  double score = 0, error = 0;
  const ComparedPair* pair = nullptr;
  int64_t position = 0;

  bool is_worse_than(const Suspect& other) const {
    return score != other.score ? score > other.score : error > other.error;
  }
};

/// Sums of products, with d = a - b.
struct Products {
  double aa = 0, bb = 0, ab = 0, dd = 0;

  void add(const Products& more) { aa += more.aa, bb += more.bb, ab += more.ab, dd += more.dd; }
};

struct Tally {
  int64_t differing = 0, failing = 0, non_finite = 0;
  Products sums;
  double atol = 0, rtol = 0;
  Suspect largest;
  std::array<Suspect, Metrics::kWorstKept> worst{};

  /// Among equals, the earlier one stays ahead.
  void offer(Suspect suspect) {
    if (!suspect.is_worse_than(worst.back())) return;
    worst.back() = suspect;
    for (size_t i = worst.size() - 1; i > 0 && worst[i].is_worse_than(worst[i - 1]); --i) {
      std::swap(worst[i], worst[i - 1]);
    }
  }

  void append(const Tally& later) {
    differing += later.differing, failing += later.failing, non_finite += later.non_finite;
    sums.add(later.sums);
    atol = std::max(atol, later.atol), rtol = std::max(rtol, later.rtol);
    if (later.largest.error > largest.error) largest = later.largest;
    for (const Suspect& suspect : later.worst) offer(suspect);
  }
};

/// Counts by sign bit, since comparisons of doubles that give integers do not vectorize on SSE2.
int64_t count_above(const MetricBlock& values, double limit) {
  uint64_t count = 0;
#pragma GCC unroll 4
  for (const double value : values) count += std::bit_cast<uint64_t>(limit - value) >> 63;
  return static_cast<int64_t>(count);
}

/// Eigen's maxCoeff waits on two running maxima, and this on eight.
template <class Values>
[[gnu::flatten]] double largest_of(const Values& values) {
  Eigen::Array<double, 16, 1> most = values.template head<16>();
  for (int64_t i = 16; i < kMetricBlock; i += 16) most = most.max(values.template segment<16>(i));
  return most.maxCoeff();
}

/// Wide enough for every 64-bit integer.
long double exact_value(const Tensor& tensor, int64_t position) {
  if (tensor.dtype() == DType::u64) return static_cast<uint64_t>(tensor.int_at(position));
  if (tensor.dtype() == DType::i64) return tensor.int_at(position);
  return tensor.at(position);
}

/// Each block takes a few vector passes. Only one that sets a record is walked element by element.
class ChunkMeter {
 public:
  ChunkMeter(const MetricChunk& chunk, const Tolerance& tolerance)
      : pair_(*chunk.pair), allowed_(pair_.is_numeric() ? tolerance : Tolerance{}) {
    allowed_.atol += 0.0;  // -0 would upset count_above
    const int64_t end = chunk.first + chunk.count;
    for (first_ = chunk.first; first_ < end; first_ += kMetricBlock) {
      count_ = std::min(kMetricBlock, end - first_);
      add_block();
    }
  }

  const Tally& tally() const { return tally_; }

 private:
  void load(const Tensor& tensor, MetricBlock& block) const {
    tensor.read(first_, std::span(block.data(), count_));
    block.tail(kMetricBlock - count_).setZero();
  }

  void add_block() {
    load(pair_.b, b_);
    if (pair_.has_same_bits(first_, count_)) {
      if (const double bb = b_.square().sum(); std::isfinite(bb)) {
        return tally_.sums.add({bb, bb, bb, 0});
      }
    }
    load(pair_.a, a_);
    Products sums = subtract();
    if (!std::isfinite(sums.aa + sums.bb)) {
      take_out_non_finite();
      sums = subtract();
    }
    if (!pair_.is_numeric()) error_ = error_.min(1.0);
    const bool may_be_rounded = std::max(sums.aa, sums.bb) >= 0x1p106;
    if (may_be_rounded && (is_integer(pair_.a.dtype()) || is_integer(pair_.b.dtype()))) {
      for (int64_t i = 0; i < count_; ++i) {
        if (a_[i] == 0 && b_[i] == 0) continue;  // it may have been taken out
        error_[i] = static_cast<double>(
            std::abs(exact_value(pair_.a, first_ + i) - exact_value(pair_.b, first_ + i)));
      }
      sums.dd = error_.square().sum();
    }
    tally_.sums.add(sums);
    judge_errors();
  }

  /// Fills `error_`. One pass, because four sums in step hide each other's latency. Meanwhile the
  /// next block is on its way from memory.
  [[gnu::flatten]] Products subtract() {
    using Lanes = Eigen::Array2d;
    Lanes aa = Lanes::Zero(), bb = aa, ab = aa, dd = aa;
    const auto [next_a, a_width] = next_block(pair_.a);
    const auto [next_b, b_width] = next_block(pair_.b);
    for (int64_t line = 0; line < kMetricBlock; line += 8) {
      __builtin_prefetch(next_a + line * a_width);
      __builtin_prefetch(next_b + line * b_width);
#pragma GCC unroll 4
      for (int64_t i = 0; i < 8; i += 2) {
        const Lanes a = a_.segment<2>(line + i);
        const Lanes b = b_.segment<2>(line + i);
        const Lanes error = (a - b).abs();
        error_.segment<2>(line + i) = error;
        aa += a * a, bb += b * b, ab += a * b, dd += error * error;
      }
    }
    return {aa.sum(), bb.sum(), ab.sum(), dd.sum()};
  }

  /// Where it starts, and the step between its elements: 0 near the end of the tensor.
  std::pair<const std::byte*, int> next_block(const Tensor& tensor) const {
    if (first_ + 2 * kMetricBlock > tensor.size()) return {tensor.data(), 0};
    const int width = byte_width(tensor.dtype());
    return {tensor.data() + (first_ + kMetricBlock) * width, width};
  }

  void take_out_non_finite() {
    for (int64_t i = 0; i < count_; ++i) {
      if (std::isfinite(a_[i]) && std::isfinite(b_[i])) continue;
      if (a_[i] != b_[i] && !(std::isnan(a_[i]) && std::isnan(b_[i]))) {
        ++tally_.differing, ++tally_.failing, ++tally_.non_finite;
        tally_.offer({kUnbounded, kUnbounded, &pair_, first_ + i});
      }
      a_[i] = b_[i] = 0;
    }
  }

  /// The largest error, less `rtol` times the value of b.
  double largest_excess(double rtol) const { return largest_of(error_ - rtol * b_.abs()); }

  void judge_errors() {
    const double largest = largest_of(error_);
    if (largest == 0) return;
    tally_.differing += count_above(error_, 0);
    const double excess = allowed_.rtol == 0 ? largest : largest_excess(allowed_.rtol);
    if (excess > allowed_.atol) {
      tally_.failing += count_above(error_ - allowed_.rtol * b_.abs(), allowed_.atol);
    }
    tally_.atol = std::max(tally_.atol, pair_.is_numeric() ? excess : kUnbounded);

    const Suspect& least = tally_.worst.back();
    const bool has_worse =
        allowed_.rtol == 0 || least.score == kUnbounded
            ? largest > least.error
            : largest_excess(least.score * allowed_.rtol) > least.score * allowed_.atol;
    const bool needs_more_rtol = largest > allowed_.atol && tally_.rtol < kUnbounded &&
                                 largest_excess(tally_.rtol) > allowed_.atol;
    if (has_worse || needs_more_rtol || largest > tally_.largest.error) walk_errors();
  }

  void walk_errors() {
    for (int64_t i = 0; i < count_; ++i) {
      const double error = error_[i];
      if (error == 0) continue;
      const double size = std::abs(b_[i]);
      const Suspect suspect{error / (allowed_.atol + allowed_.rtol * size), error, &pair_,
                            first_ + i};
      tally_.offer(suspect);
      if (error > tally_.largest.error) tally_.largest = suspect;
      if (!pair_.is_numeric()) tally_.rtol = kUnbounded;
      // Repeated, because the quotient may be rounded down.
      while (error - tally_.rtol * size > allowed_.atol) {
        tally_.rtol =
            std::max((error - allowed_.atol) / size, std::nextafter(tally_.rtol, kUnbounded));
      }
    }
  }

  MetricBlock a_, b_, error_;
  const ComparedPair& pair_;
  Tolerance allowed_;
  int64_t first_ = 0, count_ = 0;
  Tally tally_;
};

void collect_pairs(const Tensor& a, const Tensor& b, const Dims& item,
                   std::vector<ComparedPair>& pairs) {
  if (!a.is_list()) return pairs.push_back({a, b, item});
  for (int64_t i = 0; i < std::ssize(a.items()); ++i) {
    Dims inner = item;
    inner.push_back(i);
    collect_pairs(a.items()[i], b.items()[i], inner, pairs);
  }
}

/// Calls `body(index)` for each chunk, on several threads.
template <class Body>
void for_each_chunk(const std::vector<MetricChunk>& chunks,
                    const std::function<void(int64_t)>& progress, const Body& body) {
  for (int64_t start = 0; start < std::ssize(chunks); start += kChunksAtOnce) {
    const int64_t count = std::min(kChunksAtOnce, std::ssize(chunks) - start);
    parallel_for(count, chunks[start].count, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) body(start + i);
    });
    int64_t elements = 0;
    for (int64_t i = 0; i < count; ++i) elements += chunks[start + i].count;
    if (progress) progress(elements);
  }
}

ElementError describe_suspect(const Suspect& suspect) {
  const auto element = [&](const Tensor& tensor) {
    const Bytes bytes = tensor.bytes();
    const int width = byte_width(tensor.dtype());
    const Bytes one = bytes.part(bytes.view.substr(suspect.position * width, width));
    return Tensor::over(tensor.dtype(), {}, one).clone();
  };
  const auto& [a, b, item] = *suspect.pair;
  return {item,         unravel(suspect.position, a.dims()), element(a), element(b), suspect.error,
          suspect.score};
}

}  // namespace

bool are_comparable(const Tensor& a, const Tensor& b) {
  if (a.form() != b.form()) return false;
  if (a.is_list()) return std::ranges::equal(a.items(), b.items(), are_comparable);
  return a.dims() == b.dims() && (a.dtype() == DType::string) == (b.dtype() == DType::string);
}

Metrics measure(const Tensor& a, const Tensor& b, const Tolerance& tolerance,
                const std::function<void(int64_t)>& progress) {
  require(are_comparable(a, b), "cannot compare {} with {}", a, b);
  Metrics metrics{.snr_db = kUnbounded};
  std::vector<ComparedPair> pairs;
  collect_pairs(a, b, {}, pairs);
  std::vector<MetricChunk> chunks;
  for (const ComparedPair& pair : pairs) {
    metrics.size += pair.a.size();
    for (int64_t first = 0; first < pair.a.size(); first += kMetricChunk) {
      chunks.push_back({&pair, first, std::min(kMetricChunk, pair.a.size() - first)});
    }
  }

  // Equal tensors need no sums. Unequal ones usually end this search at their first bytes.
  std::atomic<bool> is_same = true;
  for_each_chunk(chunks, progress, [&](int64_t i) {
    if (is_same && !chunks[i].pair->has_same_bits(chunks[i].first, chunks[i].count))
      is_same = false;
  });
  if (is_same) return metrics;

  std::vector<Tally> tallies(chunks.size());
  for_each_chunk(chunks, progress,
                 [&](int64_t i) { tallies[i] = ChunkMeter(chunks[i], tolerance).tally(); });
  Tally total;
  for (const Tally& tally : tallies) total.append(tally);

  metrics.differing = total.differing;
  metrics.failing = total.failing;
  metrics.non_finite = total.non_finite;
  for (const Suspect& suspect : total.worst) {
    if (suspect.pair != nullptr) metrics.worst.push_back(describe_suspect(suspect));
  }
  if (total.largest.pair == nullptr) return metrics;
  metrics.largest = describe_suspect(total.largest);
  const auto [aa, bb, ab, dd] = total.sums;
  metrics.cosine = std::clamp(ab / (std::sqrt(aa) * std::sqrt(bb)), -1.0, 1.0);
  metrics.snr_db = 10 * std::log10(bb / dd);
  metrics.smallest_atol = total.atol;
  metrics.smallest_rtol = total.rtol;
  return metrics;
}

}  // namespace assay
