#include "backend/templates.h"

#include <map>

#include "ir/error.h"

namespace assay {

std::string runner_template(const std::string& name) {
  static const std::map<std::string_view, std::string_view> kSections = {
#include "template_sections.inc"
  };
  require(name == "c" || name == "onnxruntime",
          "there is no template '{}'; the templates are c, onnxruntime", name);
  return fmt::format("{}\n{}\n{}\n{}\n{}", kSections.at("interface"),
                     kSections.at(name == "c" ? "toy" : "onnxruntime"), kSections.at("json"),
                     kSections.at("store"), kSections.at("serve"));
}

}  // namespace assay
