#include "harness/json.h"

#include <algorithm>
#include <cfloat>

#include "harness/report.h"

namespace assay {

std::string dump(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string dump_line(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json number_json(double value) { return std::clamp(value, -DBL_MAX, DBL_MAX); }

Json tensor_json(const std::string& name, const Type& type) {
  Json entry{{"name", name}, {"type", nullptr}, {"shape", nullptr}};
  if (type.dtype != DType::unknown) entry["type"] = to_string(type.dtype);
  if (type.shape.has_rank()) {
    entry["shape"] = Json::array();
    for (const Dim size : type.dims())
      entry["shape"].push_back(size == kUnknown ? Json() : Json(size));
  }
  if (type.form == Form::list || type.form == Form::optional_list) entry["sequence"] = true;
  if (type.form == Form::optional_tensor || type.form == Form::optional_list)
    entry["optional"] = true;
  return entry;
}

Report error_report(int exit_status, const std::string& message) {
  Json json{{"error", message}};
  if (exit_status == static_cast<int>(Verdict::failed))
    json["verdict"] = to_string(Verdict::failed);
  return {exit_status, "", dump(json)};
}

}  // namespace assay
