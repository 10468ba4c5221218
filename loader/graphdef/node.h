// One step of a graph as its rule sees it.
#pragma once

#include <initializer_list>
#include <optional>

#include "loader/graphdef/body.h"
#include "lower/driver.h"
#include "lower/expr.h"

namespace assay::graphdef {

/// Reading an attribute marks it. One that the rule never reads makes the node unsupported, since
/// ignoring it could give a wrong answer. A getter without a default demands the attribute.
class TfNode {
 public:
  /// Promises the element types that the node's signature gives its outputs.
  TfNode(const Step& step, Builder& builder, const Exprs& operands, Promises& promises);

  const NodeDef& def() const { return *step_.node; }
  const std::vector<BodyPtr>& bodies() const { return step_.bodies; }
  Builder& builder() const { return builder_; }

  int input_count() const { return static_cast<int>(operands_.size()); }
  Expr input(int i) const;
  /// Without the last `spared`.
  Exprs inputs(int first = 0, int spared = 0) const;
  /// The elements of an input that the rule cannot do without: it waits if they are not known.
  Dims constant_integers(int i) const;
  int64_t constant_integer(int i) const;

  /// By the signature. Those that nothing needs count too.
  int output_count() const { return static_cast<int>(output_codes_.size()); }
  bool wants_output(int i) const;
  DType output_dtype(int i = 0) const;
  /// Says what is known of the shape of an output, before anything that may wait.
  void promise(int output, Shape shape);
  /// Gives an input, and promises its rank for every output.
  Expr keeping_rank(int input = 0);

  int64_t integer(std::string_view name, std::optional<int64_t> otherwise = {});
  bool flag(std::string_view name, bool otherwise = false);
  double real(std::string_view name, std::optional<double> otherwise = {});
  std::string text(std::string_view name, const std::optional<std::string>& otherwise = {});
  Dims integers(std::string_view name, const std::optional<Dims>& otherwise = {});
  std::vector<double> reals(std::string_view name);
  Names texts(std::string_view name);
  Shape shape(std::string_view name);  // of unknown rank by default
  Tensor tensor(std::string_view name);
  DType dtype(std::string_view name) const;
  /// For attributes that cannot change the result.
  void ignore(std::initializer_list<std::string_view> names);

  /// A string attribute with a fixed set of values, the first being its default.
  template <class T>
  T choice(std::string_view name, std::initializer_list<std::pair<std::string_view, T>> options) {
    const std::string given = text(name, std::string(options.begin()->first));
    for (const auto& [word, value] : options) {
      if (word == given) return value;
    }
    unsupported("attribute \"{}\" is \"{}\"", name, given);
  }
  /// By the attribute `data_format`.
  bool has_channels_last();

  void require_all_read() const;

 private:
  /// Null if it is absent and optional.
  const Attribute* take(std::string_view name, Attribute::Kind kind, bool is_list,
                        bool is_optional);

  const Step& step_;
  Builder& builder_;
  const Exprs& operands_;
  Promises& promises_;
  Dims output_codes_;
  std::vector<bool> was_read_;
};

}  // namespace assay::graphdef
