#include "loader/caffe2/rules.h"

namespace assay::caffe2 {

const Rules& rules() {
  static const Rules registry = [] {
    Rules all;
    // Caffe2's helpers give `order` to any operator. The rest tune kernels, or serve other tools.
    all.harmless = {"order",
                    "is_test",
                    "use_cudnn",
                    "engine",
                    "shared_buffer",
                    "ws_nbytes_limit",
                    "cudnn_state",
                    "deterministic",
                    "exhaustive_search",
                    "algo",
                    "net_pos",
                    "cudnn_exhaustive_search",
                    "maxOutputSize",
                    "convolution_transform_strategy"};
    add_detection_rules(all);
    add_elementwise_rules(all);
    add_image_rules(all);
    add_linear_rules(all);
    add_movement_rules(all);
    add_normalization_rules(all);
    add_reduction_rules(all);
    add_segment_rules(all);
    add_int8_rules(all);  // last, as it builds on the others
    return all;
  }();
  return registry;
}

}  // namespace assay::caffe2
