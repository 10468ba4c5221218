// One TFLite or Circle operator as its rule sees it.
#pragma once

#include "loader/tflite/file.h"
#include "loader/tflite/options.h"
#include "loader/tflite/state.h"
#include "lower/driver.h"
#include "lower/expr.h"

namespace assay::tflite {

enum class Activation : uint8_t { none, relu, relu_n1_to_1, relu6, tanh, sign_bit };

Expr activate(Activation activation, Expr x);

/// As in LiteRT, every option is zero if the node has no table of the right kind.
template <class T>
T read_option(const OperatorInfo& node, const Option<T>& which) {
  if (which.table != node.options_tag || !node.options) return {};
  const Table& table = node.options;
  if constexpr (std::is_same_v<T, Dims>) {
    return table.numbers<int32_t>(which.field);
  } else if constexpr (std::is_same_v<T, std::vector<double>>) {
    return table.numbers<float, double>(which.field);
  } else if constexpr (std::is_same_v<T, std::string>) {
    return std::string(table.bytes(which.field));
  } else if constexpr (std::is_same_v<T, bool>) {
    return table.scalar<uint8_t>(which.field, which.otherwise) != 0;
  } else {
    return table.scalar<T>(which.field, static_cast<T>(which.otherwise));
  }
}

/// Where a node is: its file, its subgraph, and the subgraphs that called that.
struct Site {
  FilePtr file;
  const SubgraphInfo* graph = nullptr;
  std::vector<int> callers;
  std::shared_ptr<const StatePlan> state;
};

class LiteNode {
 public:
  LiteNode(const Site& site, const OperatorInfo& info, Builder& builder, Exprs operands,
           Promises& promises);

  const OperatorInfo& info() const { return *info_; }
  const Site& site() const { return *site_; }
  Builder& builder() const { return *builder_; }
  /// The profile that was asked for, or an empty string.
  const std::string& rounding() const { return site_->file->rounding; }

  int input_count() const { return static_cast<int>(info_->inputs.size()); }
  bool has_input(int i) const {
    return i >= 0 && i < std::ssize(operands_) && i < input_count() && operands_[i];
  }
  Expr input(int i) const;
  /// An empty expression if it is left out.
  Expr optional_input(int i) const { return has_input(i) ? operands_[i] : Expr(); }
  /// The state that the node uses follows its own inputs.
  Exprs inputs(int first = 0) const;
  Expr state(int i) const { return operands_.at(input_count() + i); }
  int state_count() const { return static_cast<int>(site_->state->uses_of(*info_).size()); }
  /// The elements of an input that the rule cannot do without: it waits if they are not known.
  Dims constant_integers(int i) const;
  int64_t constant_integer(int i) const;
  int output_count() const { return static_cast<int>(info_->outputs.size()); }

  // What the file declares: the type and the quantization.
  const TensorInfo& input_info(int i) const;
  const TensorInfo& output_info(int i = 0) const;
  const TensorInfo& intermediate_info(int i) const;
  DType output_dtype(int i = 0) const { return output_info(i).type.dtype; }
  /// Says what is known of an output's shape, before anything that may wait. Its element type is
  /// always the declared one.
  void promise(int output, Shape shape);

  template <class T>
  T option(const Option<T>& which) const {
    return read_option(*info_, which);
  }
  /// See `read_flexbuffer_map`.
  std::map<std::string, std::vector<double>> custom_options() const {
    return read_flexbuffer_map(info_->custom_options);
  }

  /// The fused activation, of any operator that has one.
  Activation activation() const;
  Expr activate(Expr x) const { return tflite::activate(activation(), x); }

  /// The operator's plain rule on other operands, such as dequantized ones.
  Exprs plain(const Exprs& operands) const;
  /// The same without the fused activation. On integers, a product gives its exact sums.
  Exprs unfused(const Exprs& operands) const;

  const SubgraphInfo& subgraph(int index) const;
  /// Lowers a subgraph into `builder`, and gives its outputs. Throws Unsupported if one of its
  /// nodes is. The state that this node uses follows both the inputs and the outputs.
  Exprs lower_subgraph(int index, Builder& builder, const Exprs& inputs) const;

 private:
  const TensorInfo& tensor_at(const std::vector<int>& list, int i, std::string_view role) const;

  const Site* site_;
  const OperatorInfo* info_;
  Builder* builder_;
  Exprs operands_;
  Promises* promises_;
  bool is_fused_ = true;
};

}  // namespace assay::tflite
