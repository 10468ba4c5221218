// How a model fails, and whether two fail in the same way.
#pragma once

#include <set>

#include "backend/backend.h"
#include "compare/score.h"
#include "harness/report.h"

namespace assay::reducing {

struct OutputResult {
  std::string name;
  Tensor truth;
  Tensor got;
  Score score;
};

/// A wrong node, or a region of fused ones.
struct Culprit {
  std::set<std::string> tensors;  // all that it computes
  OutputResult worst;             // the wrong one of them; without a name if taps hide the fault
};

struct Symptom {
  Verdict verdict = Verdict::agrees;
  std::string message;  // of a failure
  std::vector<Culprit> culprits;
  std::vector<OutputResult> outputs;
  BackendInfo backend;
  Tensors inputs;   // of the case that is wrong
  Bytes rewritten;  // what the tool made of the model

  bool is_fault() const { return verdict == Verdict::wrong || verdict == Verdict::failed; }
  /// Null if the outputs agree.
  const OutputResult* worst_output() const;
};

/// Whether two wrong outputs are wrong alike: in shape or type, by a NaN or an infinity, or in
/// their values, and then `later` not so narrowly that another processor might get it right.
bool is_wrong_alike(const Score& first, const Score& later);

/// What stays of a failure's message whatever the sizes and the paths: who ended how and when, and
/// the words of the error.
std::string failure_signature(const std::string& message);

}  // namespace assay::reducing
