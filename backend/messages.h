// The messages of docs/runner-protocol.md. Nothing in a reply is trusted until it is checked here.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "backend/backend.h"
#include "backend/parts.h"

namespace assay {

constexpr std::string_view kMagicWord = "ASSAY-RUNNER ";
constexpr std::string_view kProtocolVersion = "1";

/// The JSON line, then the bytes that it lists. These share the caller's buffers.
using Request = std::vector<Bytes>;

Request hello_request(const std::map<std::string, std::string>& options,
                      const std::string& precision);
Request passes_request();
Request load_request(const Program& program, const std::map<std::string, Dims>& shapes,
                     const PassRequest* passes, const Shipment* shipment = nullptr);
Request run_request(const NamedTensors& inputs, const std::vector<std::string>& outputs);
Request reset_request();

/// A value whose bytes are still to come.
struct ValueHeader {
  std::string name;
  DType dtype = DType::unknown;  // unknown: the runner has no such value
  Form form = Form::tensor;
  Dims dims;
  int64_t byte_count = 0;
  std::vector<ValueHeader> items;
};

/// A file whose bytes are still to come.
struct FileHeader {
  std::string name;
  int64_t byte_count = 0;
};

struct Reply {
  enum class Status : uint8_t { ok, refused, usage };
  Status status = Status::ok;
  std::string error;
  BackendInfo info;  // what the reply leaves out is empty
  std::vector<std::string> formats;
  std::map<std::string, std::string> options;
  std::vector<ValueHeader> outputs;
  bool has_passes = false;
  bool has_store = false;
  std::vector<std::string> missing;  // the hashes of parts that its store lacks
  PassTrace trace;
  std::vector<FileHeader> files;
};

/// Throws InvalidInput if the line breaks the protocol.
Reply parse_reply(std::string_view line);

/// The string tensor that `bytes` encode. Throws InvalidInput if they encode another number.
Tensor decode_strings(const Dims& dims, std::string_view bytes);

/// With the bytes that are not UTF-8 replaced, as they are in JSON.
std::string valid_utf8(std::string_view text);

/// A runner's words made fit for a terminal or a report: valid UTF-8 with no control codes, no
/// blank lines, and each line but the first indented.
std::string plain_text(std::string_view text);

}  // namespace assay
