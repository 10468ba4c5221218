// The C interface of a plug-in: a shared library that gives assay the meaning of custom operators.
// It needs only this header. See docs/custom-operators.md.
#pragma once

// NOLINTBEGIN: this is C.
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ASSAY_PLUGIN_VERSION 1
#define ASSAY_MAX_RANK 32

/// Elements of every type are held as doubles, in row-major order.
typedef struct AssayTensor {
  const char* type;  // "f32", "i64", "bool" and so on; NULL for an input that is left out
  int32_t rank;
  int64_t dims[ASSAY_MAX_RANK];
  int64_t size;  // the number of elements
  double* data;
  /// Of a float output, in `compute`; all negative at first. Set each to the error that honest
  /// rounding causes there, in roundoffs of the type: |y| for one multiplication.
  double* rounding;
} AssayTensor;

typedef struct AssayAttribute {
  const char* name;
  int64_t count;
  const double* numbers;
  const char* text;  // NULL unless it is a string
} AssayAttribute;

typedef struct AssayCall {
  int32_t input_count;
  const AssayTensor* inputs;
  int32_t output_count;
  AssayTensor* outputs;
  int32_t attribute_count;
  const AssayAttribute* attributes;
} AssayCall;

/// What `infer` returns if it needs the elements of an input whose `data` is NULL.
#define ASSAY_NEEDS_DATA ""

/// Both functions return NULL, or a message that outlives the call. Calls never overlap.
typedef struct AssayOperator {
  const char* name;
  /// Sets the type, rank and dims of each output, which start as those of the first input. If it
  /// is NULL, they stay so.
  const char* (*infer)(const AssayCall* call);
  /// Fills the `data` of each output, which starts as zeros. Assay rounds it to the type.
  const char* (*compute)(const AssayCall* call);
} AssayOperator;

typedef struct AssayPlugin {
  int32_t version;  // ASSAY_PLUGIN_VERSION
  int32_t operator_count;
  const AssayOperator* operators;
} AssayPlugin;

/// The one function that a plug-in exports.
__attribute__((visibility("default"))) const AssayPlugin* assay_plugin(void);

#ifdef __cplusplus
}
#endif
// NOLINTEND
