// Types and shapes that a file declares for its tensors, and that are not theirs. Assay never
// relies on a declaration, but compilers do.
#pragma once

#include <string>
#include <unordered_set>
#include <vector>

#include "ir/model.h"

namespace assay {

class Contradictions {
 public:
  /// Starts with those that the shape rules show.
  explicit Contradictions(const Model& model);

  void check(const SourceTensor& tensor, const Type& real);

  /// One sentence each.
  const std::vector<std::string>& all() const { return sentences_; }
  /// The first few.
  std::vector<std::string> notes() const;

 private:
  std::unordered_set<const SourceTensor*> reported_;
  std::vector<std::string> sentences_;
};

}  // namespace assay
