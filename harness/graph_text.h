// A model's two graphs, for people and for Graphviz.
#pragma once

#include <string>

#include "ir/model.h"

namespace assay {

/// A line for each of the file's nodes.
std::string source_text(const Model& model);
/// A line for each canonical node, under the source node that it came from.
std::string canonical_text(const Model& model);
/// The source graph without its constants.
std::string graphviz_text(const Model& model);

}  // namespace assay
