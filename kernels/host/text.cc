#include "kernels/host/text.h"

#include <re2/re2.h>

#include <algorithm>
#include <climits>
#include <clocale>
#include <cwchar>
#include <cwctype>
#include <unordered_set>

#include "ir/strings.h"
#include "kernels/blocks.h"

namespace assay {
namespace {

void require_strings(const Type& x) {
  require(x.dtype == DType::string && !x.is_list(), "{} is not a tensor of strings", x);
}

/// While it lives, this thread's C library reads UTF-8, whatever the environment says.
class Utf8Locale {
 public:
  Utf8Locale() : own_(newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr)) {
    if (own_ == nullptr) unsupported("changing the case of letters needs the C.UTF-8 locale");
    previous_ = uselocale(own_);
  }
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale() {
    uselocale(previous_);
    freelocale(own_);
  }

 private:
  locale_t own_;
  locale_t previous_ = nullptr;
};

/// Needs a `Utf8Locale`.
std::string in_case(std::string_view text, LetterCase wanted) {
  if (wanted == LetterCase::unchanged) return std::string(text);
  std::string result;
  std::mbstate_t state{};
  while (!text.empty()) {
    wchar_t letter = 0;
    const size_t length = std::mbrtowc(&letter, text.data(), text.size(), &state);
    require(length <= text.size(), "a string is not valid UTF-8");
    const wint_t changed =
        wanted == LetterCase::lower ? std::towlower(letter) : std::towupper(letter);
    char bytes[MB_LEN_MAX];
    result.append(bytes, std::wcrtomb(bytes, static_cast<wchar_t>(changed), &state));
    text.remove_prefix(std::max<size_t>(length, 1));  // a zero byte has length 0
  }
  return result;
}

Dims split_parts(std::string_view text, const StringSplit& op) {
  constexpr std::string_view kSpace = " \t\n\v\f\r";
  const bool by_space = op.delimiter.empty();
  Dims parts;
  if (by_space) text = text.substr(0, text.find_last_not_of(kSpace) + 1);
  if (text.empty()) return parts;
  for (;;) {
    if (by_space) text.remove_prefix(text.find_first_not_of(kSpace));
    const size_t end = by_space ? text.find_first_of(kSpace) : text.find(op.delimiter);
    if (end == std::string_view::npos || std::ssize(parts) == op.most_splits) break;
    parts.push_back(intern(text.substr(0, end)));
    text.remove_prefix(end + op.delimiter.size());
  }
  parts.push_back(intern(text));
  return parts;
}

}  // namespace

Type StringJoin::infer(Operands in) {
  for (const Type& operand : in) require_strings(operand);
  return {DType::string, broadcast(in[0].shape, in[1].shape)};
}

Tensor StringJoin::eval(const Call& call) {
  return map_integers(call.in, DType::string, call.out[0].dims(), [](const IntegerBlocks& blocks) {
    for (size_t i = 0; i < blocks.out.size(); ++i) {
      blocks.out[i] =
          intern(std::string(interned(blocks.in[0][i])).append(interned(blocks.in[1][i])));
    }
  });
}

Type StringNormalize::infer(Operands in) const {
  const Type& x = in[0];
  require_strings(x);
  if (!x.shape.has_rank()) return {DType::string};
  require(x.rank() == 1 || (x.rank() == 2 && may_equal(x.dim(0), 1)), "{} is not one row", x);
  const Dim length = stop_words.empty() && x.dim(-1) != 0 ? x.dim(-1) : kUnknown;
  return {DType::string, x.rank() == 1 ? Dims{length} : Dims{1, length}};
}

Tensor StringNormalize::eval(const Call& call) const {
  const Utf8Locale locale;
  const LetterCase compared = matches_case ? LetterCase::unchanged : LetterCase::lower;
  std::unordered_set<std::string> stops;
  for (const std::string& word : stop_words) stops.insert(in_case(word, compared));
  std::vector<std::string> kept;
  for (const int64_t handle : call.in[0].as<int64_t>()) {
    if (!stops.empty() && stops.contains(in_case(interned(handle), compared))) continue;
    kept.push_back(in_case(interned(handle), result_case));
  }
  if (kept.empty()) kept.emplace_back();
  Dims dims = call.in[0].dims();
  dims.back() = std::ssize(kept);
  return Tensor::from_strings(dims, kept);
}

Type StringMatch::infer(Operands in) const {
  require_strings(in[0]);
  const RE2 compiled(pattern, RE2::Quiet);
  require(compiled.ok(), "the pattern is not valid: {}", compiled.error());
  return {DType::boolean, in[0].shape};
}

Tensor StringMatch::eval(const Call& call) const {
  const RE2 compiled(pattern, RE2::Quiet);
  return map_integers(
      call.in, DType::boolean, call.out[0].dims(), [&](const IntegerBlocks& blocks) {
        for (size_t i = 0; i < blocks.out.size(); ++i) {
          blocks.out[i] = RE2::FullMatch(interned(blocks.in[0][i]), compiled) ? 1 : 0;
        }
      });
}

Types StringSplit::infer(Operands in) {
  const Type& x = in[0];
  require_strings(x);
  if (!x.shape.has_rank()) return {{DType::string}, {DType::i64}};
  Dims dims = x.dims();
  dims.push_back(kUnknown);
  return {{DType::string, dims}, {DType::i64, x.shape}};
}

Tensors StringSplit::eval(const Call& call) const {
  const Tensor& x = call.in[0];
  std::vector<Dims> rows;
  Dims counts;
  for (const int64_t handle : x.as<int64_t>()) {
    rows.push_back(split_parts(interned(handle), *this));
    counts.push_back(std::ssize(rows.back()));
  }
  Dims dims = x.dims();
  dims.push_back(counts.empty() ? 0 : *std::max_element(counts.begin(), counts.end()));
  Tensor parts = Tensor::zeros(DType::string, dims);
  for (int64_t i = 0; i < x.size(); ++i) parts.write(i * dims.back(), rows[i]);
  return {parts, Tensor::from_ints(DType::i64, x.dims(), counts)};
}

}  // namespace assay
