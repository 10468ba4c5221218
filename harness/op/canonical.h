// The canonical operators, made from words. Their attributes are the fields of their structs.
#pragma once

#include "harness/specimen.h"
#include "loader/signature.h"

namespace assay::op {

constexpr std::string_view kCanonical = "canonical";

std::vector<std::string> canonical_names();
OperatorSignature canonical_signature(const std::string& name);

/// Of a specimen with one canonical node. No file holds it, so no backend can run it.
Workload canonical_workload(const Specimen& specimen, const std::string& name);

}  // namespace assay::op
