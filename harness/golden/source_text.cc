#include "harness/golden/source_text.h"

namespace assay {

// The checker compares bits, so that it needs no floating-point unit and survives -ffast-math.
constexpr std::string_view kCheckerSource = R"c(
#ifndef ASSAY_GOLDEN_CHECKER_1
#define ASSAY_GOLDEN_CHECKER_1

#include <stddef.h>
#include <stdint.h>

#ifdef __GNUC__
#define ASSAY_STATIC static __attribute__((unused))
#define ASSAY_INF __builtin_inff()
#define ASSAY_NAN __builtin_nanf("")
#else
#include <math.h>
#define ASSAY_STATIC static
#define ASSAY_INF INFINITY
#define ASSAY_NAN NAN
#endif

/* Elements of ASSAY_F16 and ASSAY_BF16 are uint16_t bits, and those of ASSAY_BOOL are uint8_t. */
typedef enum {
  ASSAY_F64, ASSAY_F32, ASSAY_F16, ASSAY_BF16, ASSAY_I8, ASSAY_I16, ASSAY_I32, ASSAY_I64,
  ASSAY_BOOL, ASSAY_U8, ASSAY_U16, ASSAY_U32, ASSAY_U64
} assay_type;

/* real = (integer - zero point) * scale. Several scales lie along `axis`, unless `block` is not 0:
   then each run of that many elements has its own. */
typedef struct {
  size_t count;
  const float *scales;
  const int64_t *zero_points;
  int axis;
  size_t block;
} assay_quantization;

typedef struct {
  const char *name;
  assay_type type;
  int rank;
  const size_t *dims;
  size_t count;       /* of elements, in row-major order */
  size_t width;       /* bytes of one element */
  const void *values; /* of an output: the true ones */
  const void *low;    /* the bounds of an output */
  const void *high;
  const assay_quantization *quantization; /* or NULL */
} assay_tensor;

/* One test: the whole model or one layer, in one step of one case. Step 0 starts afresh. */
typedef struct {
  int case_index;
  int step;
  int node; /* the layer's position in the model's file, or -1 for the whole model */
  const char *name;
  const char *op;
  size_t input_count;
  const assay_tensor *inputs;
  size_t output_count;
  const assay_tensor *outputs;
} assay_vector;

static inline uint64_t assay_bits(const assay_tensor *tensor, const void *elements, size_t at) {
  union { unsigned char bytes[8]; uint16_t u16; uint32_t u32; uint64_t u64; } element = {{0}};
  const size_t width = tensor->width;
  size_t i;
  for (i = 0; i < width && i < 8; ++i) {
    element.bytes[i] = ((const unsigned char *)elements)[at * width + i];
  }
  if (width == 1) return element.bytes[0];
  return width == 2 ? element.u16 : width == 4 ? element.u32 : element.u64;
}

/* An unsigned number that sorts as the element does, with -0 equal to 0. */
static inline uint64_t assay_order(assay_type type, uint64_t sign, uint64_t bits) {
  if (type >= ASSAY_BOOL) return bits;
  if (type >= ASSAY_I8) return bits ^ sign;
  return (bits & sign) ? sign - (bits ^ sign) : sign + bits;
}

/* Whether element `at` of `got` is within its bounds. Bounds of NaN ask for NaN, and those from
   -infinity to infinity allow it. */
static inline int assay_is_right(const assay_tensor *expected, const void *got, size_t at) {
  const assay_type type = expected->type;
  const uint64_t sign = (uint64_t)1 << (8 * expected->width - 1);
  const uint64_t bits = assay_bits(expected, got, at);
  const uint64_t low = assay_bits(expected, expected->low, at);
  const uint64_t high = assay_bits(expected, expected->high, at);
  if (type < ASSAY_I8) {
    const int fraction = type == ASSAY_F64 ? 52 : type == ASSAY_F32 ? 23 : type == ASSAY_F16 ? 10 : 7;
    const uint64_t infinity = sign - ((uint64_t)1 << fraction);
    const int is_nan = (bits & ~sign) > infinity;
    if ((low & ~sign) > infinity) return is_nan;
    if (is_nan) return low == (sign | infinity) && high == infinity;
  }
  return assay_order(type, sign, low) <= assay_order(type, sign, bits) &&
         assay_order(type, sign, bits) <= assay_order(type, sign, high);
}

/* How many of the `expected->count` elements of `got` are wrong. If any is, and `first_wrong` is
   not NULL, it receives the position of the first. */
static inline size_t assay_check(const assay_tensor *expected, const void *got,
                                 size_t *first_wrong) {
  size_t wrong = 0;
  size_t at;
  for (at = 0; at < expected->count; ++at) {
    if (assay_is_right(expected, got, at)) continue;
    if (wrong++ == 0 && first_wrong != NULL) *first_wrong = at;
  }
  return wrong;
}

#endif /* ASSAY_GOLDEN_CHECKER_1 */
)c";

constexpr std::string_view kMatcherSource = R"c(
#ifndef ASSAY_GOLDEN_MATCHER_1
#define ASSAY_GOLDEN_MATCHER_1

#include <gmock/gmock-matchers.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <iomanip>
#include <sstream>
#include <string>
#include <vector>

inline std::string assay_element_text(const assay_tensor& tensor, const void* elements, size_t at) {
  const uint64_t bits = assay_bits(&tensor, elements, at);
  const uint64_t sign = uint64_t{1} << (8 * tensor.width - 1);
  if (tensor.type >= ASSAY_BOOL) return std::to_string(bits);
  if (tensor.type >= ASSAY_I8) return std::to_string(static_cast<int64_t>((bits ^ sign) - sign));
  double value = 0;
  if (tensor.type == ASSAY_F64) {
    std::memcpy(&value, &bits, sizeof value);
  } else if (tensor.type == ASSAY_F16) {
    const int exponent = static_cast<int>(bits >> 10 & 31);
    const double fraction = static_cast<double>(bits & 1023);
    value = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
    if (exponent == 31) value = fraction == 0 ? ASSAY_INF : ASSAY_NAN;
    if (bits & sign) value = -value;
  } else {
    const uint32_t wide = static_cast<uint32_t>(tensor.type == ASSAY_BF16 ? bits << 16 : bits);
    float single = 0;
    std::memcpy(&single, &wide, sizeof single);
    value = single;
  }
  std::ostringstream text;
  text << std::setprecision(tensor.type == ASSAY_F64 ? 17 : 9) << value;
  return text.str();
}

class AssayBoundsMatcher {
 public:
  explicit AssayBoundsMatcher(const assay_tensor& expected) : expected_(&expected) {}

  template <class Container>
  auto MatchAndExplain(const Container& got, testing::MatchResultListener* listener) const
      -> decltype(got.data(), bool()) {
    const size_t bytes = got.size() * sizeof(*got.data());
    if (bytes == expected_->count * expected_->width) return MatchAndExplain(got.data(), listener);
    *listener << "which has " << bytes << " bytes, not " << expected_->count * expected_->width;
    return false;
  }

  bool MatchAndExplain(const void* got, testing::MatchResultListener* listener) const {
    const assay_tensor& tensor = *expected_;
    size_t at = 0;
    const size_t wrong = assay_check(&tensor, got, &at);
    if (wrong == 0) return true;
    *listener << "where " << wrong << " of " << tensor.count << " elements are wrong; at " << at
              << ": got " << assay_element_text(tensor, got, at)
              << ", true " << assay_element_text(tensor, tensor.values, at)
              << ", bounds " << assay_element_text(tensor, tensor.low, at)
              << " to " << assay_element_text(tensor, tensor.high, at);
    return false;
  }

  void DescribeTo(std::ostream* out) const { *out << "is within the bounds of " << expected_->name; }
  void DescribeNegationTo(std::ostream* out) const {
    *out << "is not within the bounds of " << expected_->name;
  }

 private:
  const assay_tensor* expected_;
};

// EXPECT_THAT(got, WithinBounds(vector.outputs[0])), for a pointer or a contiguous container.
inline testing::PolymorphicMatcher<AssayBoundsMatcher> WithinBounds(const assay_tensor& expected) {
  return testing::MakePolymorphicMatcher(AssayBoundsMatcher(expected));
}

// False if `run` does not take this vector.
inline bool assay_expect(const assay_vector& vector,
                         bool (*run)(const assay_vector&, void* const*)) {
  SCOPED_TRACE(testing::Message() << vector.op << " " << vector.name << ", case "
                                  << vector.case_index << ", step " << vector.step);
  std::vector<std::vector<uint64_t>> buffers(vector.output_count);
  std::vector<void*> outputs;
  for (size_t i = 0; i < vector.output_count; ++i) {
    // Unlike the true values, so that an element that is never written fails.
    const size_t bytes = vector.outputs[i].count * vector.outputs[i].width;
    const auto* truth = static_cast<const unsigned char*>(vector.outputs[i].values);
    buffers[i].resize(bytes / 8 + 1);
    auto* buffer = reinterpret_cast<unsigned char*>(buffers[i].data());
    for (size_t at = 0; at < bytes; ++at) buffer[at] = truth[at] ^ 0x60;
    outputs.push_back(buffer);
  }
  if (!run(vector, outputs.data())) return false;
  for (size_t i = 0; i < vector.output_count; ++i) {
    EXPECT_THAT(outputs[i], WithinBounds(vector.outputs[i]));
  }
  return true;
}

#endif  // ASSAY_GOLDEN_MATCHER_1
)c";

constexpr std::string_view kCaseTestsSource = R"c(
#ifndef ASSAY_NO_TESTS
// Yours to define: compute `vector.inputs` into `outputs`, or return false to skip the vector.
bool PREFIX_run(const assay_vector& vector, void* const* outputs);

class PREFIX_model : public testing::TestWithParam<int> {};
TEST_P(PREFIX_model, IsWithinBounds) {
  for (const assay_vector& vector : PREFIX_cases) {
    if (vector.case_index == GetParam() && !assay_expect(vector, PREFIX_run)) GTEST_SKIP();
  }
}
INSTANTIATE_TEST_SUITE_P(Case, PREFIX_model,
                         testing::Range(0, PREFIX_cases[PREFIX_case_count - 1].case_index + 1));
#endif
)c";

constexpr std::string_view kLayerTestsSource = R"c(
#ifndef ASSAY_NO_TESTS
class PREFIX_layer : public testing::TestWithParam<size_t> {};
TEST_P(PREFIX_layer, IsWithinBounds) {
  if (!assay_expect(PREFIX_layers[GetParam()], PREFIX_run)) GTEST_SKIP();
}
INSTANTIATE_TEST_SUITE_P(Layer, PREFIX_layer, testing::Range<size_t>(0, PREFIX_layer_count));
#endif
)c";

}  // namespace assay
