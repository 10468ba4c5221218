// The reference's runs of whole models, kept on disk from night to night.
//
// Each run is one file, named by a digest of all that it depends on. Files appear by renaming and
// carry a checksum, so any number of processes may share the folder with no lock, and a damaged
// file is only a miss. Trouble with the folder never stops a job: the run is computed.
#pragma once

#include "compare/run_memory.h"

namespace assay {

/// For one thread.
class ReferenceCache {
 public:
  /// An empty `folder` is the user's. With `most_bytes` 0, nothing is read or kept.
  ReferenceCache(std::string folder, int64_t most_bytes);

  /// `model` must be a digest of the model and of how it was loaded. This must outlive the result.
  RunMemory memory_for(const std::string& model);

  /// Removes the files that were used longest ago, until the rest fit.
  void trim();

  int64_t computed = 0;
  int64_t recalled = 0;

 private:
  Tensors recall(const std::string& key, const std::function<Tensors()>& compute);
  void keep(const std::string& path, const Tensors& results);

  std::string folder_;
  int64_t most_bytes_;
  int64_t room_ = 0;  // what may be written before the next trim
};

}  // namespace assay
