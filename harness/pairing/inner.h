// Pairs the inner tensors of two models by their values, since a converter renames them.
//
// Up to a fault, twins are equal but for rounding. The first tensor past it may be anything, so it
// is found by trial: a pair is right if the model, given their value, goes on as the other does.
#pragma once

#include "harness/pairing/pairing.h"
#include "harness/pairing/sketch.h"

namespace assay::pairing {

struct Side {
  const Model& model;
  Tensors inputs;
  SketchedRun run;
};

/// Adds to `twins`, which has the inputs, the outputs and what --map says.
void pair_inner(const Side& ours, const Side& theirs, bool is_conversion, Twins& twins);

}  // namespace assay::pairing
