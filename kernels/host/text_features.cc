#include "kernels/host/text_features.h"

#include <farmhash.h>

#include "ir/strings.h"

namespace assay {
namespace {

// The number of runs grows exponentially with their length.
constexpr int64_t kMostSkipGramWork = 1 << 24;
constexpr int64_t kLongestSkipGram = 256;

std::vector<std::string_view> words_in(std::string_view text) {
  constexpr std::string_view kSpace = " \t\n\v\f\r";
  std::vector<std::string_view> words;
  for (size_t first = 0; (first = text.find_first_not_of(kSpace, first)) != text.npos;) {
    words.push_back(text.substr(first, text.find_first_of(kSpace, first) - first));
    first += words.back().size();
  }
  return words;
}

struct SkipGramSearch {
  const SkipGrams& op;
  std::vector<std::string_view> words;
  std::vector<std::string> found;
  int64_t work = 0;

  /// `run` has `length` words, and ends with the word at `last`.
  void extend(const std::string& run, int64_t length, int64_t last) {
    work += std::ssize(run);
    if (work > kMostSkipGramWork) unsupported("the runs of words take more than 16 MB");
    const int64_t end = std::min(last + op.most_skipped + 2, std::ssize(words));
    for (int64_t next = last + 1; length < op.length && next < end; ++next) {
      extend(fmt::format("{} {}", run, words[next]), length + 1, next);
    }
    if (op.with_shorter || length == op.length) found.push_back(run);
  }
};

}  // namespace

Type SkipGrams::infer(Operands in) const {
  require(in[0].dtype == DType::string && (!in[0].shape.is_known() || product(in[0].dims()) == 1),
          "expected one string, but got {}", in[0]);
  require(length >= 1 && length <= kLongestSkipGram && most_skipped >= 0,
          "cannot find runs of {} words that skip {}", length, most_skipped);
  return {DType::string, {kUnknown}};
}

Tensor SkipGrams::eval(const Call& call) const {
  SkipGramSearch search{*this, words_in(interned(call.in[0].as<int64_t>()[0]))};
  const int64_t count = std::ssize(search.words);
  for (int64_t first = 0; count >= length && first < count; ++first) {
    search.extend(std::string(search.words[first]), 1, first);
  }
  return Tensor::from_strings({std::ssize(search.found)}, search.found);
}

Type Fingerprints::infer(Operands in) {
  require(in[0].dtype == DType::f32 && in[1].rank() >= 1, "cannot hash {} with the seeds {}", in[1],
          in[0]);
  if (in[1].dtype == DType::string) unsupported("hashes of strings are not implemented");
  Dims dims = in[0].dims();
  dims.push_back(in[1].dim(0));
  return {DType::i64, dims};
}

Tensor Fingerprints::eval(const Call& call) {
  const std::string_view seeds = call.in[0].bytes().view;
  const std::string_view slices = call.in[1].bytes().view;
  const Dim count = call.in[1].dim(0);
  Tensor result = call.allocate();
  std::string key;
  for (int64_t i = 0; i < result.size(); ++i) {
    const size_t width = slices.size() / count;
    key = seeds.substr(i / count * sizeof(float), sizeof(float));
    key += slices.substr(i % count * width, width);
    result.as_mutable<uint64_t>()[i] = util::Fingerprint64(key.data(), key.size());
  }
  return result;
}

}  // namespace assay
