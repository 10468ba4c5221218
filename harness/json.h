// The pieces of JSON that reports share. Heavy: include it only in the files that write JSON.
#pragma once

#include <nlohmann/json.hpp>

#include "ir/type.h"

namespace assay {

using Json = nlohmann::ordered_json;

/// Bytes that are not UTF-8 are replaced.
std::string dump(const Json& json);
/// The same on one line, without a newline.
std::string dump_line(const Json& json);

/// JSON has no infinity, so it becomes the largest double, which scripts can still compare.
Json number_json(double value);

/// Name, type and shape, with null for what is unknown.
Json tensor_json(const std::string& name, const Type& type);

}  // namespace assay
