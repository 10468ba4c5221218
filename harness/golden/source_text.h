// The fixed parts of the exported C and C++ files. `PREFIX` stands for the file's own name.
#pragma once

#include <string_view>

namespace assay {

/// Types and the checker, which several files in one program share.
extern const std::string_view kCheckerSource;
/// The GoogleTest matcher, likewise.
extern const std::string_view kMatcherSource;
extern const std::string_view kCaseTestsSource;
extern const std::string_view kLayerTestsSource;

}  // namespace assay
