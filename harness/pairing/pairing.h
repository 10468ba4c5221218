// Which tensor of another file stands for each of a model's. "Ours" is the model's, and "theirs"
// the other file's; all are positions in `Model::tensors`.
#pragma once

#include <memory>

#include "harness/pairing/view.h"
#include "harness/workload.h"

namespace assay::pairing {

struct Options {
  std::vector<std::string> map;  // OURS=THEIRS, perhaps with an order of axes: x=y[0,3,1,2]
  std::string weights;           // the other's second file, if it is not the model's
  bool ends_only = false;        // inner tensors are of no use
};

/// The options that say this, for a shell. Each follows a space.
std::string arguments_of(const Options& options);

enum class Basis : uint8_t { name, position, shape, values, map };

struct Twin {
  int tensor = kNone;
  Basis basis = Basis::name;
  View view;
};
/// By our tensor. No tensor of theirs is there twice.
using Twins = std::vector<Twin>;

struct Pairing {
  LoadedModel other;
  Twins twins;
  /// The files are of different formats, which prefer different layouts and integer types.
  bool is_conversion = false;
};

/// Loads the file at `path` with the workload's cuts. Unless names settle everything, both models
/// are run on the first case. Throws InvalidInput if an input is left without a pair, or if the
/// pairing is ambiguous. Without `needs_types`, the other's nodes may be left opaque.
Pairing pair_with(const Workload& workload, const std::string& path, const Options& options,
                  bool needs_types);

/// The other file's inputs, in its order, layout and types.
Tensors their_inputs(const Model& model, const Model& other, const Twins& twins,
                     const Tensors& inputs);

/// Their value of our `tensor`, as the model would hold it. Absent if it is an inner tensor with
/// other sizes than it was paired at.
Tensor in_our_terms(const Model& model, const Pairing& pairing, int tensor, const Tensor& value);

}  // namespace assay::pairing
