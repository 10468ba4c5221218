// Turns protobuf's text format into its wire format, so that a loader needs only one decoder.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/bytes.h"
#include "loader/text_proto/schema.h"

namespace assay::text_proto {

/// A field that the schema lacks is kept under this number, as its text: `name { ... }`. Decoders
/// pass over it, unless they want to know that it was there.
constexpr uint32_t kUnknownField = 18999;

/// Tells the two forms of a message apart.
bool is_text(std::string_view content);

/// Fields keep their order, and repeated numbers are not packed. Errors give the line and column.
std::string to_wire(std::string_view text, const Schema::Definition& message);
/// `file` itself if it is binary.
Bytes as_wire(const Bytes& file, const Schema::Definition& message);

/// The names of the outermost fields, up to the first that is a message or cannot be read.
std::vector<std::string_view> leading_names(std::string_view text);

}  // namespace assay::text_proto
