// A pairing in words and as JSON.
#pragma once

#include "harness/pairing/pairing.h"

namespace assay::pairing {

/// Whether there is more to say than that names pair.
bool is_remarkable(const Model& model, const Pairing& pairing);

/// A line for each input and output, and one for the inner tensors.
std::string pairing_text(const Model& model, const Pairing& pairing);
std::string pairing_json(const Model& model, const Pairing& pairing);

/// Their node that computes the twin of our `tensor`, or null.
const SourceNode* their_node(const Pairing& pairing, int tensor);
/// A line that names it, or nothing.
std::string their_node_text(const Pairing& pairing, int tensor);

}  // namespace assay::pairing
