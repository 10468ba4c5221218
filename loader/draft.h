// A small model that can be edited and written as a file, in any format that has a writer.
//
// Operators and attributes have the format's own names. What a draft does not describe, such as a
// subgraph or an option that is newer than assay, travels in the `origin` of its part.
#pragma once

#include <any>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "loader/load.h"

namespace assay {

/// Nothing stands for a value that only `DraftNode::origin` holds. An enumeration is its word.
using AttributeValue = std::variant<std::monostate, int64_t, double, std::string, Tensor, Dims,
                                    std::vector<double>, std::vector<std::string>>;

struct DraftTensor {
  Type type;  // as the file will declare it
  std::vector<std::string> axis_names;
  Tensor constant;
  QuantizationParameters quantization;
  std::any origin;
};

struct DraftNode {
  std::string op;  // as in `SourceNode`
  std::string name;
  std::vector<std::string> inputs;  // an empty name is an operand left out
  std::vector<std::string> outputs;
  std::map<std::string, AttributeValue> attributes;
  std::vector<std::string> captured;  // the tensors that its subgraphs read
  int version = 0;                    // where operators have their own; 0 for the first
  std::any origin;

  /// Its inputs that are not left out, and what it captures.
  std::vector<std::string> reads() const;
};

/// Copies share their constants.
struct Draft {
  std::string format;                 // as in `Program`
  std::map<std::string, int> opsets;  // by domain, where the format has them
  std::map<std::string, DraftTensor> tensors;
  std::vector<DraftNode> nodes;  // each after those that feed it
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::any origin;

  std::string extension() const { return format == "graphdef" ? "pb" : format; }

  /// Each adds the tensor, or changes what it is. No node may compute it.
  void set_input(const std::string& name, const Type& type);
  void set_constant(const std::string& name, const Tensor& value);

  /// The name under which a tensor that no node computes any more can be one of those. A GraphDef's
  /// "split:1" has to change.
  std::string detach(const std::string& name);

  /// In `nodes`, or kNone.
  int producer_of(const std::string& name) const;
  /// Drops the inputs and tensors that neither a node nor the outputs refer to.
  void drop_unused();
};

bool has_draft_writer(const std::string& format);

/// The model with its cuts, under the same tensor names. Throws Unsupported if its format has no
/// writer.
Draft draft_of(const LoadedModel& model);

/// Drops the nodes that are not marked in `kept`. The outputs are then those that are left, and the
/// results that only dropped nodes read. Gives the tensors that are still read and no longer
/// computed, which the caller must make inputs or constants.
std::vector<std::string> keep_nodes(Draft& draft, const std::vector<bool>& kept);

/// Declares the outputs, and each result that is declared already, as what assay infers for them.
/// Throws if the draft is not a valid model.
void declare_results(Draft& draft);

/// One file that holds everything.
Bytes write_draft(const Draft& draft);

/// Loads what `write_draft` gives. `name` stands for its path in messages.
LoadedModel load_draft(const Draft& draft, const std::string& name,
                       const LoadOptions& options = {});

}  // namespace assay
