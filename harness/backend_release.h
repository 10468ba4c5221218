// Some formats are read only by an older release of a runtime.
#pragma once

#include <string>

namespace assay {

/// `spec`, with the release that reads `format` unless it names one.
inline std::string with_release_for(const std::string& spec, std::string_view format) {
  // OpenCV 5 no longer reads Caffe.
  const bool is_any_opencv =
      spec.substr(0, spec.find(':')) == "opencv" && spec.find("version=") == std::string::npos;
  if (!is_any_opencv || format != "caffe") return spec;
  return spec + (spec == "opencv" ? ":version=4" : ",version=4");
}

}  // namespace assay
