// A few elements of each tensor of a run, by which it is recognised in another model.
#pragma once

#include <map>
#include <set>

#include "harness/pairing/view.h"
#include "ir/model.h"

namespace assay::pairing {

// Distances are the mean of |a - b| / (|a| + |b|). Rounding gives 1e-7 to 1e-5, and unrelated
// tensors 0.4 or more. They only propose pairs: the verdict comes from the node check.
constexpr double kNear = 1e-4;
constexpr double kRelated = 0.25;

/// `kNear`, or more for half precision.
double near_for(DType ours, DType theirs);

struct Sample {
  Dims dims;  // as the view gives them
  View view;
  std::vector<double> elements;
};

struct Sketch {
  DType dtype = DType::unknown;  // unknown if the tensor was not computed
  Dims dims;
  double magnitude = 0;  // the mean of its finite elements, without their signs
  /// Its values tell it from other tensors, and no neighbour in its model has the same.
  bool is_distinct = false;
  std::vector<Sample> samples;
};

struct SketchedRun {
  std::vector<Sketch> sketches;  // by tensor
  std::map<int, Tensor> outputs;
  bool has_failed = false;
};

/// By number of elements.
using SizesSeen = std::map<int64_t, std::set<Dims>>;
SizesSeen sizes_in(const SketchedRun& run);

/// Runs as much as assay can compute. With `ours`, each tensor is sampled in every view that gives
/// it the sizes of one of those; without, as it is.
SketchedRun sketch_run(const Model& model, const Tensors& inputs, const SizesSeen* ours = nullptr);
/// The same, where `tensor` has `value` in place of its own.
SketchedRun sketch_run_with(Model model, Tensors inputs, int tensor, const Tensor& value);

/// Our sketch against one sample of theirs, which has its sizes.
double distance(const Sketch& ours, const Sketch& theirs, const Sample& sample);

struct Difference {
  double distance = 1;
  bool is_beyond_rounding = true;
};
/// Over all elements.
Difference difference(const Tensor& ours, const Tensor& theirs);

}  // namespace assay::pairing
