// A program as files on disk.
#pragma once

#include "ir/bytes.h"

namespace assay {

/// Writes each file under `folder`, which is made if need be. Gives the path of the model.
std::string write_program(const Program& program, const std::string& folder);

}  // namespace assay
