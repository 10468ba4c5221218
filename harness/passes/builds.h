// The programs that a compiler makes of one model with some of its passes off, and their verdicts.
// Nothing is compiled or judged twice, and the reference runs once.
#pragma once

#include <map>
#include <set>

#include "harness/passes/outcome.h"
#include "harness/verify/verification.h"

namespace assay::gate {

using PassSet = std::set<std::string>;
/// The optional passes that are on. Nothing stands for all of them, as the compiler ships.
using Choice = std::optional<PassSet>;

struct Build {
  PassTrace trace;
  bool is_loaded = false;
  std::shared_ptr<const Judgement> judgement;  // once it has been asked for

  /// `off` for a pass that the trace lacks.
  PassRun::State state_of(const std::string& pass) const;
};

class Builds {
 public:
  Builds(const Job& job, Backend& backend);

  const Build& compiled(const Choice& choice);
  /// The first to be judged is tapped in full, and sets how closely the others are looked at.
  const Judgement& judged(const Choice& choice);
  /// The program before and after `pass`.
  std::vector<FileImage> shown(const PassSet& choice, const std::string& pass);

  bool are_alike(const Judgement& first, const Judgement& second) const {
    return reference_.are_alike(first.findings, second.findings);
  }
  const std::map<Choice, Build>& all() const { return builds_; }

 private:
  Build load(const Choice& choice, const std::string& show = "");

  const Job& job_;
  VerifyOptions options_;
  Subject subject_;
  TensorPlan plan_;
  ReferenceRuns reference_;
  Depth depth_ = Depth::blame;
  std::map<Choice, Build> builds_;
  const Build* loaded_ = nullptr;
};

}  // namespace assay::gate
