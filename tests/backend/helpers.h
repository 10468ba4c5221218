// What the backend's tests share.
#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <string>
#include <thread>

#include "backend/backend.h"
#include "backend/process.h"

namespace assay {

/// Collects what `Backend::run` streams.
inline Tensors run_all(Backend& backend, const NamedTensors& inputs,
                       const std::vector<std::string>& outputs) {
  Tensors values;
  backend.run(inputs, outputs, [&](size_t position, Tensor value) {
    EXPECT_EQ(position, values.size());
    values.push_back(std::move(value));
  });
  return values;
}

/// The message of the error that `work` must throw.
template <class Expected, class Work>
std::string message_of(Work&& work) {
  try {
    work();
  } catch (const Expected& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

/// A file in this folder, quoted for a shell.
inline std::string test_file(const std::string& name) {
  return "'" ASSAY_SOURCE_DIR "/tests/backend/" + name + "'";
}

/// The standard output of a shell command that must succeed.
inline std::string output_of(const std::string& command) {
  FILE* pipe = ::popen(command.c_str(), "r");
  std::string output;
  for (int byte = 0; (byte = std::fgetc(pipe)) != EOF;) output += static_cast<char>(byte);
  EXPECT_EQ(::pclose(pipe), 0) << command;
  return output;
}

/// Waits for another process to bring something about. The bound only keeps a failure finite.
template <class Condition>
bool eventually(Condition&& holds) {
  for (int attempt = 0; attempt < 6000 && !holds(); ++attempt) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return holds();
}

}  // namespace assay
