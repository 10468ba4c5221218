// ---- The runtime: replace this section. This toy runs ONNX's Identity, Sub and Relu. ----

typedef struct {
  const uint8_t* at;
  const uint8_t* end;
} Span;

static Span graph;

static uint64_t take_varint(Span* from) {
  uint64_t value = 0;
  for (int shift = 0; from->at < from->end && shift < 64; shift += 7) {
    const uint8_t byte = *from->at++;
    value |= (uint64_t)(byte & 127) << shift;
    if (byte < 128) break;
  }
  return value;
}

/// Moves past the next protobuf field of this number that holds bytes. `at` is NULL if none does.
static Span take_field(Span* from, uint64_t number) {
  while (from->at < from->end) {
    const uint64_t key = take_varint(from);
    const uint64_t kind = key & 7;
    uint64_t size = kind == 1 ? 8 : kind == 5 ? 4 : take_varint(from);
    if (kind == 0) size = 0;
    if (size > (uint64_t)(from->end - from->at)) break;
    from->at += size;
    if (kind == 2 && key >> 3 == number) return (Span){from->at - size, from->at};
  }
  return (Span){NULL, NULL};
}

static const char* text_field(Span message, uint64_t number, int index) {
  Span field = take_field(&message, number);
  while (index-- > 0) field = take_field(&message, number);
  return field.at ? text("%.*s", (int)(field.end - field.at), (const char*)field.at) : "";
}

static const Tensor* find_tensor(const Tensor* tensors, size_t count, const char* name) {
  for (size_t i = 0; i < count; ++i) {
    if (strcmp(tensors[i].name, name) == 0) return &tensors[i];
  }
  return NULL;
}

static About runtime_about(void) { return (About){"toy", "1.0", "onnx", "cpu", "fp32"}; }

static const char* runtime_option(const char* key, const char* value) {
  return text("there is no option %s=%s; this runtime has none", key, value);
}

static const char* runtime_load(const File* files, size_t count) {
  (void)count;
  Span model = {files[0].data, (const uint8_t*)files[0].data + files[0].bytes};
  graph = take_field(&model, 7);
  return graph.at ? NULL : "this is not an ONNX model";
}

static const char* run_node(Span node, const Tensor* known, size_t count, Tensor* y) {
  const char* op = text_field(node, 4, 0);
  const int is_sub = strcmp(op, "Sub") == 0;
  const Tensor* a = find_tensor(known, count, text_field(node, 1, 0));
  const Tensor* b = find_tensor(known, count, text_field(node, 1, is_sub));
  if (!a || !b) return "the toy runtime has no constants";
  *y = *a;
  y->name = text_field(node, 2, 0);
  if (strcmp(op, "Identity") == 0) return NULL;
  if (!is_sub && strcmp(op, "Relu") != 0) return text("the toy runtime has no %s", op);
  if (strcmp(a->type, "f32") != 0 || a->rank != b->rank ||
      memcmp(a->shape, b->shape, a->rank * sizeof a->shape[0]) != 0) {
    return "the toy runtime computes only on f32 tensors of one shape";
  }
  const float* left = a->data;
  const float* right = b->data;
  float* result = y->data = scratch(a->bytes);
  for (size_t i = 0; i < a->bytes / sizeof(float); ++i) {
    result[i] = is_sub ? left[i] - right[i] : left[i] < 0 ? 0 : left[i];
  }
  return NULL;
}

static const char* runtime_run(const Tensor* inputs, size_t input_count, Tensor* outputs,
                               size_t output_count) {
  size_t room = input_count;
  for (Span rest = graph; take_field(&rest, 1).at;) ++room;
  Tensor* known = memcpy(scratch(room * sizeof(Tensor)), inputs, input_count * sizeof(Tensor));
  Span nodes = graph;
  for (size_t count = input_count; count < room; ++count) {
    const char* error = run_node(take_field(&nodes, 1), known, count, &known[count]);
    if (error) return error;
  }
  for (size_t i = 0; i < output_count; ++i) {
    const Tensor* found = find_tensor(known, room, outputs[i].name);
    if (found) outputs[i] = *found;
  }
  return NULL;
}

static const char* runtime_reset(void) { return NULL; }
