// GraphDefs from and to drafts.
//
// The nodes of a TensorFlow 1 loop or conditional are one node of a draft, and control edges are
// kept only inside such a node. A node is named after its first output.
#pragma once

#include "loader/draft.h"
#include "loader/graphdef/proto.h"

namespace assay::graphdef {

/// The origin of a node that stands for several.
struct RegionOrigin {
  std::vector<NodePtr> nodes;
  std::vector<std::string> inputs;  // as `nodes` name them
};

Draft read_draft(const Bytes& file, const std::vector<std::string>& outputs);
Bytes write_draft(const Draft& draft);

}  // namespace assay::graphdef
