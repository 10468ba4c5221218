// One ONNX node as its rule sees it.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "loader/onnx/proto.h"
#include "lower/driver.h"
#include "lower/expr.h"

namespace assay::onnx {

/// An attribute holds none of the words that its rule knows.
struct UnknownChoice : InvalidInput {
  UnknownChoice(std::string_view name, std::string_view given, std::vector<std::string> known);
  std::string attribute;
  std::vector<std::string> words;
};

/// Reading an attribute marks it. One that the rule never reads makes the node unsupported, since
/// ignoring it could give a wrong answer. A getter without a default demands the attribute.
class OnnxNode {
 public:
  /// `operands` are the node's inputs, then what it captures.
  OnnxNode(const NodeProto& proto, OpsetsPtr opsets, Builder& builder, const Exprs& operands,
           Promises& promises);

  const NodeProto& proto() const { return proto_; }
  /// The version of the node's own domain.
  int opset() const { return opset_; }
  Builder& builder() const { return builder_; }

  int input_count() const { return static_cast<int>(proto_.inputs.size()); }
  bool has_input(int i) const { return i < input_count() && operands_[i]; }
  Expr input(int i) const;
  /// An empty expression if it is left out.
  Expr optional_input(int i) const { return has_input(i) ? operands_[i] : Expr(); }
  Exprs inputs(int first = 0) const;
  /// The elements of an input that the rule cannot do without: it waits if they are not known.
  Dims constant_integers(int i) const;

  int output_count() const { return static_cast<int>(proto_.outputs.size()); }
  bool wants_output(int i) const { return i < output_count() && !proto_.outputs[i].empty(); }
  /// Says what is known of an output, before anything that may wait. A rule must do so if the
  /// element type or form is not that of a tensor like its first input.
  void promise(int output, const Type& type);

  bool has(std::string_view name) const;
  int64_t integer(std::string_view name, std::optional<int64_t> otherwise = {});
  bool flag(std::string_view name, bool otherwise) { return integer(name, otherwise ? 1 : 0) != 0; }
  double real(std::string_view name, std::optional<double> otherwise = {});
  std::string text(std::string_view name, const std::optional<std::string>& otherwise = {});
  Dims integers(std::string_view name, const std::optional<Dims>& otherwise = {});
  std::vector<double> reals(std::string_view name,
                            const std::optional<std::vector<double>>& otherwise = {});
  std::vector<std::string> texts(std::string_view name,
                                 const std::optional<std::vector<std::string>>& otherwise = {});
  Tensor tensor(std::string_view name);
  Type type(std::string_view name);
  GraphPtr graph(std::string_view name);
  /// An attribute that holds an element type's code.
  DType dtype(std::string_view name, std::optional<DType> otherwise = {});
  /// For attributes that cannot change the result.
  void ignore(std::initializer_list<std::string_view> names);

  /// A string attribute with a fixed set of values, the first being its default.
  template <class T>
  T choice(std::string_view name, std::initializer_list<std::pair<std::string_view, T>> options) {
    const std::string given = text(name, std::string(options.begin()->first));
    for (const auto& [word, value] : options) {
      if (word == given) return value;
    }
    std::vector<std::string> words;
    for (const auto& option : options) words.emplace_back(option.first);
    throw UnknownChoice(name, given, std::move(words));
  }

  /// What the node's subgraphs use of the enclosing graphs.
  Exprs captured() const { return {operands_.begin() + input_count(), operands_.end()}; }
  /// Lowers `body` into `builder`, where `captured` stands for `captured()`, and gives its outputs.
  /// Throws Unsupported if one of its nodes is.
  Exprs lower_subgraph(const GraphProto& body, Builder& builder, const Exprs& inputs,
                       const Exprs& captured) const;

  void require_all_read() const;

 private:
  template <class T>
  T get(std::string_view name, const std::optional<T>& otherwise, std::string_view kind);

  const NodeProto& proto_;
  OpsetsPtr opsets_;
  int opset_;
  Builder& builder_;
  const Exprs& operands_;
  Promises& promises_;
  std::vector<bool> was_read_;
};

}  // namespace assay::onnx
