// ---- The runtime: onnxruntime 1.18 or later, through its C API. Link with -lonnxruntime. ----

#include <onnxruntime_c_api.h>

/// The oldest that has all that is called here, so that the library may be older than the header.
enum { kApiVersion = 18 };

static const OrtApi* ort;
static OrtEnv* environment;
static OrtMemoryInfo* host_memory;
static OrtSession* session;

/// In the order of ONNXTensorElementDataType. Strings and types below a byte are left out.
static const struct {
  const char* name;
  size_t width;
} kTypes[] = {{"", 0},    {"f32", 4}, {"u8", 1}, {"i8", 1},   {"u16", 2}, {"i16", 2},
              {"i32", 4}, {"i64", 8}, {"", 0},   {"bool", 1}, {"f16", 2}, {"f64", 8},
              {"u32", 4}, {"u64", 8}, {"", 0},   {"", 0},     {"bf16", 2}};
enum { kTypeCount = sizeof kTypes / sizeof kTypes[0] };

static const char* error_of(OrtStatus* status) {
  if (!status) return NULL;
  const char* error = text("%s", ort->GetErrorMessage(status));
  ort->ReleaseStatus(status);
  return error;
}

/// Makes the call unless an earlier one has failed.
#define TRY(call) (error = error ? error : error_of(ort->call))

static About runtime_about(void) {
  return (About){"onnxruntime-native", OrtGetApiBase()->GetVersionString(), "onnx", "cpu", "fp32"};
}

static const char* runtime_option(const char* key, const char* value) {
  return text("there is no option %s=%s; this runner has none", key, value);
}

static const char* start_runtime(void) {
  const char* error = NULL;
  setenv("ORT_DISABLE_TELEMETRY", "1", 1);
  ort = OrtGetApiBase()->GetApi(kApiVersion);
  if (!ort) return "this onnxruntime is older than 1.18";
  TRY(CreateEnv(ORT_LOGGING_LEVEL_ERROR, "assay", &environment));
  TRY(DisableTelemetryEvents(environment));
  TRY(CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &host_memory));
  return error;
}

static const char* runtime_load(const File* files, size_t count) {
  const char* error = host_memory ? NULL : start_runtime();
  if (error) return error;
  if (session) ort->ReleaseSession(session);
  session = NULL;
  OrtSessionOptions* options = NULL;
  TRY(CreateSessionOptions(&options));
  for (size_t i = 1; i < count; ++i) {
    char* data = files[i].data;
    TRY(AddExternalInitializersFromFilesInMemory(options, &files[i].name, &data, &files[i].bytes,
                                                 1));
  }
  TRY(CreateSessionFromArray(environment, files[0].data, files[0].bytes, options, &session));
  if (options) ort->ReleaseSessionOptions(options);
  return error;
}

static const char* to_value(const Tensor* tensor, OrtValue** value) {
  for (int code = 0; code < kTypeCount; ++code) {
    if (strcmp(kTypes[code].name, tensor->type) != 0) continue;
    return error_of(ort->CreateTensorWithDataAsOrtValue(host_memory, tensor->data, tensor->bytes,
                                                        tensor->shape, tensor->rank,
                                                        (ONNXTensorElementDataType)code, value));
  }
  return text("this runner takes no %s", tensor->type);
}

static const char* from_value(OrtValue* value, Tensor* tensor) {
  const char* error = NULL;
  OrtTensorTypeAndShapeInfo* info = NULL;
  ONNXTensorElementDataType code = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  size_t count = 0;
  void* data = NULL;
  TRY(GetTensorTypeAndShape(value, &info));
  TRY(GetTensorElementType(info, &code));
  TRY(GetTensorShapeElementCount(info, &count));
  TRY(GetDimensionsCount(info, &tensor->rank));
  if (!error && ((int)code >= kTypeCount || !kTypes[code].width || tensor->rank > kMaxRank)) {
    error = text("this runner cannot send the type or rank of %s", tensor->name);
  }
  TRY(GetDimensions(info, tensor->shape, tensor->rank));
  TRY(GetTensorMutableData(value, &data));
  if (info) ort->ReleaseTensorTypeAndShapeInfo(info);
  if (error) return error;
  tensor->type = kTypes[code].name;
  tensor->bytes = count * kTypes[code].width;
  tensor->data = scratch(tensor->bytes);
  if (count > 0) memcpy(tensor->data, data, tensor->bytes);
  return NULL;
}

static const char* runtime_run(const Tensor* inputs, size_t input_count, Tensor* outputs,
                               size_t output_count) {
  const char* error = NULL;
  const size_t count = input_count + output_count;
  const char** names = scratch(count * sizeof *names);
  OrtValue** values = scratch(count * sizeof *values);
  for (size_t i = 0; i < count && !error; ++i) {
    names[i] = i < input_count ? inputs[i].name : outputs[i - input_count].name;
    if (i < input_count) error = to_value(&inputs[i], &values[i]);
  }
  TRY(Run(session, NULL, names, (const OrtValue* const*)values, input_count, names + input_count,
          output_count, values + input_count));
  for (size_t i = 0; i < count; ++i) {
    if (i >= input_count && !error) error = from_value(values[i], &outputs[i - input_count]);
    if (values[i]) ort->ReleaseValue(values[i]);
  }
  return error;
}

/// An ONNX model keeps no state.
static const char* runtime_reset(void) { return NULL; }
