// A runner for assay, in C99 and POSIX: see docs/runner-protocol.md.
//
//   cc -O2 runner.c -o runner
//   assay backends --test exec:./runner
//   assay verify model.onnx --backend exec:./runner
//
// Write the five functions that are declared here. The sections from "JSON" on need no change.
// Print what you like: the protocol has streams of its own.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kMaxRank = 32 };

typedef struct {
  const char* name;
  const char* type;  // "f32", "i8", "bool" and so on; NULL if there is no such tensor
  size_t rank;
  int64_t shape[kMaxRank];
  size_t bytes;
  void* data;  // row-major and little-endian
} Tensor;

typedef struct {
  const char* name;  // relative to the model's folder
  size_t bytes;
  void* data;
} File;

typedef struct {
  const char* name;
  const char* version;
  const char* format;  // "onnx" or "tflite", for example
  const char* device;
  const char* precision;  // what float32 tensors are really computed in: fp32, tf32, fp16 or bf16
} About;

static About runtime_about(void);

// Each of these returns NULL, or the reason why it refuses.

/// For a host that sends options.
static const char* runtime_option(const char* key, const char* value);
/// Replaces the model. It is the first file, and all of them stay in memory until the next load.
static const char* runtime_load(const File* files, size_t count);
/// Fills in each output, which arrives with only its name. Its data is sent after the return.
static const char* runtime_run(const Tensor* inputs, size_t input_count, Tensor* outputs,
                               size_t output_count);
/// Forgets the state that the model keeps between runs.
static const char* runtime_reset(void);

// These help. What they give is freed when the reply has been sent.

/// Zeroed memory.
static void* scratch(size_t bytes);
/// As printf.
static char* text(const char* format, ...);
