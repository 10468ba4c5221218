// Matches the tensors of a user's file with the inputs of a model.
#pragma once

#include "loader/load.h"
#include "store/tensor_file.h"

namespace assay {

/// One tensor for each model input. They pair by name, or by position if the file has no names.
/// Types and known sizes must match, except where the file's format cannot say them: `file` knows
/// which.
Tensors bind_inputs(const LoadedModel& model, const NamedTensors& given, const InputCase& file);

/// `given` with the type, sizes and form that its file could not say. Anything else stays as it is.
/// Throws if raw bytes or widened values do not fit.
Tensor in_declared_terms(const Tensor& given, bool is_raw, const Type& declared);

/// The names and types that the cases have a value for, with the sizes that they share.
std::vector<std::pair<std::string, Type>> fed_tensors(const std::vector<InputCase>& cases);

/// "\"a\", \"b\"", for messages.
std::string quoted_names(const Model& model, const std::vector<int>& tensors);

}  // namespace assay
