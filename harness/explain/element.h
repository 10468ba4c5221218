// One element of one tensor: its arithmetic, its true value, and what rounding explains.
#pragma once

#include <optional>

#include "harness/explain/trace.h"

namespace assay::diagnosis {

constexpr int kTermsListed = 4;

/// One canonical step. Its text is safe to print.
struct Line {
  std::string op;
  std::string text;  // "64 products 0.3127 + bias[11] 0.6159 = 0.9286"
  double value = 0;
  std::vector<std::string> details;  // terms, coordinates, other roundings
};

struct Element {
  std::string tensor;
  Dims index;
  std::vector<Line> lines;
  std::string truth;  // as text, which keeps every digit of any type
  double true_value = 0;
  /// Of a quantized result: the value before rounding.
  std::optional<double> real;
  /// How far an honest backend may be from the true value, or from `real`.
  double limit = 0;
  /// One envelope: what rounding typically explains.
  double rounding = 0;
};

/// "0,17,383" or "[0,17,383]" as a position. A negative index counts from the end, and a lone
/// index is a row-major position.
int64_t parse_position(std::string_view index, const Tensor& tensor);

/// `tolerance` is that of the trace.
Element explain_element(const Trace& trace, const Tensor& tolerance, int64_t position,
                        int most_terms = kTermsListed);
/// An element of `tensor`, which is in `Model::tensors`, from the model's inputs. For one node.
Element explain_element(const Model& model, int tensor, const Tensors& inputs,
                        std::string_view index, const Criteria& criteria = {});

/// The steps, and then the true value, as indented lines. `got` may be empty.
std::string to_text(const Element& element, const std::string& got = "");
/// An object, to be parsed into a report.
std::string to_json(const Element& element);

}  // namespace assay::diagnosis
