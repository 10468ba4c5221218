// Frozen graphs often leave an input's rank open, which its first layer then tells.
#pragma once

#include "loader/graphdef/body.h"

namespace assay::graphdef {

/// Open sizes but for the channels, if the input reaches a layer that demands a rank. Otherwise no
/// sizes. This is a guess, for generating values.
Dims likely_shape(const Dataflow& flow, const Body& body, const std::string& input);

}  // namespace assay::graphdef
