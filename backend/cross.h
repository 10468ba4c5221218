// A compiler on this machine, and the runtime for its code on a target.
#pragma once

#include "backend/backend.h"

namespace assay {

class CompilingBackend : public Backend {
 public:
  /// As `load`. The files of the reply go to `trace`, whether or not `passes` are asked for.
  virtual BackendInfo compile(const Program& program, const PassRequest* passes,
                              PassTrace& trace) = 0;
};

/// The files named program.* that `compiler` gives are loaded by `target`, in the format
/// "compiled".
std::unique_ptr<Backend> cross_backend(std::unique_ptr<CompilingBackend> compiler,
                                       std::unique_ptr<Backend> target);

}  // namespace assay
