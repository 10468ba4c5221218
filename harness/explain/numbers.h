// Elements and their places, as text.
#pragma once

#include "ir/tensor.h"

namespace assay::diagnosis {

/// "[0,17,383]". The items of a list count as laid end to end.
std::string index_text(const Tensor& tensor, int64_t position);
/// With as many digits as tell it from its neighbours in its type.
std::string element_text(const Tensor& tensor, int64_t position);
/// Seven digits, or all of a whole number.
std::string number_text(double value);

}  // namespace assay::diagnosis
