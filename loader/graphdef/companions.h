// The files that Samsung ONE keeps beside a GraphDef.
#pragma once

#include "ir/type.h"
#include "loader/graphdef/dataflow.h"

namespace assay::graphdef {

using NamedTypes = std::vector<std::pair<std::string, Type>>;

struct Companions {
  // From the model's name with the extension .info, in that file's order.
  std::string info_path;
  NamedTypes inputs;
  NamedTypes outputs;
  /// From customop.conf: by node, the type of its one result.
  std::map<std::string, Type> custom;
};

/// Either file may be absent.
Companions read_companions(const std::string& model_path, const GraphDef& graph);

}  // namespace assay::graphdef
