// One Caffe layer or Caffe2 operator as its rule sees it.
#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <optional>

#include "loader/blobs/net.h"
#include "lower/expr.h"

namespace assay::blobs {

/// Reading an attribute marks it. One that the rule never reads makes the node unsupported, since
/// ignoring it could give a wrong answer. A getter without a default demands the attribute.
class BlobNode {
 public:
  BlobNode(const Step& step, Builder& builder, const Exprs& operands)
      : step_(step), builder_(builder), operands_(operands), was_read_(step.attributes.size()) {}

  const Step& step() const { return step_; }
  Builder& builder() const { return builder_; }

  /// The inputs do not include a Caffe layer's weights.
  int input_count() const { return static_cast<int>(operands_.size()) - step_.weight_count; }
  Expr input(int i) const;
  Expr optional_input(int i) const { return i < input_count() ? operands_[i] : Expr(); }
  Exprs inputs() const;
  int output_count() const { return static_cast<int>(step_.outputs.size()); }

  Expr weights(int i) const;
  /// In the given sizes, one of which may be -1. Old files have four axes whatever the layer.
  Expr weights(int i, const Dims& dims) const;

  bool has(std::string_view name) const { return step_.find(name) != nullptr; }
  int64_t integer(std::string_view name, std::optional<int64_t> otherwise = {});
  bool flag(std::string_view name, bool otherwise) { return integer(name, otherwise ? 1 : 0) != 0; }
  double real(std::string_view name, std::optional<double> otherwise = {});
  std::string text(std::string_view name, std::string_view otherwise);
  // These are empty if the attribute is absent.
  Dims integers(std::string_view name);
  std::vector<double> reals(std::string_view name);
  /// For attributes that cannot change the result.
  void ignore(const std::vector<std::string_view>& names);

  /// A word from a fixed set, the first being its default.
  template <class T>
  T choice(std::string_view name, std::initializer_list<std::pair<std::string_view, T>> options) {
    const std::string given = text(name, options.begin()->first);
    for (const auto& [word, value] : options) {
      if (word == given) return value;
    }
    unsupported("\"{}\" is {}, which is not supported", name, given);
  }

  /// Float32 numbers as a vector.
  Expr floats(const std::vector<double>& values) const;
  Expr scalar(DType dtype, double value) const;
  /// Operands that are empty are left out.
  template <class T>
  Expr emit(T op, Exprs operands) const {
    std::erase_if(operands, [](const Expr& operand) { return !operand; });
    return builder_.emit(std::move(op), std::move(operands));
  }

  void require_all_read() const;

 private:
  const Attribute* read(std::string_view name);

  const Step& step_;
  Builder& builder_;
  const Exprs& operands_;
  std::vector<bool> was_read_;
};

/// The operators of one format.
class Rules {
 public:
  using Rule = std::function<Exprs(BlobNode&)>;

  void add(const std::string& op, Rule rule);
  void add(const std::string& op, std::function<Expr(BlobNode&)> rule);
  void add(const std::string& op, Function function);
  const std::map<std::string, Rule>& all() const { return rules_; }

  /// Attributes of any operator that cannot change its result.
  std::vector<std::string_view> harmless;
  /// The type of every tensor, if the format has only one.
  DType only_type = DType::unknown;

 private:
  std::map<std::string, Rule> rules_;
};

}  // namespace assay::blobs
