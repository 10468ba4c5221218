#include "harness/declared.h"

namespace assay {

Contradictions::Contradictions(const Model& model) {
  for (int tensor = 0; tensor < std::ssize(model.tensors); ++tensor) {
    check(model.tensors[tensor], model.type_of(tensor));
  }
}

void Contradictions::check(const SourceTensor& tensor, const Type& real) {
  if (may_equal(tensor.declared, real) || !reported_.insert(&tensor).second) return;
  sentences_.push_back(
      fmt::format("\"{}\" is declared as {}, but is {}", tensor.name, tensor.declared, real));
}

std::vector<std::string> Contradictions::notes() const {
  constexpr int kMostListed = 3;
  if (sentences_.size() <= kMostListed) return sentences_;
  std::vector<std::string> first(sentences_.begin(), sentences_.begin() + kMostListed);
  first.push_back(fmt::format("{} more declarations are wrong", sentences_.size() - kMostListed));
  return first;
}

}  // namespace assay
