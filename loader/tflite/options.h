// Where operators keep their options. A test holds these numbers against LiteRT's own.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/shape.h"

namespace assay::tflite {

template <class T>
struct Option {
  int table;  // the tag of the operator's table of options
  int field;
  int otherwise = 0;
};

namespace conv_2d_options {
constexpr Option<int8_t> kPadding{1, 0};
constexpr Option<int32_t> kStrideW{1, 1};
constexpr Option<int32_t> kStrideH{1, 2};
constexpr Option<int32_t> kDilationWFactor{1, 4, 1};
constexpr Option<int32_t> kDilationHFactor{1, 5, 1};
}  // namespace conv_2d_options

namespace conv_3d_options {
constexpr Option<int8_t> kPadding{106, 0};
constexpr Option<int32_t> kStrideD{106, 1};
constexpr Option<int32_t> kStrideW{106, 2};
constexpr Option<int32_t> kStrideH{106, 3};
constexpr Option<int32_t> kDilationDFactor{106, 5, 1};
constexpr Option<int32_t> kDilationWFactor{106, 6, 1};
constexpr Option<int32_t> kDilationHFactor{106, 7, 1};
}  // namespace conv_3d_options

namespace pool_2d_options {
constexpr Option<int8_t> kPadding{5, 0};
constexpr Option<int32_t> kStrideW{5, 1};
constexpr Option<int32_t> kStrideH{5, 2};
constexpr Option<int32_t> kFilterWidth{5, 3};
constexpr Option<int32_t> kFilterHeight{5, 4};
}  // namespace pool_2d_options

namespace depthwise_conv_2d_options {
constexpr Option<int8_t> kPadding{2, 0};
constexpr Option<int32_t> kStrideW{2, 1};
constexpr Option<int32_t> kStrideH{2, 2};
constexpr Option<int32_t> kDepthMultiplier{2, 3};
constexpr Option<int32_t> kDilationWFactor{2, 5, 1};
constexpr Option<int32_t> kDilationHFactor{2, 6, 1};
}  // namespace depthwise_conv_2d_options

namespace lsh_projection_options {
constexpr Option<int8_t> kType{4, 0};
}  // namespace lsh_projection_options

namespace svdf_options {
constexpr Option<int32_t> kRank{6, 0};
constexpr Option<bool> kAsymmetricQuantizeInputs{6, 2};
}  // namespace svdf_options

namespace rnn_options {
constexpr Option<bool> kAsymmetricQuantizeInputs{7, 1};
}  // namespace rnn_options

namespace sequence_rnn_options {
constexpr Option<bool> kTimeMajor{31, 0};
constexpr Option<bool> kAsymmetricQuantizeInputs{31, 2};
}  // namespace sequence_rnn_options

namespace bidirectional_sequence_rnn_options {
constexpr Option<bool> kTimeMajor{70, 0};
constexpr Option<bool> kMergeOutputs{70, 2};
constexpr Option<bool> kAsymmetricQuantizeInputs{70, 3};
}  // namespace bidirectional_sequence_rnn_options

namespace fully_connected_options {
constexpr Option<int8_t> kWeightsFormat{8, 1};
constexpr Option<bool> kKeepNumDims{8, 2};
constexpr Option<bool> kAsymmetricQuantizeInputs{8, 3};
}  // namespace fully_connected_options

namespace softmax_options {
constexpr Option<float> kBeta{9, 0};
}  // namespace softmax_options

namespace concatenation_options {
constexpr Option<int32_t> kAxis{10, 0};
}  // namespace concatenation_options

namespace add_options {
constexpr Option<bool> kPotScaleInt16{11, 1, true};
}  // namespace add_options

namespace local_response_normalization_options {
constexpr Option<int32_t> kRadius{13, 0};
constexpr Option<float> kBias{13, 1};
constexpr Option<float> kAlpha{13, 2};
constexpr Option<float> kBeta{13, 3};
}  // namespace local_response_normalization_options

namespace lstm_options {
constexpr Option<float> kCellClip{14, 1};
constexpr Option<float> kProjClip{14, 2};
constexpr Option<int8_t> kKernelType{14, 3};
constexpr Option<bool> kAsymmetricQuantizeInputs{14, 4};
}  // namespace lstm_options

namespace unidirectional_sequence_lstm_options {
constexpr Option<float> kCellClip{71, 1};
constexpr Option<float> kProjClip{71, 2};
constexpr Option<bool> kTimeMajor{71, 3};
constexpr Option<bool> kAsymmetricQuantizeInputs{71, 4};
constexpr Option<bool> kDiagonalRecurrentTensors{71, 5};
}  // namespace unidirectional_sequence_lstm_options

namespace bidirectional_sequence_lstm_options {
constexpr Option<float> kCellClip{69, 1};
constexpr Option<float> kProjClip{69, 2};
constexpr Option<bool> kMergeOutputs{69, 3};
constexpr Option<bool> kTimeMajor{69, 4, true};
constexpr Option<bool> kAsymmetricQuantizeInputs{69, 5};
}  // namespace bidirectional_sequence_lstm_options

namespace resize_bilinear_options {
constexpr Option<bool> kAlignCorners{15, 2};
constexpr Option<bool> kHalfPixelCenters{15, 3};
}  // namespace resize_bilinear_options

namespace resize_nearest_neighbor_options {
constexpr Option<bool> kAlignCorners{74, 0};
constexpr Option<bool> kHalfPixelCenters{74, 1};
}  // namespace resize_nearest_neighbor_options

namespace reshape_options {
constexpr Option<Dims> kNewShape{17, 0};
}  // namespace reshape_options

namespace skip_gram_options {
constexpr Option<int32_t> kNgramSize{18, 0};
constexpr Option<int32_t> kMaxSkipSize{18, 1};
constexpr Option<bool> kIncludeAllNgrams{18, 2};
}  // namespace skip_gram_options

namespace space_to_depth_options {
constexpr Option<int32_t> kBlockSize{19, 0};
}  // namespace space_to_depth_options

namespace depth_to_space_options {
constexpr Option<int32_t> kBlockSize{94, 0};
}  // namespace depth_to_space_options

namespace sub_options {
constexpr Option<bool> kPotScaleInt16{28, 1, true};
}  // namespace sub_options

namespace embedding_lookup_sparse_options {
constexpr Option<int8_t> kCombiner{20, 0};
}  // namespace embedding_lookup_sparse_options

namespace gather_options {
constexpr Option<int32_t> kAxis{23, 0};
constexpr Option<int32_t> kBatchDims{23, 1};
}  // namespace gather_options

namespace reducer_options {
constexpr Option<bool> kKeepDims{27, 0};
}  // namespace reducer_options

namespace squeeze_options {
constexpr Option<Dims> kSqueezeDims{30, 0};
}  // namespace squeeze_options

namespace split_options {
constexpr Option<int32_t> kNumSplits{35, 0};
}  // namespace split_options

namespace split_v_options {
constexpr Option<int32_t> kNumSplits{79, 0};
}  // namespace split_v_options

namespace strided_slice_options {
constexpr Option<int32_t> kBeginMask{32, 0};
constexpr Option<int32_t> kEndMask{32, 1};
constexpr Option<int32_t> kEllipsisMask{32, 2};
constexpr Option<int32_t> kNewAxisMask{32, 3};
constexpr Option<int32_t> kShrinkAxisMask{32, 4};
constexpr Option<bool> kOffset{32, 5};
}  // namespace strided_slice_options

namespace transpose_conv_options {
constexpr Option<int8_t> kPadding{49, 0};
constexpr Option<int32_t> kStrideW{49, 1};
constexpr Option<int32_t> kStrideH{49, 2};
}  // namespace transpose_conv_options

namespace fake_quant_options {
constexpr Option<float> kMin{58, 0};
constexpr Option<float> kMax{58, 1};
constexpr Option<int32_t> kNumBits{58, 2};
constexpr Option<bool> kNarrowRange{58, 3};
}  // namespace fake_quant_options

namespace pack_options {
constexpr Option<int32_t> kValuesCount{59, 0};
constexpr Option<int32_t> kAxis{59, 1};
}  // namespace pack_options

namespace one_hot_options {
constexpr Option<int32_t> kAxis{61, 0};
}  // namespace one_hot_options

namespace unpack_options {
constexpr Option<int32_t> kNum{64, 0};
constexpr Option<int32_t> kAxis{64, 1};
}  // namespace unpack_options

namespace leaky_relu_options {
constexpr Option<float> kAlpha{75, 0};
}  // namespace leaky_relu_options

namespace mirror_pad_options {
constexpr Option<int8_t> kMode{77, 0};
}  // namespace mirror_pad_options

namespace reverse_sequence_options {
constexpr Option<int32_t> kSeqDim{87, 0};
constexpr Option<int32_t> kBatchDim{87, 1};
}  // namespace reverse_sequence_options

namespace if_options {
constexpr Option<int32_t> kThenSubgraphIndex{92, 0};
constexpr Option<int32_t> kElseSubgraphIndex{92, 1};
}  // namespace if_options

namespace call_once_options {
constexpr Option<int32_t> kInitSubgraphIndex{103, 0};
}  // namespace call_once_options

namespace while_options {
constexpr Option<int32_t> kCondSubgraphIndex{93, 0};
constexpr Option<int32_t> kBodySubgraphIndex{93, 1};
}  // namespace while_options

namespace batch_mat_mul_options {
constexpr Option<bool> kAdjX{101, 0};
constexpr Option<bool> kAdjY{101, 1};
constexpr Option<bool> kAsymmetricQuantizeInputs{101, 2};
}  // namespace batch_mat_mul_options

namespace cumsum_options {
constexpr Option<bool> kExclusive{102, 0};
constexpr Option<bool> kReverse{102, 1};
}  // namespace cumsum_options

namespace hashtable_options {
constexpr Option<int32_t> kTableId{107, 0};
constexpr Option<int8_t> kKeyDtype{107, 1};
constexpr Option<int8_t> kValueDtype{107, 2};
}  // namespace hashtable_options

namespace var_handle_options {
constexpr Option<std::string> kContainer{111, 0};
constexpr Option<std::string> kSharedName{111, 1};
}  // namespace var_handle_options

namespace random_options {
constexpr Option<int64_t> kSeed{114, 0};
constexpr Option<int64_t> kSeed2{114, 1};
}  // namespace random_options

namespace bucketize_options {
constexpr Option<std::vector<double>> kBoundaries{115, 0};
}  // namespace bucketize_options

namespace gelu_options {
constexpr Option<bool> kApproximate{116, 0};
}  // namespace gelu_options

/// Each table that has a fused activation.
constexpr Option<int8_t> kFusedActivations[] = {
    {1, 3},    // conv_2d
    {106, 4},  // conv_3d
    {5, 5},    // pool_2d
    {2, 4},    // depthwise_conv_2d
    {6, 1},    // svdf
    {7, 0},    // rnn
    {31, 1},   // sequence_rnn
    {70, 1},   // bidirectional_sequence_rnn
    {8, 0},    // fully_connected
    {10, 1},   // concatenation
    {11, 0},   // add
    {21, 0},   // mul
    {12, 0},   // l2norm
    {14, 0},   // lstm
    {71, 0},   // unidirectional_sequence_lstm
    {69, 0},   // bidirectional_sequence_lstm
    {28, 0},   // sub
    {29, 0},   // div
    {49, 3},   // transpose_conv
    {251, 0},  // Circle's GRU
    {253, 1},  // Circle's BCQ_FULLY_CONNECTED
    {254, 1},  // Circle's INSTANCE_NORM
};

}  // namespace assay::tflite
