#include "lower/einsum.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "lower/linear.h"

namespace assay {
namespace {

constexpr size_t kMaxEinsumOperands = 64;
constexpr double kGuessedSize = 64;  // of an axis that is unknown when the order is chosen

/// A letter's code, or for an axis under the ellipsis, its place from the end of those: -1, -2...
using Labels = Dims;

bool has(const Labels& labels, int64_t label) {
  return std::find(labels.begin(), labels.end(), label) != labels.end();
}

Labels joined(std::initializer_list<Labels> parts) {
  Labels all;
  for (const Labels& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

/// A tensor with a label on each axis.
struct Term {
  Expr value;
  Labels labels;

  int64_t axis(int64_t label) const {
    return std::find(labels.begin(), labels.end(), label) - labels.begin();
  }
  Dim dim(int64_t label) const { return has(labels, label) ? value.dim(axis(label)) : 1; }
  Expr size(int64_t label) const { return size_of(value, axis(label)); }

  /// With its axes in `order`, and one of size 1 for each label that it lacks.
  Expr arranged(const Labels& order) const {
    Dims axes;
    Dims missing;
    for (int64_t i = 0; i < std::ssize(order); ++i) {
      if (has(labels, order[i])) axes.push_back(axis(order[i]));
      if (!has(labels, order[i])) missing.push_back(i);
    }
    const bool is_in_order = std::is_sorted(axes.begin(), axes.end());
    return unsqueeze(is_in_order ? value : transpose(value, axes), missing);
  }
};

Labels parse_labels(std::string_view text, int ellipsis_rank) {
  Labels labels;
  const size_t ellipsis = text.find("...");
  for (size_t i = 0; i < text.size(); ++i) {
    if (i == ellipsis) {
      labels = joined({labels, axis_range(-ellipsis_rank, 0)});
      i += 2;
      continue;
    }
    const char c = text[i];
    require((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'),
            "the term \"{}\" may hold only letters and one ellipsis", text);
    labels.push_back(c);
  }
  return labels;
}

std::vector<Term> parse_terms(std::string_view text, const Exprs& operands) {
  require(std::count(text.begin(), text.end(), ',') + 1 == std::ssize(operands),
          "\"{}\" does not name {} operands", text, operands.size());
  std::vector<Term> terms;
  for (const Expr& operand : operands) {
    const std::string_view part = text.substr(0, text.find(','));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    const int64_t unnamed = operand.rank() - std::ssize(parse_labels(part, 0));
    terms.push_back({operand, parse_labels(part, static_cast<int>(std::max<int64_t>(unnamed, 0)))});
    require(std::ssize(terms.back().labels) == operand.rank(), "the term \"{}\" does not suit {}",
            part, operand.type());
  }
  return terms;
}

/// `given` follows the arrow. Without one, the result has the ellipsis and then the letters that
/// occur once, in the order of their codes.
Labels result_labels(const std::vector<Term>& terms, std::optional<std::string_view> given) {
  std::map<int64_t, int> counts;
  for (const Term& term : terms) {
    for (const int64_t label : term.labels) ++counts[label];
  }
  Labels result;
  for (const auto& [label, count] : counts) {
    if (label < 0 || (count == 1 && !given)) result.push_back(label);
  }
  if (!given) return result;
  result = parse_labels(*given, static_cast<int>(result.size()));
  for (const int64_t label : result) {
    require(counts.erase(label) == 1, "the result \"{}\" repeats a letter, or has a new one",
            *given);
  }
  return result;
}

/// Takes the diagonal wherever a label is repeated.
Term without_repeats(Term term) {
  for (int second = 0; second < std::ssize(term.labels); ++second) {
    const auto first = static_cast<int>(term.axis(term.labels[second]));
    if (first == second) continue;
    require(may_equal(term.value.dim(first), term.value.dim(second)),
            "axes {} and {} of {} share a letter, but differ in size", first, second,
            term.value.type());
    const Expr n = size_of(term.value, first);
    const Expr square = merge_axes(move_axis(term.value, second, first + 1), first, first + 2);
    // The split fails at run time if the sizes turn out to differ.
    term.value = gather(split_axis(square, first, {n * n}), iota(n) * (n + 1), first);
    term.labels.erase(term.labels.begin() + second--);
  }
  return term;
}

Term summed_to(const Term& term, const Labels& needed) {
  Labels kept;
  Dims summed;
  for (const int64_t label : term.labels) {
    if (has(needed, label)) kept.push_back(label);
    if (!has(needed, label)) summed.push_back(term.axis(label));
  }
  return summed.empty() ? term : Term{reduce(Reduction::sum, term.value, summed), kept};
}

/// `term`, broadcast to the sizes that `other` has on the `shared` labels.
Term stretched(const Term& term, const Term& other, const Labels& shared) {
  std::vector<Operand> shape(term.labels.size(), 1.0);
  bool may_grow = false;
  for (const int64_t label : shared) {
    const Dim own = term.dim(label);
    require(may_equal(own, other.dim(label)) || own == 1 || other.dim(label) == 1,
            "{} and {} differ on an axis that is summed", term.value.type(), other.value.type());
    if (!may_equal(own, 1) || other.dim(label) == 1) continue;
    shape[term.axis(label)] = other.size(label);
    may_grow = true;
  }
  if (!may_grow) return term;
  return {broadcast(term.value, sizes(term.value.builder(), shape)), term.labels};
}

/// The product, summed over the labels that are not `needed`. Both terms must have those.
Term contracted(const Term& a, const Term& b, const Labels& needed) {
  Labels batch;
  Labels rows;
  Labels inner;
  Labels columns;
  for (const int64_t label : a.labels) {
    Labels& shared = has(needed, label) ? batch : inner;
    (has(b.labels, label) ? shared : rows).push_back(label);
  }
  std::copy_if(b.labels.begin(), b.labels.end(), std::back_inserter(columns),
               [&](int64_t label) { return !has(a.labels, label); });
  const Labels labels = joined({batch, rows, columns});
  if (inner.empty()) return {a.arranged(labels) * b.arranged(labels), labels};

  const auto matrices = [&](const Term& term, const Labels& down, const Labels& across) {
    const auto first = static_cast<int>(batch.size());
    const Expr x = merge_axes(term.arranged(joined({batch, down, across})), first,
                              first + static_cast<int>(down.size()));
    return merge_axes(x, first + 1, x.rank());
  };
  const Expr left = matrices(stretched(a, b, inner), rows, inner);
  const Term right = stretched(b, a, inner);
  const Expr y = b.labels.back() == inner.back() ? dense(left, matrices(right, columns, inner))
                                                 : matmul(left, matrices(right, inner, columns));
  std::vector<Operand> shape;
  for (int64_t i = 0; i < std::ssize(batch); ++i) shape.emplace_back(size_of(y, i));
  for (const int64_t label : rows) shape.emplace_back(a.size(label));
  for (const int64_t label : columns) shape.emplace_back(b.size(label));
  return {reshape(y, shape), labels};
}

/// The labels of the result, and of every term but those at `i` and `j`.
Labels needed_beyond(const std::vector<Term>& terms, size_t i, size_t j, Labels result) {
  for (size_t k = 0; k < terms.size(); ++k) {
    if (k != i && k != j)
      result.insert(result.end(), terms[k].labels.begin(), terms[k].labels.end());
  }
  return result;
}

double product_size(const Term& a, const Term& b, const Labels& needed) {
  const auto guess = [](Dim size) {
    return size == kUnknown ? kGuessedSize : static_cast<double>(size);
  };
  double size = 1;
  for (const int64_t label : a.labels) {
    if (has(needed, label)) size *= std::max(guess(a.dim(label)), guess(b.dim(label)));
  }
  for (const int64_t label : b.labels) {
    if (!has(a.labels, label)) size *= guess(b.dim(label));
  }
  return size;
}

std::pair<size_t, size_t> cheapest_pair(const std::vector<Term>& terms, const Labels& result) {
  std::pair<size_t, size_t> best{0, 1};
  double least = HUGE_VAL;
  for (size_t i = 0; i < terms.size(); ++i) {
    for (size_t j = i + 1; j < terms.size(); ++j) {
      const double size = product_size(terms[i], terms[j], needed_beyond(terms, i, j, result));
      if (size < least) best = {i, j};
      least = std::min(least, size);
    }
  }
  return best;
}

}  // namespace

Expr einsum(std::string_view equation, const Exprs& operands) {
  if (operands.size() > kMaxEinsumOperands) {
    unsupported("an Einstein sum may have at most {} operands", kMaxEinsumOperands);
  }
  std::string compact(equation);
  std::erase(compact, ' ');
  const std::string_view text = compact;
  const size_t arrow = text.find("->");
  std::vector<Term> terms = parse_terms(text.substr(0, arrow), operands);
  const Labels result =
      result_labels(terms, arrow == std::string_view::npos ? std::nullopt
                                                           : std::optional(text.substr(arrow + 2)));
  for (size_t i = 0; i < terms.size(); ++i) {
    terms[i] = summed_to(without_repeats(terms[i]), needed_beyond(terms, i, i, result));
  }
  while (terms.size() > 1) {
    const auto [i, j] = cheapest_pair(terms, result);
    terms[i] = contracted(terms[i], terms[j], needed_beyond(terms, i, j, result));
    terms.erase(terms.begin() + static_cast<int64_t>(j));
  }
  return terms[0].arranged(result);
}

}  // namespace assay
