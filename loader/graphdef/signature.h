// The names and types of each operator's inputs, outputs and attributes. A GraphDef has none of
// them, yet its functions name outputs, and nothing else tells how many a node has.
#pragma once

#include <string_view>
#include <vector>

#include "loader/graphdef/proto.h"

namespace assay::graphdef {

struct Signature {
  /// An input or output: one tensor, or several.
  struct Argument {
    std::string_view name;
    std::string_view type;   // an attribute that holds it, or its own name: "T", "i32", "variant"
    std::string_view count;  // the attribute that says how many tensors of that type there are
    bool is_mixed = false;   // `type` holds a list, with a type for each tensor

    bool has_fixed_type() const;
  };
  /// An attribute that the inputs do not settle.
  struct Parameter {
    std::string_view name;
    std::string_view kind;  // "int", "floats", "type", ...
    std::string_view otherwise;
    bool is_required = false;
  };

  std::vector<Argument> inputs;
  std::vector<Argument> outputs;
  std::vector<Parameter> parameters;

  /// Null if there is none.
  const Parameter* parameter(std::string_view name) const;
  /// The type code of each tensor that `node` has for the argument: `kNoType` if it does not say.
  Dims codes(const Argument& argument, const NodeDef& node) const;
  Dims input_codes(const NodeDef& node) const;
  Dims output_codes(const NodeDef& node) const;
};

/// Null for an operator that assay does not know.
const Signature* find_signature(std::string_view op);

}  // namespace assay::graphdef
