// Helpers for testing one canonical operator on its own.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <vector>

#include "ir/op.h"

namespace assay::test {

Tensor f32(Dims dims, const std::vector<double>& values);
Tensor i64(Dims dims, const std::vector<int64_t>& values);
/// 0, 1, 2, ... in row-major order.
Tensor counting(Dims dims, DType dtype = DType::f32);
/// Bell-shaped values.
Tensor random_tensor(Dims dims, uint64_t seed, double mean = 0, double deviation = 1,
                     DType dtype = DType::f32);

/// Runs the shape rule and then the kernel. Arithmetic float results are stored as `stored`.
Tensors evaluate_all(const OpPtr& op, const Tensors& in, DType stored = DType::f32);
Tensor evaluate(const OpPtr& op, const Tensors& in, DType stored = DType::f32);

/// The largest error of `got` in envelopes of the operator's noise rule. Above 8 is wrong.
double worst_score(const OpPtr& op, const Tensors& in, const Tensor& got, const Noise& target = {});

/// Each element rounded to `narrow` and stored in the tensor's own type again.
Tensor through(DType narrow, const Tensor& x);

/// Equal sizes, and values within `tolerance`; NaN matches NaN.
testing::AssertionResult holds(const Tensor& got, const Dims& dims,
                               const std::vector<double>& values, double tolerance = 0);

/// Whether `compute` gives the same bits on every instruction set, and on one thread and two.
testing::AssertionResult same_bits_everywhere(const std::function<Tensor()>& compute);

/// Whether `work` throws one of our errors, with `words` in its message.
testing::AssertionResult fails_with(const std::function<void()>& work, std::string_view words);

}  // namespace assay::test
