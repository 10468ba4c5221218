// Tells what kind of model a path holds from its first bytes, without loading it.
#pragma once

#include <string>
#include <string_view>

namespace assay {

enum class Format { other, tflite, circle, nnpackage, graphdef, caffe, caffe2 };

/// `other` for ONNX, which has no mark of its own, and for what cannot be read. The last three may
/// be binary or text.
Format format_of(const std::string& path);
Format format_of_content(std::string_view content);

/// Names what a file is if it is clearly not a model, which says more than a parser's complaint.
void refuse_other_files(std::string_view content);

/// As in `Model::format`. `other` is "onnx".
std::string to_string(Format format);

/// Whether the weights may be in a second file: see `LoadOptions::weights`.
constexpr bool takes_weights(Format format) {
  return format == Format::caffe || format == Format::caffe2;
}

}  // namespace assay
