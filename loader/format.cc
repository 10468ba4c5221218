#include "loader/format.h"

#include <unistd.h>

#include "ir/bytes.h"
#include "ir/error.h"

namespace assay {

Format format_of(const std::string& path) {
  if (::access((path + "/metadata/MANIFEST").c_str(), F_OK) == 0) return Format::nnpackage;
  try {
    const Bytes file = Bytes::map_file(path);
    if (file.view.starts_with("PK\x03\x04")) return Format::nnpackage;
    const std::string_view identifier = file.view.size() >= 8 ? file.view.substr(4, 4) : "";
    if (identifier == "TFL3") return Format::tflite;
    return identifier == "CIR0" ? Format::circle : Format::other;
  } catch (const Error&) {
    return Format::other;  // loading says what is wrong
  }
}

}  // namespace assay
