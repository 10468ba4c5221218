#include "loader/caffe/schema.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <string>

namespace assay::caffe {
namespace {

// The numbers are BVLC's, and from 202 the SSD fork's. Other forks disagree about theirs, so their
// fields have numbers from 10000, and are known only in text.
constexpr std::string_view kTable = R"(
Net { name=1:string layers=2:OldLayer input=3:string input_dim=4:int state=6:State
  input_shape=8:Shape layer=100:Layer }
Layer { name=1:string type=2:string bottom=3:string top=4:string blobs=7:Blob include=8:Rule
  exclude=9:Rule argmax_param=103:ArgMax concat_param=104:Concat convolution_param=106:Convolution
  eltwise_param=110:Eltwise exp_param=111:Exp inner_product_param=117:InnerProduct lrn_param=118:LRN
  mvn_param=120:MVN pooling_param=121:Pooling power_param=122:Power relu_param=123:ReLU
  softmax_param=125:Softmax slice_param=126:Slice threshold_param=128:Threshold
  prelu_param=131:PReLU spp_param=132:SPP reshape_param=133:Reshape log_param=134:Exp
  flatten_param=135:Flatten reduction_param=136:Reduction embed_param=137:Embed tile_param=138:Tile
  batch_norm_param=139:BatchNorm elu_param=140:ELU bias_param=141:Scale scale_param=142:Scale
  input_param=143:Input crop_param=144:Crop recurrent_param=146:Recurrent swish_param=147:Swish
  clip_param=148:Clip permute_param=202:Permute prior_box_param=203:PriorBox
  detection_output_param=204:DetectionOutput norm_param=206:Normalize
  roi_pooling_param=10000:ROIPooling shuffle_channel_param=10001:ShuffleChannel
  upsample_param=10002:Upsample interp_param=10003:Interp }
OldLayer { bottom=2:string top=3:string name=4:string type=5:OldType blobs=6:Blob
  concat_param=9:Concat convolution_param=10:Convolution inner_product_param=17:InnerProduct
  lrn_param=18:LRN pooling_param=19:Pooling power_param=21:Power argmax_param=23:ArgMax
  eltwise_param=24:Eltwise threshold_param=25:Threshold relu_param=30:ReLU slice_param=31:Slice
  include=32:Rule exclude=33:Rule mvn_param=34:MVN softmax_param=39:Softmax exp_param=41:Exp }
enum OldType { NONE=0 ACCURACY=1 BNLL=2 CONCAT=3 CONVOLUTION=4 DATA=5 DROPOUT=6 EUCLIDEAN_LOSS=7
  FLATTEN=8 HDF5_DATA=9 HDF5_OUTPUT=10 IM2COL=11 IMAGE_DATA=12 INFOGAIN_LOSS=13 INNER_PRODUCT=14
  LRN=15 MULTINOMIAL_LOGISTIC_LOSS=16 POOLING=17 RELU=18 SIGMOID=19 SOFTMAX=20 SOFTMAX_LOSS=21
  SPLIT=22 TANH=23 WINDOW_DATA=24 ELTWISE=25 POWER=26 SIGMOID_CROSS_ENTROPY_LOSS=27 HINGE_LOSS=28
  MEMORY_DATA=29 ARGMAX=30 THRESHOLD=31 DUMMY_DATA=32 SLICE=33 MVN=34 ABSVAL=35 SILENCE=36
  CONTRASTIVE_LOSS=37 EXP=38 DECONVOLUTION=39 }
Blob { num=1:int channels=2:int height=3:int width=4:int data=5:float shape=7:Shape
  double_data=8:double }
Shape { dim=1:int }
State { phase=1:Phase level=2:int stage=3:string }
Rule { phase=1:Phase min_level=2:int max_level=3:int stage=4:string not_stage=5:string }
enum Phase { TRAIN=0 TEST=1 }
enum Engine { DEFAULT=0 CAFFE=1 CUDNN=2 }
Unread { }

ArgMax { out_max_val=1:bool top_k=2:int axis=3:int }
BatchNorm { use_global_stats=1:bool moving_average_fraction=2:float eps=3:float }
Clip { min=1:float max=2:float }
Concat { concat_dim=1:int axis=2:int }
Convolution { num_output=1:int bias_term=2:bool pad=3:int kernel_size=4:int group=5:int stride=6:int
  weight_filler=7:Unread bias_filler=8:Unread pad_h=9:int pad_w=10:int kernel_h=11:int
  kernel_w=12:int stride_h=13:int stride_w=14:int engine=15:Engine axis=16:int
  force_nd_im2col=17:bool dilation=18:int }
Crop { axis=1:int offset=2:int }
DetectionOutput { num_classes=1:int share_location=2:bool background_label_id=3:int nms_param=4:Nms
  save_output_param=5:Unread code_type=6:Code keep_top_k=7:int variance_encoded_in_target=8:bool
  confidence_threshold=9:float visualize=10:bool visualize_threshold=11:float save_file=12:string
  clip=10000:bool normalized_bbox=10001:bool }
Nms { nms_threshold=1:float top_k=2:int eta=3:float }
enum Code { CORNER=1 CENTER_SIZE=2 CORNER_SIZE=3 }
Eltwise { operation=1:EltwiseOp coeff=2:float stable_prod_grad=3:bool }
enum EltwiseOp { PROD=0 SUM=1 MAX=2 }
ELU { alpha=1:float }
Embed { num_output=1:int input_dim=2:int bias_term=3:bool weight_filler=4:Unread
  bias_filler=5:Unread }
Exp { base=1:float scale=2:float shift=3:float }
Flatten { axis=1:int end_axis=2:int }
InnerProduct { num_output=1:int bias_term=2:bool weight_filler=3:Unread bias_filler=4:Unread
  axis=5:int transpose=6:bool }
Input { shape=1:Shape }
Interp { height=1:int width=2:int zoom_factor=3:int shrink_factor=4:int pad_beg=5:int
  pad_end=6:int }
LRN { local_size=1:int alpha=2:float beta=3:float norm_region=4:Region k=5:float engine=6:Engine }
enum Region { ACROSS_CHANNELS=0 WITHIN_CHANNEL=1 }
MVN { normalize_variance=1:bool across_channels=2:bool eps=3:float }
Normalize { across_spatial=1:bool scale_filler=2:Unread channel_shared=3:bool eps=4:float }
Permute { order=1:int }
Pooling { pool=1:Method kernel_size=2:int stride=3:int pad=4:int kernel_h=5:int kernel_w=6:int
  stride_h=7:int stride_w=8:int pad_h=9:int pad_w=10:int engine=11:Engine global_pooling=12:bool
  round_mode=13:RoundMode ceil_mode=10000:bool }
enum Method { MAX=0 AVE=1 STOCHASTIC=2 }
enum RoundMode { CEIL=0 FLOOR=1 }
Power { power=1:float scale=2:float shift=3:float }
PReLU { filler=1:Unread channel_shared=2:bool }
PriorBox { min_size=1:float max_size=2:float aspect_ratio=3:float flip=4:bool clip=5:bool
  variance=6:float img_size=7:int img_h=8:int img_w=9:int step=10:float step_h=11:float
  step_w=12:float offset=13:float }
Recurrent { num_output=1:int weight_filler=2:Unread bias_filler=3:Unread debug_info=4:bool
  expose_hidden=5:bool }
Reduction { operation=1:ReductionOp axis=2:int coeff=3:float }
enum ReductionOp { SUM=1 ASUM=2 SUMSQ=3 MEAN=4 }
ReLU { negative_slope=1:float engine=2:Engine }
Reshape { shape=1:Shape axis=2:int num_axes=3:int }
ROIPooling { pooled_h=1:int pooled_w=2:int spatial_scale=3:float }
Scale { axis=1:int num_axes=2:int filler=3:Unread bias_term=4:bool bias_filler=5:Unread }
ShuffleChannel { group=1:int }
Slice { slice_dim=1:int slice_point=2:int axis=3:int }
Softmax { engine=1:Engine axis=2:int }
SPP { pyramid_height=1:int pool=2:Method engine=6:Engine }
Swish { beta=1:float }
Threshold { threshold=1:float }
Tile { axis=1:int tiles=2:int }
Upsample { scale=1:float }
)";

}  // namespace

const text_proto::Schema& schema() {
  static const text_proto::Schema parsed(kTable);
  return parsed;
}

bool reads_parameters(std::string_view type, std::string_view field) {
  static const std::map<std::string_view, std::string_view> kBorrowed = {
      {"ConvolutionDepthwise", "convolution_param"},
      {"Deconvolution", "convolution_param"},
      {"DepthwiseConvolution", "convolution_param"},
      {"LSTM", "recurrent_param"},
      {"Normalize", "norm_param"},
      {"ReLU6", "relu_param"},
      {"RNN", "recurrent_param"},
  };
  if (kBorrowed.contains(type)) return kBorrowed.at(type) == field;
  std::string joined(field);
  std::erase(joined, '_');
  return std::ranges::equal(std::string(type) + "param", joined,
                            [](unsigned char a, char b) { return std::tolower(a) == b; });
}

}  // namespace assay::caffe
