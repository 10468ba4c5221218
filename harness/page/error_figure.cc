#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "harness/explain/numbers.h"
#include "harness/page/figures.h"

namespace assay::page {
namespace {

constexpr int64_t kMostMapRows = 32;
constexpr int64_t kMostMapColumns = 64;
constexpr int kLevels = 26;  // one for each letter
constexpr size_t kMostElements = 8;
constexpr int64_t kElementsRead = 4096;

/// In half decades.
int level_of(double error) { return static_cast<int>(std::floor(2 * std::log10(error))); }

/// The tensor as a matrix: its last axis that is longer than 1 across, and the others down.
class HeatMap {
 public:
  explicit HeatMap(const Tensor& tensor) : axis_(tensor.rank() - 1) {
    while (axis_ > 0 && tensor.dim(axis_) == 1) --axis_;
    width_ = axis_ < 0 ? 1 : tensor.dim(axis_);
    height_ = tensor.size() / width_;
    columns_ = std::min(width_, kMostMapColumns);
    rows_ = std::min(height_, kMostMapRows);
    cells_.resize(rows_ * columns_);
  }

  void add(int64_t at, double error, bool is_wrong) {
    Cell& cell = cells_[at / width_ * rows_ / height_ * columns_ + at % width_ * columns_ / width_];
    cell = std::max(cell, Cell(is_wrong, error));
  }

  /// A cell is '.' if exact, '!' if not finite, and otherwise a letter that counts levels down from
  /// `top`: a capital if the element is wrong.
  Json json(int top) const {
    std::vector<std::string> lines(rows_);
    for (int64_t i = 0; i < std::ssize(cells_); ++i) {
      const auto [is_wrong, error] = cells_[i];
      const bool has_level = error > 0 && std::isfinite(error);
      const int below = has_level ? std::min(top - level_of(error), kLevels - 1) : kLevels - 1;
      char letter = static_cast<char>((is_wrong ? 'A' : 'a') + below);
      if (std::isinf(error)) letter = '!';
      if (error == 0 && !is_wrong) letter = '.';
      lines[i / columns_] += letter;
    }
    return {{"axis", axis_}, {"height", height_}, {"width", width_}, {"cells", lines}};
  }

 private:
  using Cell = std::pair<bool, double>;  // a wrong element shows before a larger one that agrees

  int axis_;
  int64_t width_, height_, columns_, rows_;
  std::vector<Cell> cells_;
};

struct Histogram {
  using Counts = std::array<int64_t, 2>;  // of elements that agree, and of wrong ones

  void add(double error, bool is_wrong) {
    Counts& counts = error == 0 ? exact : std::isinf(error) ? not_finite : levels[level_of(error)];
    ++counts[is_wrong ? 1 : 0];
  }
  int top() const { return levels.empty() ? 0 : levels.rbegin()->first; }

  /// Levels count down from the top, and the last has all that is smaller.
  Json json() const {
    std::vector<Counts> bars;
    for (const auto& [level, counts] : levels) {
      const size_t bar = std::min(top() - level, kLevels - 1);
      bars.resize(std::max(bars.size(), bar + 1));
      for (size_t i = 0; i < counts.size(); ++i) bars[bar][i] += counts[i];
    }
    return {{"exact", exact}, {"not_finite", not_finite}, {"levels", bars}};
  }

  Counts exact{};
  Counts not_finite{};
  std::map<int, Counts> levels;
};

double distance_of(double truth, double got) {
  const double error = std::abs(got - truth);
  return std::isnan(error) ? HUGE_VAL : error;
}

/// The element with the highest score, then the wrong ones with the largest errors.
Json worst_elements(const Tensor& truth, const Tensor& got, const Score& score) {
  const Tensor flat_truth = flattened(truth);
  const Tensor flat_got = flattened(got);
  const auto error_at = [&](int64_t at) { return distance_of(flat_truth.at(at), flat_got.at(at)); };
  const auto rank_of = [&](int64_t at) {
    return std::tuple(at != score.worst_at, -error_at(at), at);
  };
  std::vector<int64_t> worst(std::min(score.wrong.size(), kMostElements));
  std::ranges::partial_sort_copy(score.wrong, worst, {}, rank_of, rank_of);
  Json rows = Json::array();
  for (const int64_t at : worst) {
    rows.push_back({{"index", diagnosis::index_text(truth, at)},
                    {"got", diagnosis::element_text(got, at)},
                    {"true", diagnosis::element_text(truth, at)},
                    {"error", number_json(error_at(at))}});
  }
  return rows;
}

}  // namespace

Json error_json(const Tensor& truth, const Tensor& got, const Score& score) {
  if (!truth || !got || !score.mismatch.empty() || truth.dtype() == DType::string) return {};
  const Tensor flat_truth = flattened(truth);
  const Tensor flat_got = flattened(got);
  const int64_t size = flat_truth.size();
  if (size == 0 || flat_got.size() != size) return {};
  std::vector<bool> is_wrong(size);
  for (const int64_t at : score.wrong) is_wrong[at] = true;

  HeatMap map(flat_truth);
  Histogram histogram;
  std::vector<double> truths;
  std::vector<double> gots;
  for (int64_t first = 0; first < size; first += kElementsRead) {
    truths.resize(std::min(kElementsRead, size - first));
    gots.resize(truths.size());
    flat_truth.read(first, truths);
    flat_got.read(first, gots);
    for (int64_t i = 0; i < std::ssize(truths); ++i) {
      double error = distance_of(truths[i], gots[i]);
      const bool wrong = is_wrong[first + i];
      // Equal infinities, two NaNs, or an element for which any value is right.
      if (!wrong && (std::isinf(error) || (score.left_out > 0 && error > score.max_abs_error)))
        error = 0;
      if (wrong || error > 0) map.add(first + i, error, wrong);
      histogram.add(error, wrong);
    }
  }
  return {{"type", to_string(truth)},
          {"shape", flat_truth.dims()},
          {"elements", size},
          {"wrong_elements", score.wrong.size()},
          {"top_level", histogram.top()},
          {"map", map.json(histogram.top())},
          {"histogram", histogram.json()},
          {"worst", worst_elements(truth, got, score)}};
}

}  // namespace assay::page
