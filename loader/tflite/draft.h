// TFLite and Circle files from and to drafts.
#pragma once

#include "loader/draft.h"
#include "loader/tflite/file.h"

namespace assay::tflite {

// The origins of a draft's parts. That of the whole is a `FilePtr`, which keeps these valid.
struct TensorOrigin {
  const TensorInfo* info;
  Tensor constant;  // while the draft has this very one, it is written as it was stored
};
struct NodeOrigin {
  const OperatorInfo* info;
  const SubgraphInfo* graph;
};

DraftTensor draft_tensor(const TensorInfo& info);
Draft draft_subgraph(const FilePtr& file, const SubgraphInfo& graph);

/// Of the first subgraph.
Draft read_draft(const Bytes& file, const std::string& path);
/// Signatures and metadata are left out, since they speak of the tensors by number. So are the
/// other subgraphs, unless a node calls one.
Bytes write_draft(const Draft& draft);

}  // namespace assay::tflite
