// Swish: y = x / (1 + exp(-beta x)). Head: the first n elements of x, and their number.
#include <math.h>
#include <string.h>

#include "assay_plugin.h"

static const char* swish(const AssayCall* call) {
  double beta = 1;
  for (int i = 0; i < call->attribute_count; ++i) {
    if (strcmp(call->attributes[i].name, "beta") != 0) return "unknown attribute";
    beta = call->attributes[i].numbers[0];
  }
  for (int64_t i = 0; i < call->inputs[0].size; ++i) {
    const double x = call->inputs[0].data[i];
    call->outputs[0].data[i] = x / (1 + exp(-beta * x));
    call->outputs[0].rounding[i] = 3 * fabs(x);
  }
  return NULL;
}

static const char* infer_head(const AssayCall* call) {
  if (call->inputs[1].data == NULL) return ASSAY_NEEDS_DATA;
  const int64_t count = (int64_t)call->inputs[1].data[0];
  if (count > call->inputs[0].size) return "there are not so many elements";
  call->outputs[0].rank = 1;
  call->outputs[0].dims[0] = count;
  call->outputs[1].type = "i32";
  call->outputs[1].rank = 0;
  return NULL;
}

static const char* head(const AssayCall* call) {
  memcpy(call->outputs[0].data, call->inputs[0].data, call->outputs[0].size * sizeof(double));
  call->outputs[1].data[0] = (double)call->outputs[0].size;
  return NULL;
}

const AssayPlugin* assay_plugin(void) {
  static const AssayOperator operators[] = {{"MySwish", NULL, swish}, {"Head", infer_head, head}};
  static const AssayPlugin plugin = {ASSAY_PLUGIN_VERSION, 2, operators};
  return &plugin;
}
