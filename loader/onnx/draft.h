// ONNX files from and to drafts.
#pragma once

#include "loader/draft.h"

namespace assay::onnx {

/// External data is looked for beside `path`.
Draft read_draft(const Bytes& file, const std::string& path);
Bytes write_draft(const Draft& draft);

}  // namespace assay::onnx
