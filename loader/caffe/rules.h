// The registry of Caffe's layers. Each file in rules/ adds one family.
#pragma once

#include "loader/blobs/formulas.h"

namespace assay::caffe {

using namespace blobs;  // NOLINT(google-build-using-namespace)

const Rules& rules();

void add_detection_rules(Rules& rules);
void add_elementwise_rules(Rules& rules);
void add_linear_rules(Rules& rules);
void add_movement_rules(Rules& rules);
void add_normalization_rules(Rules& rules);
void add_window_rules(Rules& rules);

}  // namespace assay::caffe
