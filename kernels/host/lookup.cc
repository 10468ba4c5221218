#include "kernels/host/lookup.h"

#include <bit>
#include <cmath>
#include <map>
#include <unordered_map>

#include "kernels/parallel.h"

namespace assay {
namespace {

/// Integers that are equal exactly where the elements match.
std::vector<int64_t> identities(const Tensor& x) {
  if (!is_float(x.dtype())) return x.ints();
  std::vector<int64_t> bits;
  for (const double value : x.doubles()) {
    bits.push_back(std::isnan(value) ? -1 : std::bit_cast<int64_t>(value + 0.0));  // -0 becomes 0
  }
  return bits;
}

/// The runs as a tree of their prefixes, whose root is 0.
struct GramTree {
  std::map<std::pair<int64_t, int64_t>, int64_t> children;  // by prefix and token
  Dims columns{-1};

  explicit GramTree(const std::vector<NGramCount::Gram>& grams) {
    for (const auto& [tokens, column] : grams) {
      int64_t prefix = 0;
      for (const int64_t token : tokens) {
        const auto [child, is_new] = children.try_emplace({prefix, token}, std::ssize(columns));
        if (is_new) columns.push_back(-1);
        prefix = child->second;
      }
      columns[prefix] = column;
    }
  }

  void count(std::span<const int64_t> row, size_t start, size_t step, float* counts) const {
    int64_t prefix = 0;
    for (size_t i = start; i < row.size(); i += step) {
      const auto child = children.find({prefix, row[i]});
      if (child == children.end()) return;
      prefix = child->second;
      // A single token is the same run at every distance.
      if (columns[prefix] >= 0 && (i > start || step == 1)) ++counts[columns[prefix]];
    }
  }
};

}  // namespace

Type Lookup::infer(Operands in) {
  const Type& x = in[0];
  const Type& keys = in[1];
  require(!x.is_list() && is_float(x.dtype) == is_float(keys.dtype) &&
              (x.dtype == DType::string) == (keys.dtype == DType::string),
          "cannot look {} up among the keys {}", x, keys);
  return {DType::i64, x.shape};
}

Tensor Lookup::eval(const Call& call) {
  const std::vector<int64_t> keys = identities(call.in[1]);
  std::unordered_map<int64_t, int64_t> positions;
  for (int64_t i = 0; i < std::ssize(keys); ++i) positions[keys[i]] = i;
  std::vector<int64_t> found = identities(call.in[0]);
  for (int64_t& element : found) {
    const auto position = positions.find(element);
    element = position == positions.end() ? std::ssize(keys) : position->second;
  }
  return Tensor::from_ints(DType::i64, call.out[0].dims(), found);
}

Type NGramCount::infer(Operands in) const {
  const Type& x = in[0];
  require(!x.is_list() && (is_integer(x.dtype) || x.dtype == DType::string), "{} holds no tokens",
          x);
  require(most_skipped >= 0, "cannot skip {} tokens", most_skipped);
  for (const Gram& gram : grams) {
    require(gram.column >= 0 && gram.column < columns, "there is no column {}", gram.column);
  }
  if (!x.shape.has_rank()) return {DType::f32};
  require(x.rank() <= 2, "{} has more than two axes", x);
  return {DType::f32, x.rank() == 2 ? Dims{x.dim(0), columns} : Dims{columns}};
}

Tensor NGramCount::eval(const Call& call) const {
  const Tensor& x = call.in[0];
  const GramTree tree(grams);
  const std::vector<int64_t> tokens = x.ints();
  const int64_t length = x.rank() == 0 ? 1 : x.dim(-1);
  Tensor y = Tensor::zeros(DType::f32, call.out[0].dims());
  if (tokens.empty()) return y;
  parallel_for(x.size() / length, 64 * length, [&](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) {
      for (int64_t skipped = 0; skipped <= std::min(most_skipped, length); ++skipped) {
        for (int64_t start = 0; start < length; ++start) {
          tree.count(std::span(tokens).subspan(row * length, length), start, skipped + 1,
                     y.as_mutable<float>().data() + row * columns);
        }
      }
    }
  });
  return y;
}

}  // namespace assay
