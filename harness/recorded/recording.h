// Results that were made elsewhere and left in a file or a folder.
#pragma once

#include <map>

#include "ir/type.h"
#include "store/tensor_file.h"

namespace assay {

/// What a recording is expected to hold.
struct RecordingPlan {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  /// Each name that may appear, with the tensor's own: TFLite's signatures have other names.
  std::map<std::string, std::string> names;
  std::vector<int> steps;  // of each case
};

class Recording {
 public:
  /// Results pair by name, or by position if none has a real one. Errors name the file.
  Recording(const std::string& path, const RecordingPlan& plan);

  /// In any case or step.
  bool has(const std::string& name) const;
  /// Absent if it was not recorded. It takes from `expected` whatever its format cannot say, which
  /// is asked for sizes only if the file is raw.
  using Expected = std::function<Type(bool needs_sizes)>;
  Tensor result(int case_index, int step, const std::string& name, const Expected& expected) const;
  /// Throws if the file says that it was made from another value of this input.
  void require_input(int case_index, int step, const std::string& name, const Tensor& value) const;

  /// What may explain a missing output.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  using Place = std::tuple<std::string, int, int>;  // the name, case and step

  void add(const StoredTensors& slot, int case_index, int step, const RecordingPlan& plan);

  std::string path_;
  std::map<std::string, std::string> own_names_;
  std::map<Place, StoredTensor> results_;
  std::map<Place, StoredTensor> inputs_;
  std::vector<std::string> strangers_;
  std::vector<std::string> notes_;
};

/// The text with an underscore for each byte that is no letter or digit, as programs name files
/// and arrays after tensors.
std::string with_underscores(std::string_view text);

}  // namespace assay
