// Padding, resizing and pooling boxes of images, and the pixels of the style-transfer nets.
#include "kernels/host/random.h"
#include "loader/caffe2/rules.h"
#include "lower/sampling.h"

namespace assay::caffe2 {
namespace {

Expr pad_image(BlobNode& node) {
  node.ignore({"kernel"});
  if (node.integer("legacy_pad", 0) != 0) unsupported("it has a legacy_pad");
  const Pad op{spatial_axes(node), node.choice<Border>("mode", {{"constant", Border::constant},
                                                                {"reflect", Border::reflect},
                                                                {"edge", Border::edge}})};
  const Expr x = node.input(0);
  return node.emit(op, {x, literal_like(x, node.real("value", 0)),
                        integers(node.builder(), read_pads(node, op.axes.size()))});
}

Expr resize_nearest(BlobNode& node) {
  std::vector<double> scales{node.real("height_scale", 1), node.real("width_scale", 1)};
  if (node.input_count() > 1) scales = node.input(1).constant().doubles();
  return enlarge(node, node.input(0), spatial_axes(node), scales);
}

/// A box without the number of its image is of the first.
Expr pool_boxes(BlobNode& node, RoiPool op) {
  op.rows = node.integer("pooled_h", 1);
  op.columns = node.integer("pooled_w", 1);
  op.scale = node.real("spatial_scale", 1);
  Expr boxes = node.input(1);
  if (boxes.known_dim(1) == 4) boxes = pad(boxes, 1, 1.0, 0.0);
  const int64_t channels = channel_axis(node);
  return move_axis(pool_numbered_boxes(op, move_axis(node.input(0), channels, 1), boxes), 1,
                   channels);
}

/// From BGRA bytes to planes without their mean, and with noise.
Expr stylizer_preprocess(BlobNode& node) {
  node.ignore({"noise_size"});
  const Expr planes = move_axis(convert(slice(node.input(0), 3, 0.0, 3.0), DType::f32), 3, 1);
  const Expr draws = node.emit(Random{Distribution::normal}, {shape_of(planes)});
  return planes - reshape(node.input(1), {3.0, 1.0, 1.0}) +
         convert(draws, DType::f32) * node.real("noise_std", 10);
}

Expr stylizer_deprocess(BlobNode& node) {
  const Expr levels = move_axis(node.input(0), 1, 3) + reshape(node.input(1), {3.0});
  const Expr bytes = convert(clamp(convert(levels, DType::f32), 0.0, 255.0), DType::u8);
  return pad(bytes, 3, 0.0, 1.0, 255);
}

}  // namespace

void add_image_rules(Rules& rules) {
  rules.add("BRGNCHWCToPackedInt8BGRAStylizerDeprocess", stylizer_deprocess);
  rules.add("PackedInt8BGRANHWCToNCHWCStylizerPreprocess", stylizer_preprocess);
  rules.add("PadImage", pad_image);
  rules.add("ResizeNearest", resize_nearest);
  rules.add("RoIAlign", [](BlobNode& node) {
    return pool_boxes(node, {.samples = std::max<Dim>(node.integer("sampling_ratio", 0), 0),
                             .half_pixel = node.flag("aligned", false)});
  });
  rules.add("RoIPool", [](BlobNode& node) { return pool_boxes(node, {RoiMethod::largest_cell}); });
}

}  // namespace assay::caffe2
