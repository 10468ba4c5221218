// The formats that golden values can be written in. docs/golden.md describes each.
#pragma once

#include <functional>

#include "store/golden_file.h"

namespace assay {

using GoldenWriterPtr = std::unique_ptr<GoldenWriter>;

GoldenWriterPtr golden_npz_writer(const std::string& path, const GoldenAbout& about);
GoldenWriterPtr golden_raw_writer(const std::string& path, const GoldenAbout& about);

/// These take no layers. `program` is the model with its cuts; the first does without one.
GoldenWriterPtr golden_test_data_writer(const std::string& path, const Program& program);
GoldenWriterPtr golden_package_writer(const std::string& path, const Program& program);

/// A C99 header, or the same with a GoogleTest matcher and tests.
GoldenWriterPtr golden_source_writer(const std::string& path, const GoldenAbout& about,
                                     bool with_tests);

}  // namespace assay
