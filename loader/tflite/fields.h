// The field numbers of the tables that make up a file. A test holds them against LiteRT's own.
#pragma once

#include <cstdint>

namespace assay::tflite {

// clang-format off
namespace model_field { enum : uint8_t { kVersion = 0, kOperatorCodes = 1, kSubgraphs = 2, kBuffers = 4, kSignatureDefs = 7 }; }
namespace operator_code_field { enum : uint8_t { kDeprecatedBuiltinCode = 0, kCustomCode = 1, kVersion = 2, kBuiltinCode = 3 }; }
namespace buffer_field { enum : uint8_t { kData = 0, kOffset = 1, kSize = 2 }; }
namespace sub_graph_field { enum : uint8_t { kTensors = 0, kInputs = 1, kOutputs = 2, kOperators = 3, kName = 4, kDebugMetadataIndex = 5 }; }
namespace tensor_field { enum : uint8_t { kShape = 0, kType = 1, kBuffer = 2, kName = 3, kQuantization = 4, kIsVariable = 5,
                                          kSparsity = 6, kShapeSignature = 7, kHasRank = 8, kExternalBuffer = 10 }; }
namespace operator_field { enum : uint8_t { kOpcodeIndex = 0, kInputs = 1, kOutputs = 2, kBuiltinOptionsType = 3, kBuiltinOptions = 4,
                                            kCustomOptions = 5, kCustomOptionsFormat = 6, kMutatingVariableInputs = 7,
                                            kIntermediates = 8, kLargeCustomOptionsOffset = 9,
                                            kLargeCustomOptionsSize = 10, kBuiltinOptions2Type = 11, kBuiltinOptions2 = 12,
                                            kDebugMetadataIndex = 13 }; }
namespace quantization_parameters_field { enum : uint8_t { kMin = 0, kMax = 1, kScale = 2, kZeroPoint = 3, kDetailsType = 4, kDetails = 5, kQuantizedDimension = 6 }; }
namespace blockwise_quantization_field { enum : uint8_t { kScales = 0, kZeroPoints = 1, kBlockSize = 2, kBlockShape = 3 }; }
namespace sparsity_parameters_field { enum : uint8_t { kTraversalOrder = 0, kBlockMap = 1, kDimMetadata = 2 }; }
namespace dimension_metadata_field { enum : uint8_t { kFormat = 0, kDenseSize = 1, kArraySegments = 3, kArrayIndices = 5 }; }
namespace signature_def_field { enum : uint8_t { kInputs = 0, kOutputs = 1, kSignatureKey = 2, kSubgraphIndex = 4 }; }
namespace tensor_map_field { enum : uint8_t { kName = 0, kTensorIndex = 1 }; }
namespace stable_hlo_composite_field { enum : uint8_t { kDecompositionSubgraphIndex = 1 }; }
// clang-format on

}  // namespace assay::tflite
