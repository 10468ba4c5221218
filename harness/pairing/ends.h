// Pairs the inputs, or the outputs, of two models: as --map says, then by name, then by position
// and shape.
#pragma once

#include "harness/pairing/pairing.h"

namespace assay::pairing {

/// One --map.
struct Mapping {
  std::string ours;
  std::string theirs;
  std::optional<Dims> order;
};
using Mappings = std::vector<Mapping>;

Mappings parse_mappings(const Model& model, const std::vector<std::string>& arguments);
/// Only the mapped tensors have twins.
Twins mapped_twins(const Model& model, const Model& other, const Mappings& mappings);

/// The tensor of that name. TensorFlow's "x:0" is "x".
int namesake(const Model& model, const std::string& name);

struct Ends {
  const Model& model;
  std::vector<int> tensors;
  Types types;  // as much as is known of each
};
Ends declared_ends(const Model& model, const std::vector<int>& tensors);

/// Gives a twin to those of `ours` that have none, if there is one. Views are left plain. Throws
/// InvalidInput if several would do.
void pair_ends(const Ends& ours, const Ends& theirs, Twins& twins);

/// Throws InvalidInput unless each of their inputs is the twin of one of ours.
void require_fed(const Model& model, const Model& other, const Twins& twins);

/// For each tensor of `model`, that of `other` with its name, or kNone. Inputs and outputs pair as
/// above, by their declared shapes.
std::vector<int> by_name_and_place(const Model& model, const Model& other);

}  // namespace assay::pairing
