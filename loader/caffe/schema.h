// The fields of Caffe's files that matter for inference.
#pragma once

#include <string_view>

#include "loader/text_proto/schema.h"

namespace assay::caffe {

/// Its roots are Net, Layer, and OldLayer for the form with `layers`.
const text_proto::Schema& schema();

/// Whether a layer of this type reads the field, such as "pooling_param". It ignores the others.
bool reads_parameters(std::string_view type, std::string_view field);

}  // namespace assay::caffe
