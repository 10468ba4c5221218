// Made by scripts/graphdef_signatures.py: Operators (inputs -> outputs) attributes;
//
// An argument is name:TYPE, name:COUNT*TYPE for several tensors of one type, or name:TYPES... for
// several of any types. TYPE is an element type or the attribute that holds it. Attributes that the
// inputs do not settle are name:KIND=DEFAULT, or name:KIND! if they are required.
R"table(
Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh DeepCopy Erf Erfc Exp Expm1 Floor Inv Invert
    InvertPermutation Log Log1p Neg OnesLike Reciprocal Rint Round Rsqrt Sigmoid Sign Sin Sinh Sqrt
    Square Tan Tanh ZerosLike (x:T -> y:T);
AccumulateNV2 (inputs:N*T -> sum:T) shape:shape!;
Add AddV2 BitwiseAnd BitwiseOr BitwiseXor Div DivNoNan FloorDiv FloorMod LeftShift Maximum Minimum
    Mod Mul MulNoNan Pow RealDiv RightShift SquaredDifference Sub TruncateDiv TruncateMod Xdivy
    Xlog1py Xlogy (x:T y:T -> z:T);
AddN (inputs:N*T -> sum:T);
All Any (input:bool reduction_indices:Tidx -> output:bool) keep_dims:bool=false;
ApproximateEqual (x:T y:T -> z:bool) tolerance:float=1e-05;
ArgMax ArgMin (input:T dimension:Tidx -> output:output_type) output_type:type=i64;
Atan2 (y:T x:T -> z:T);
AudioSpectrogram (input:f32 -> spectrogram:f32) window_size:int! stride:int!
    magnitude_squared:bool=false;
AvgPool (value:T -> output:T) ksize:ints! strides:ints! padding:string! data_format:string=NHWC;
AvgPool3D MaxPool3D (input:T -> output:T) ksize:ints! strides:ints! padding:string!
    data_format:string=NDHWC;
BatchMatMul BatchMatMulV2 (x:T y:T -> output:T) adj_x:bool=false adj_y:bool=false grad_x:bool=false
    grad_y:bool=false;
BatchMatMulV3 (x:Ta y:Tb -> output:Tout) Tout:type! adj_x:bool=false adj_y:bool=false
    grad_x:bool=false grad_y:bool=false;
BatchNormWithGlobalNormalization (t:T m:T v:T beta:T gamma:T -> result:T) variance_epsilon:float!
    scale_after_normalization:bool!;
BatchToSpace (input:T crops:Tidx -> output:T) block_size:int!;
BatchToSpaceND (input:T block_shape:Tblock_shape crops:Tcrops -> output:T);
BiasAdd (value:T bias:T -> output:T) data_format:string=NHWC;
BiasAddV1 (value:T bias:T -> output:T);
Bitcast (input:T -> output:type) type:type!;
BlockLSTM (seq_len_max:i64 x:T cs_prev:T h_prev:T w:T wci:T wcf:T wco:T b:T -> i:T cs:T f:T o:T ci:T
    co:T h:T) forget_bias:float=1 cell_clip:float=3 use_peephole:bool=false;
BlockLSTMV2 (seq_len_max:i64 x:T cs_prev:T h_prev:T w:T wci:T wcf:T wco:T b:T -> i:T cs:T f:T o:T
    ci:T co:T h:T) cell_clip:float=0 use_peephole:bool=false;
BroadcastArgs (s0:T s1:T -> r0:T);
BroadcastTo (input:T shape:Tidx -> output:T);
Bucketize (input:T -> output:i32) boundaries:floats!;
Case StatelessCase (branch_index:i32 input:Tin... -> output:Tout...) Tout:types! branches:funcs!
    output_shapes:shapes;
Cast (x:SrcT -> y:DstT) DstT:type! Truncate:bool=false;
CheckNumerics (tensor:T -> output:T) message:string!;
ClipByValue (t:T clip_value_min:T clip_value_max:T -> output:T);
Complex (real:T imag:T -> out:Tout) Tout:type=c64;
ComplexAbs (x:T -> y:Tout) Tout:type=f32;
Concat (concat_dim:i32 values:N*T -> output:T);
ConcatV2 (values:N*T axis:Tidx -> output:T);
Const (-> output:dtype) value:tensor! dtype:type!;
Conv2D (input:T filter:T -> output:T) strides:ints! use_cudnn_on_gpu:bool=true padding:string!
    explicit_paddings:ints data_format:string=NHWC dilations:ints=[1,1,1,1];
Conv2DBackpropInput (input_sizes:i32 filter:T out_backprop:T -> output:T) strides:ints!
    use_cudnn_on_gpu:bool=true padding:string! explicit_paddings:ints data_format:string=NHWC
    dilations:ints=[1,1,1,1];
Conv3D (input:T filter:T -> output:T) strides:ints! padding:string! data_format:string=NDHWC
    dilations:ints=[1,1,1,1,1];
Conv3DBackpropInputV2 (input_sizes:Tshape filter:T out_backprop:T -> output:T) strides:ints!
    padding:string! data_format:string=NDHWC dilations:ints=[1,1,1,1,1];
CropAndResize (image:T boxes:f32 box_ind:i32 crop_size:i32 -> crops:f32) method:string=bilinear
    extrapolation_value:float=0;
Cross (a:T b:T -> product:T);
Cumprod Cumsum (x:T axis:Tidx -> out:T) exclusive:bool=false reverse:bool=false;
DecodeWav (contents:string -> audio:f32 sample_rate:i32) desired_channels:int=-1
    desired_samples:int=-1;
DepthToSpace SpaceToDepth (input:T -> output:T) block_size:int! data_format:string=NHWC;
DepthwiseConv2dNative (input:T filter:T -> output:T) strides:ints! padding:string!
    explicit_paddings:ints data_format:string=NHWC dilations:ints=[1,1,1,1];
Dequantize (input:T min_range:f32 max_range:f32 -> output:dtype) mode:string=MIN_COMBINED
    narrow_range:bool=false axis:int=-1 dtype:type=f32;
DynamicPartition (data:T partitions:i32 -> outputs:num_partitions*T) num_partitions:int!;
DynamicStitch ParallelDynamicStitch (indices:N*i32 data:N*T -> merged:T);
Einsum (inputs:N*T -> output:T) equation:string!;
Elu Relu Relu6 Selu Softplus Softsign (features:T -> activations:T);
EmptyTensorList (element_shape:shape_type max_num_elements:i32 -> handle:variant)
    element_dtype:type!;
EnsureShape (input:T -> output:T) shape:shape!;
Equal NotEqual (x:T y:T -> z:bool) incompatible_shape_error:bool=true;
EuclideanNorm Max Mean Min Prod Sum (input:T reduction_indices:Tidx -> output:T)
    keep_dims:bool=false;
ExpandDims (input:T dim:Tdim -> output:T);
ExtractImagePatches (images:T -> patches:T) ksizes:ints! strides:ints! rates:ints! padding:string!;
FakeQuantWithMinMaxArgs (inputs:f32 -> outputs:f32) min:float=-6 max:float=6 num_bits:int=8
    narrow_range:bool=false;
FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel (inputs:f32 min:f32 max:f32 ->
    outputs:f32) num_bits:int=8 narrow_range:bool=false;
Fill (dims:index_type value:T -> output:T);
FusedBatchNorm (x:T scale:T offset:T mean:T variance:T -> y:T batch_mean:T batch_variance:T
    reserve_space_1:T reserve_space_2:T) epsilon:float=0.0001 exponential_avg_factor:float=1
    data_format:string=NHWC is_training:bool=true;
FusedBatchNormV2 (x:T scale:U offset:U mean:U variance:U -> y:T batch_mean:U batch_variance:U
    reserve_space_1:U reserve_space_2:U) epsilon:float=0.0001 exponential_avg_factor:float=1
    data_format:string=NHWC is_training:bool=true;
FusedBatchNormV3 (x:T scale:U offset:U mean:U variance:U -> y:T batch_mean:U batch_variance:U
    reserve_space_1:U reserve_space_2:U reserve_space_3:U) epsilon:float=0.0001
    exponential_avg_factor:float=1 data_format:string=NHWC is_training:bool=true;
GRUBlockCell (x:T h_prev:T w_ru:T w_c:T b_ru:T b_c:T -> r:T u:T c:T h:T);
Gather (params:Tparams indices:Tindices -> output:Tparams) validate_indices:bool=true;
GatherNd (params:Tparams indices:Tindices -> output:Tparams) bad_indices_policy:string;
GatherV2 (params:Tparams indices:Tindices axis:Taxis -> output:Tparams) batch_dims:int=0;
Greater GreaterEqual Less LessEqual (x:T y:T -> z:bool);
GuaranteeConst Identity MatrixDeterminant Snapshot StopGradient (input:T -> output:T);
IRFFT (input:Tcomplex fft_length:i32 -> output:Treal) Treal:type=f32;
IdentityN (input:T... -> output:T...);
If StatelessIf (cond:Tcond input:Tin... -> output:Tout...) Tout:types! then_branch:func!
    else_branch:func! output_shapes:shapes;
Imag Real (input:T -> output:Tout) Tout:type=f32;
InTopK (predictions:f32 targets:T -> precision:bool) k:int!;
InTopKV2 (predictions:f32 targets:T k:T -> precision:bool);
IsFinite IsInf IsNan (x:T -> y:bool);
L2Loss (t:T -> output:T);
LRN (input:T -> output:T) depth_radius:int=5 bias:float=1 alpha:float=1 beta:float=0.5;
LSTMBlockCell (x:T cs_prev:T h_prev:T w:T wci:T wcf:T wco:T b:T -> i:T cs:T f:T o:T ci:T co:T h:T)
    forget_bias:float=1 cell_clip:float=3 use_peephole:bool=false;
LeakyRelu (features:T -> activations:T) alpha:float=0.2;
LinSpace (start:T stop:T num:Tidx -> output:T);
ListDiff (x:T y:T -> out:T idx:out_idx) out_idx:type=i32;
LogSoftmax (logits:T -> logsoftmax:T);
LogicalAnd LogicalOr (x:bool y:bool -> z:bool);
LogicalNot (x:bool -> y:bool);
LowerBound UpperBound (sorted_inputs:T values:T -> output:out_type) out_type:type=i32;
MatMul (a:T b:T -> product:T) transpose_a:bool=false transpose_b:bool=false grad_a:bool=false
    grad_b:bool=false;
MatrixBandPart (input:T num_lower:Tindex num_upper:Tindex -> band:T);
MatrixDiag (diagonal:T -> output:T);
MatrixDiagPart (input:T -> diagonal:T);
MatrixDiagPartV2 (input:T k:i32 padding_value:T -> diagonal:T);
MatrixDiagPartV3 (input:T k:i32 padding_value:T -> diagonal:T) align:string=RIGHT_LEFT;
MatrixDiagV2 (diagonal:T k:i32 num_rows:i32 num_cols:i32 padding_value:T -> output:T);
MatrixDiagV3 (diagonal:T k:i32 num_rows:i32 num_cols:i32 padding_value:T -> output:T)
    align:string=RIGHT_LEFT;
MatrixSetDiag (input:T diagonal:T -> output:T);
MatrixSetDiagV2 (input:T diagonal:T k:i32 -> output:T);
MatrixSetDiagV3 (input:T diagonal:T k:i32 -> output:T) align:string=RIGHT_LEFT;
MaxPool (input:T -> output:T) ksize:ints! strides:ints! padding:string! explicit_paddings:ints
    data_format:string=NHWC;
MaxPoolV2 (input:T ksize:i32 strides:i32 -> output:T) padding:string! data_format:string=NHWC;
MaxPoolWithArgmax (input:T -> output:T argmax:Targmax) ksize:ints! strides:ints! Targmax:type=i64
    padding:string! include_batch_in_index:bool=false;
Merge (inputs:N*T -> output:T value_index:i32);
Mfcc (spectrogram:f32 sample_rate:i32 -> output:f32) upper_frequency_limit:float=4000
    lower_frequency_limit:float=20 filterbank_channel_count:int=40 dct_coefficient_count:int=13;
MirrorPad (input:T paddings:Tpaddings -> output:T) mode:string!;
Multinomial (logits:T num_samples:i32 -> output:output_dtype) seed:int=0 seed2:int=0
    output_dtype:type=i64;
NonMaxSuppression (boxes:f32 scores:f32 max_output_size:i32 -> selected_indices:i32)
    iou_threshold:float=0.5;
NonMaxSuppressionV2 (boxes:T scores:T max_output_size:i32 iou_threshold:T_threshold ->
    selected_indices:i32);
NonMaxSuppressionV3 (boxes:T scores:T max_output_size:i32 iou_threshold:T_threshold
    score_threshold:T_threshold -> selected_indices:i32);
NonMaxSuppressionV4 (boxes:T scores:T max_output_size:i32 iou_threshold:T_threshold
    score_threshold:T_threshold -> selected_indices:i32 valid_outputs:i32)
    pad_to_max_output_size:bool=false;
NonMaxSuppressionV5 (boxes:T scores:T max_output_size:i32 iou_threshold:T score_threshold:T
    soft_nms_sigma:T -> selected_indices:i32 selected_scores:T valid_outputs:i32)
    pad_to_max_output_size:bool=false;
OneHot (indices:TI depth:i32 on_value:T off_value:T -> output:T) axis:int=-1;
Pack (values:N*T -> output:T) axis:int=0;
Pad (input:T paddings:Tpaddings -> output:T);
PadV2 (input:T paddings:Tpaddings constant_values:T -> output:T);
ParallelConcat (values:N*T -> output:T) shape:shape!;
PartitionedCall StatefulPartitionedCall (args:Tin... -> output:Tout...) Tout:types! f:func!
    config:string config_proto:string executor_type:string;
PlaceholderWithDefault (input:dtype -> output:dtype) shape:shape!;
PreventGradient (input:T -> output:T) message:string;
Print (input:T data:U... -> output:T) message:string first_n:int=-1 summarize:int=3;
RFFT (input:Treal fft_length:i32 -> output:Tcomplex) Tcomplex:type=c64;
RandomStandardNormal RandomUniform (shape:T -> output:dtype) seed:int=0 seed2:int=0 dtype:type!;
Range (start:Tidx limit:Tidx delta:Tidx -> output:Tidx);
Rank (input:T -> output:i32);
Reshape (tensor:T shape:Tshape -> output:T);
ResizeBicubic ResizeBilinear (images:T size:i32 -> resized_images:f32) align_corners:bool=false
    half_pixel_centers:bool=false;
ResizeNearestNeighbor (images:T size:i32 -> resized_images:T) align_corners:bool=false
    half_pixel_centers:bool=false;
ReverseSequence (input:T seq_lengths:Tlen -> output:T) seq_dim:int! batch_dim:int=0;
ReverseV2 (tensor:T axis:Tidx -> output:T);
Roll (input:T shift:Tshift axis:Taxis -> output:T);
ScatterNd (indices:Tindices updates:T shape:Tindices -> output:T) bad_indices_policy:string;
SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum (data:T segment_ids:Tindices -> output:T);
Select SelectV2 (condition:bool t:T e:T -> output:T);
Shape Size (input:T -> output:out_type) out_type:type=i32;
ShapeN (input:N*T -> output:N*out_type) out_type:type=i32;
Slice (input:T begin:Index size:Index -> output:T);
Softmax (logits:T -> softmax:T);
SoftmaxCrossEntropyWithLogits (features:T labels:T -> loss:T backprop:T);
SpaceToBatch (input:T paddings:Tpaddings -> output:T) block_size:int!;
SpaceToBatchND (input:T block_shape:Tblock_shape paddings:Tpaddings -> output:T);
SparseSegmentMean SparseSegmentSqrtN SparseSegmentSum (data:T indices:Tidx segment_ids:Tsegmentids
    -> output:T) sparse_gradient:bool=false;
SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments SparseSegmentSumWithNumSegments
    (data:T indices:Tidx segment_ids:Tsegmentids num_segments:Tnumsegments -> output:T)
    sparse_gradient:bool=false;
SparseSoftmaxCrossEntropyWithLogits (features:T labels:Tlabels -> loss:T backprop:T);
SparseToDense (sparse_indices:Tindices output_shape:Tindices sparse_values:T default_value:T ->
    dense:T) validate_indices:bool=true;
Split (split_dim:i32 value:T -> output:num_split*T) num_split:int!;
SplitV (value:T size_splits:Tlen split_dim:i32 -> output:num_split*T) num_split:int!;
Squeeze (input:T -> output:T) squeeze_dims:ints;
StatelessWhile While (input:T... -> output:T...) cond:func! body:func! output_shapes:shapes
    parallel_iterations:int=10;
StridedSlice (input:T begin:Index end:Index strides:Index -> output:T) begin_mask:int=0
    end_mask:int=0 ellipsis_mask:int=0 new_axis_mask:int=0 shrink_axis_mask:int=0;
Switch (data:T pred:bool -> output_false:T output_true:T);
TensorArrayConcatV3 (handle:resource flow_in:flow -> value:dtype lengths:i64) dtype:type!
    element_shape_except0:shape;
TensorArrayGatherV3 (handle:resource indices:i32 flow_in:flow -> value:dtype) dtype:type!
    element_shape:shape;
TensorArrayReadV3 (handle:resource index:i32 flow_in:flow -> value:dtype) dtype:type!;
TensorArrayScatterV3 (handle:resource indices:i32 value:T flow_in:flow -> flow_out:flow);
TensorArraySizeV3 (handle:resource flow_in:flow -> size:i32);
TensorArraySplitV3 (handle:resource value:T lengths:i64 flow_in:flow -> flow_out:flow);
TensorArrayV3 (size:i32 -> handle:resource flow:flow) dtype:type! element_shape:shape
    dynamic_size:bool=false clear_after_read:bool=true identical_element_shapes:bool=false
    tensor_array_name:string;
TensorArrayWriteV3 (handle:resource index:i32 value:T flow_in:flow -> flow_out:flow);
TensorListConcatV2 (input_handle:variant element_shape:shape_type leading_dims:i64 ->
    tensor:element_dtype lengths:i64) element_dtype:type!;
TensorListFromTensor (tensor:element_dtype element_shape:shape_type -> output_handle:variant);
TensorListGather (input_handle:variant indices:i32 element_shape:i32 -> values:element_dtype)
    element_dtype:type!;
TensorListGetItem (input_handle:variant index:i32 element_shape:Tshape -> item:element_dtype)
    element_dtype:type!;
TensorListLength (input_handle:variant -> length:i32);
TensorListPushBack (input_handle:variant tensor:element_dtype -> output_handle:variant);
TensorListReserve (element_shape:shape_type num_elements:i32 -> handle:variant) element_dtype:type!;
TensorListScatterIntoExistingList (input_handle:variant tensor:element_dtype indices:i32 ->
    output_handle:variant);
TensorListScatterV2 (tensor:element_dtype indices:i32 element_shape:shape_type num_elements:i32 ->
    output_handle:variant);
TensorListSetItem (input_handle:variant index:i32 item:element_dtype -> output_handle:variant)
    resize_if_index_out_of_bounds:bool=false;
TensorListStack (input_handle:variant element_shape:i32 -> tensor:element_dtype) element_dtype:type!
    num_elements:int=-1;
TensorScatterAdd TensorScatterMax TensorScatterMin TensorScatterSub TensorScatterUpdate (tensor:T
    indices:Tindices updates:T -> output:T) bad_indices_policy:string;
Tile (input:T multiples:Tmultiples -> output:T);
TopK (input:T -> values:T indices:i32) k:int! sorted:bool=true;
TopKV2 (input:T k:Tk -> values:T indices:index_type) sorted:bool=true index_type:type=i32;
Transpose (x:T perm:Tperm -> y:T);
Unique (x:T -> y:T idx:out_idx) out_idx:type=i32;
UniqueWithCounts (x:T -> y:T idx:out_idx count:out_idx) out_idx:type=i32;
Unpack (value:T -> output:num*T) num:int! axis:int=0;
UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum (data:T
    segment_ids:Tindices num_segments:Tnumsegments -> output:T);
Where (input:T -> index:i64);
_FusedConv2D (input:T filter:T args:num_args*T -> output:T) strides:ints! padding:string!
    explicit_paddings:ints data_format:string=NHWC filter_format:string=HWIO
    dilations:ints=[1,1,1,1] use_cudnn_on_gpu:bool=true fused_ops:strings epsilon:float=0.0001
    leakyrelu_alpha:float=0.2;
_FusedDepthwiseConv2dNative (input:T filter:T args:num_args*T -> output:T) strides:ints!
    padding:string! data_format:string=NHWC dilations:ints=[1,1,1,1] fused_ops:strings
    epsilon:float=0.0001 leakyrelu_alpha:float=0.2;
_FusedMatMul (a:T b:T args:num_args*T -> product:T) transpose_a:bool=false transpose_b:bool=false
    fused_ops:strings epsilon:float=0.0001 leakyrelu_alpha:float=0.2;
)table"
