#include "loader/caffe/rules.h"

namespace assay::caffe {

const Rules& rules() {
  static const Rules registry = [] {
    Rules all;
    all.only_type = DType::f32;
    all.harmless = {"engine"};
    add_detection_rules(all);
    add_elementwise_rules(all);
    add_linear_rules(all);
    add_movement_rules(all);
    add_normalization_rules(all);
    add_window_rules(all);
    return all;
  }();
  return registry;
}

}  // namespace assay::caffe
