// One layer of a prototxt or a caffemodel, in the old form or the new.
#pragma once

#include "loader/blobs/net.h"
#include "loader/text_proto/schema.h"

namespace assay::caffe {

/// Which layers belong to the net. Its phase is always TEST.
struct State {
  int64_t level = 0;
  std::vector<std::string> stages;
};

class Layer {
 public:
  Layer(Bytes encoded, bool is_old);

  const std::string& name() const { return step_.name; }
  bool has_weights() const { return !blobs_.empty(); }
  Tensors weights() const;
  bool belongs_to(const State& state) const;
  /// Those of an Input layer.
  std::vector<Dims> input_shapes() const;
  /// Without its weights. An attribute has its path in the layer's parameters: "nms_param.top_k".
  blobs::Step step(int index) const;

 private:
  blobs::Step step_;
  std::vector<std::string_view> blobs_, includes_, excludes_;
  std::vector<std::pair<const text_proto::Schema::Member*, std::string_view>> parameters_;
};

Dims read_shape(std::string_view encoded);

/// The step as a field of a net, without its weights and the rules that it has passed.
std::string encode_layer(const blobs::Step& step, bool is_old);

}  // namespace assay::caffe
