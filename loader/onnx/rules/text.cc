// Operators on strings and tokens.
#include "kernels/host/text.h"

#include <algorithm>

#include "ir/strings.h"
#include "kernels/host/lookup.h"
#include "loader/onnx/rules.h"

namespace assay::onnx {
namespace {

Expr string_normalizer(OnnxNode& node) {
  // The only languages whose letters change case in their own way.
  const std::string locale = node.text("locale", "");
  if (locale.starts_with("tr") || locale.starts_with("az")) {
    unsupported("the locale \"{}\" is not supported", locale);
  }
  const StringNormalize op{
      node.texts("stopwords", std::vector<std::string>()), node.flag("is_case_sensitive", false),
      node.choice<LetterCase>("case_change_action", {{"NONE", LetterCase::unchanged},
                                                     {"LOWER", LetterCase::lower},
                                                     {"UPPER", LetterCase::upper}})};
  return node.builder().emit(op, {node.input(0)});
}

/// The pool lists the runs of one token, then those of two, and so on.
NGramCount read_grams(OnnxNode& node) {
  Dims pool;
  if (node.input(0).dtype() == DType::string) {
    for (const std::string& word : node.texts("pool_strings")) pool.push_back(intern(word));
  } else {
    pool = node.integers("pool_int64s");
  }
  const int64_t shortest = node.integer("min_gram_length");
  const int64_t longest = node.integer("max_gram_length");
  const Dims columns = node.integers("ngram_indexes");
  Dims starts = node.integers("ngram_counts");
  starts.push_back(std::ssize(pool));
  require(starts[0] >= 0 && std::is_sorted(starts.begin(), starts.end()),
          "ngram_counts does not divide a pool of {} tokens", pool.size());

  NGramCount op{.most_skipped = node.integer("max_skip_count")};
  for (const int64_t column : columns) {
    require(column >= 0, "there is no column {}", column);
    op.columns = std::max(op.columns, add_dims(column, 1));
  }
  size_t seen = 0;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    for (int64_t at = starts[length - 1]; at < starts[length]; at += length, ++seen) {
      require(at + length <= starts[length], "the pool ends inside a run of {} tokens", length);
      require(seen < columns.size(), "ngram_indexes has only {} values", columns.size());
      if (length < shortest || length > longest) continue;
      op.grams.push_back({Dims(pool.begin() + at, pool.begin() + at + length), columns[seen]});
    }
  }
  return op;
}

Expr tf_idf_vectorizer(OnnxNode& node) {
  enum class Mode : uint8_t { counts, weights, both };
  const Mode mode = node.choice<Mode>(
      "mode", {{"TF", Mode::counts}, {"IDF", Mode::weights}, {"TFIDF", Mode::both}});
  const NGramCount op = read_grams(node);
  const std::vector<double> weights = node.reals("weights", std::vector<double>());
  Expr y = node.builder().emit(op, {node.input(0)});
  if (mode == Mode::weights) y = min(y, 1.0);
  if (mode == Mode::counts || weights.empty()) return y;
  const Dims columns = node.integers("ngram_indexes");
  require(weights.size() == columns.size(), "there are {} weights for {} n-grams", weights.size(),
          columns.size());
  Tensor by_column = Tensor::zeros(DType::f32, {op.columns});
  for (size_t i = 0; i < columns.size(); ++i) {
    by_column.write(columns[i], std::span(&weights[i], 1));
  }
  return y * node.builder().constant(by_column);
}

}  // namespace

void add_text_rules(Rules& rules) {
  rules.add("StringConcat", [](OnnxNode& node) {
    return node.builder().emit(StringJoin{}, {node.input(0), node.input(1)});
  });
  rules.add("StringNormalizer", string_normalizer);
  rules.add("StringSplit", [](OnnxNode& node) {
    const StringSplit op{node.text("delimiter", ""), node.integer("maxsplit", -1)};
    return node.builder().emit_all(make_op(op), {node.input(0)});
  });
  rules.add("RegexFullMatch", [](OnnxNode& node) {
    return node.builder().emit(StringMatch{node.text("pattern", "")}, {node.input(0)});
  });
  rules.add("TfIdfVectorizer", tf_idf_vectorizer);
}

}  // namespace assay::onnx
