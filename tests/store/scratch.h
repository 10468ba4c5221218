// A folder that lasts for one test, and short ways to write and read the files in it.
#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "store/tensor_file.h"

namespace assay {

class ScratchTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(::mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::string path(const std::string& name) const { return folder_ + "/" + name; }

  /// Everything below the folder, hidden files too.
  std::vector<std::string> files() const {
    std::vector<std::string> names;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder_)) {
      names.push_back(entry.path().lexically_relative(folder_));
    }
    std::sort(names.begin(), names.end());
    return names;
  }

  std::string contents(const std::string& name) const {
    return std::string(Bytes::map_file(path(name)).view);
  }

  void save(const std::string& name, const std::vector<TensorGroup>& groups) const {
    const auto writer = TensorWriter::create(path(name));
    for (const TensorGroup& group : groups) {
      for (const NamedTensor& each : group.tensors) writer->add(group.slot, each.name, each.tensor);
    }
    writer->commit();
  }

 private:
  std::string folder_ = testing::TempDir() + "assay-XXXXXX";
};

inline auto fails_with(const std::string& words) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(words));
}

}  // namespace assay
