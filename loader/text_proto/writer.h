// Turns protobuf's wire format into its text format.
#pragma once

#include <string>
#include <string_view>

#include "loader/text_proto/schema.h"

namespace assay::text_proto {

/// Of the fields that the schema lacks, it keeps those that were read from text. The schema must
/// not be recursive.
std::string to_text(std::string_view encoded, const Schema::Definition& message);

}  // namespace assay::text_proto
