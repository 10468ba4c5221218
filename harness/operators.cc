#include "harness/operators.h"

#include "harness/json.h"
#include "loader/load.h"

namespace assay {

Report list_operators() {
  constexpr size_t kLineWidth = 100;
  std::string page =
      "# Supported operators\n\n"
      "`assay operators` writes this page. `assay inspect MODEL` names whatever a model holds "
      "that\n"
      "assay cannot compute; [onnx.md](onnx.md) lists the exceptions within these operators.\n";
  Json json = Json::object();
  for (const auto& [heading, names] : supported_operators()) {
    json[heading] = names;
    page += fmt::format("\n## {} ({})\n\n", heading, names.size());
    std::string line;
    for (const std::string& name : names) {
      if (line.size() + name.size() + 2 > kLineWidth) page += std::exchange(line, "") + "\n";
      line += (line.empty() ? "" : " ") + name + (&name == &names.back() ? "" : ",");
    }
    page += line + "\n";
  }
  return {0, page, dump(json)};
}

}  // namespace assay
