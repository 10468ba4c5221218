// ---- The protocol. ----

typedef union Block {
  union Block* next;
  char padding[64];  // so that what follows is aligned for any vector
} Block;

static FILE* requests;
static FILE* replies;
static Block* request_blocks;
static Block* model_blocks;
static int is_loaded;

static void* scratch(size_t bytes) {
  void* memory = NULL;
  if (bytes > SIZE_MAX - sizeof(Block) ||
      posix_memalign(&memory, sizeof(Block), sizeof(Block) + bytes) != 0) {
    fprintf(stderr, "out of memory, asking for %zu bytes\n", bytes);
    exit(1);
  }
  Block* block = memset(memory, 0, sizeof(Block) + bytes);
  block->next = request_blocks;
  request_blocks = block;
  return block + 1;
}

static void free_blocks(Block** list) {
  while (*list) {
    Block* block = *list;
    *list = block->next;
    free(block);
  }
}

static char* text(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
  va_end(arguments);
  char* result = scratch(size);
  va_start(arguments, format);
  vsnprintf(result, size, format, arguments);
  va_end(arguments);
  return result;
}

static void* receive(void* to, size_t bytes) {
  if (fread(to, 1, bytes, requests) != bytes) exit(1);  // the host hung up
  return to;
}

static void decline(const char* status, const char* error) {
  fprintf(replies, "{\"status\":\"%s\",\"error\":%s}\n", status, json_quote(error));
}

static void answer_hello(const char* request) {
  const char* options = json_get(request, "options");
  for (const char* key = json_first(options); key; key = json_next(json_next(key))) {
    const char* error = runtime_option(json_text(key), json_text(json_next(key)));
    if (!error) continue;
    decline("usage", error);
    return;
  }
  const About about = runtime_about();
  const char* demanded = json_text(json_get(request, "precision"));
  if (*demanded && strcmp(demanded, about.precision) != 0) {
    decline("refused", text("%s computes in %s, not %s", about.name, about.precision, demanded));
    return;
  }
  fprintf(replies,
          "{\"status\":\"ok\",\"name\":%s,\"version\":%s,\"formats\":[%s],\"device\":%s,"
          "\"precision\":%s,\"has_store\":%s}\n",
          json_quote(about.name), json_quote(about.version), json_quote(about.format),
          json_quote(about.device), json_quote(about.precision), store_limit() ? "true" : "false");
}

/// Adds to `missing` each part that was neither sent nor kept, after a comma.
static File receive_file(const char* header, const char** missing) {
  File file = {json_text(json_get(header, "name")), 0, NULL};
  const char* parts = json_get(header, "parts");
  if (!parts) file.bytes = json_size(json_get(header, "bytes"));
  for (const char* part = json_first(parts); part; part = json_next(part)) {
    file.bytes += json_size(json_get(part, "size"));
  }
  char* to = file.data = scratch(file.bytes);
  if (!parts) receive(to, file.bytes);
  for (const char* part = json_first(parts); part; part = json_next(part)) {
    const size_t size = json_size(json_get(part, "size"));
    const char* hash = json_text(json_get(part, "hash"));
    if (json_size(json_get(part, "bytes")) == size) {
      store_put(hash, receive(to, size), size);
    } else if (!store_get(hash, to, size)) {
      *missing = text("%s,%s", *missing, json_quote(hash));
    }
    to += size;
  }
  return file;
}

static void answer_load(const char* request) {
  const char* headers = json_get(request, "files");
  File* files = scratch(json_count(headers) * sizeof(File));
  size_t count = 0;
  const char* missing = "";
  for (const char* header = json_first(headers); header; header = json_next(header)) {
    files[count++] = receive_file(header, &missing);
  }
  is_loaded = 0;
  if (*missing) {
    fprintf(replies, "{\"status\":\"refused\",\"error\":\"parts are missing\",\"missing\":[%s]}\n",
            missing + 1);
    return;
  }
  const char* error = count ? runtime_load(files, count) : "there is no file";
  if (error) {
    decline("refused", error);
    return;
  }
  is_loaded = 1;
  const About about = runtime_about();
  fprintf(replies, "{\"status\":\"ok\",\"device\":%s,\"precision\":%s}\n", json_quote(about.device),
          json_quote(about.precision));
  free_blocks(&model_blocks);
  model_blocks = request_blocks;
  request_blocks = NULL;
}

/// Reads all of a value, even one that it refuses.
static Tensor receive_value(const char* header, const char** error) {
  Tensor tensor = {0};
  tensor.name = json_text(json_get(header, "name"));
  if (json_get(header, "type")) tensor.type = json_text(json_get(header, "type"));
  if (json_get(header, "items")) *error = "this runner takes no sequence or optional";
  for (const char* item = json_first(json_get(header, "items")); item; item = json_next(item)) {
    receive_value(item, error);
  }
  for (const char* size = json_first(json_get(header, "shape")); size; size = json_next(size)) {
    if (tensor.rank == kMaxRank) *error = "an input has too many axes";
    if (tensor.rank < kMaxRank) tensor.shape[tensor.rank++] = (int64_t)json_size(size);
  }
  tensor.bytes = json_size(json_get(header, "bytes"));
  tensor.data = receive(scratch(tensor.bytes), tensor.bytes);
  return tensor;
}

static void send_outputs(const Tensor* outputs, size_t count) {
  fputs("{\"status\":\"ok\",\"outputs\":[", replies);
  for (size_t i = 0; i < count; ++i) {
    fputs(i ? ",{" : "{", replies);
    if (outputs[i].type) {
      fprintf(replies, "\"type\":%s,\"bytes\":%zu,\"shape\":[", json_quote(outputs[i].type),
              outputs[i].bytes);
      for (size_t axis = 0; axis < outputs[i].rank; ++axis) {
        fprintf(replies, axis ? ",%lld" : "%lld", (long long)outputs[i].shape[axis]);
      }
      fputs("]", replies);
    }
    fputs("}", replies);
  }
  fputs("]}\n", replies);
  for (size_t i = 0; i < count; ++i) {
    if (outputs[i].type && outputs[i].bytes) fwrite(outputs[i].data, 1, outputs[i].bytes, replies);
  }
}

static void answer_run(const char* request) {
  const char* error = is_loaded ? NULL : "no model is loaded";
  const char* headers = json_get(request, "inputs");
  const char* names = json_get(request, "outputs");
  Tensor* inputs = scratch(json_count(headers) * sizeof(Tensor));
  Tensor* outputs = scratch(json_count(names) * sizeof(Tensor));
  size_t input_count = 0;
  size_t output_count = 0;
  for (const char* header = json_first(headers); header; header = json_next(header)) {
    inputs[input_count] = receive_value(header, &error);
    if (inputs[input_count].type) ++input_count;
  }
  for (const char* name = json_first(names); name; name = json_next(name)) {
    outputs[output_count++].name = json_text(name);
  }
  if (!error) error = runtime_run(inputs, input_count, outputs, output_count);
  if (error) {
    decline("refused", error);
  } else {
    send_outputs(outputs, output_count);
  }
}

static void answer_reset(void) {
  const char* error = is_loaded ? runtime_reset() : NULL;
  if (error) {
    decline("refused", error);
  } else {
    fputs("{\"status\":\"ok\"}\n", replies);
  }
}

#ifndef POLLRDHUP
#define POLLRDHUP 0  // then a closed pipe is noticed, but not a socket that is half closed
#endif

/// Returns in a child. The host cannot reach into a target, so the parent kills a runtime that is
/// still busy when the host has hung up. It also turns a signal into a status, which ssh passes on.
static void continue_in_guarded_child(void) {
  int ends[2];
  const pid_t child = pipe(ends) == 0 ? fork() : -1;
  if (child <= 0) return;
  close(ends[1]);
  signal(SIGHUP, SIG_IGN);
  struct pollfd hangups[2] = {{ends[0], 0, 0}, {0, POLLRDHUP, 0}};
  poll(hangups, 2, -1);
  if (poll(hangups, 1, 1000) == 0) kill(child, SIGKILL);
  int status = 0;
  waitpid(child, &status, 0);
  exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

int main(void) {
  continue_in_guarded_child();
  requests = fdopen(dup(0), "rb");
  replies = fdopen(dup(1), "wb");
  if (!requests || !replies || dup2(2, 1) < 0 || !freopen("/dev/null", "r", stdin)) return 1;
  fputs("ASSAY-RUNNER 1\n", replies);
  char* line = NULL;
  size_t room = 0;
  while (fflush(replies) == 0 && getline(&line, &room, requests) > 0) {
    const char* request = skip_space(line);
    const char* kind = json_get(request, "request");
    if (json_is(kind, "hello")) {
      answer_hello(request);
    } else if (json_is(kind, "load")) {
      answer_load(request);
    } else if (json_is(kind, "run")) {
      answer_run(request);
    } else if (json_is(kind, "reset")) {
      answer_reset();
    } else {
      decline("refused", text("this runner has no request '%s'", json_text(kind)));
    }
    fflush(stdout);
    free_blocks(&request_blocks);
  }
  free(line);
  return 0;
}
