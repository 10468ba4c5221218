// Joins the models of a package into one, whose nodes are numbered straight through.
#pragma once

#include "ir/model.h"
#include "loader/nnpackage/manifest.h"

namespace assay::nnpackage {

struct Part {
  Model model;
  /// In `model.tensors`, as the file lists them, with any repeats.
  std::vector<int> inputs;
  std::vector<int> outputs;
};

struct Joined {
  Model model;
  /// For each part, what became of each of its tensors. A connected input became what feeds it.
  std::vector<std::vector<int>> tensor_of;
};

/// Of tensors that share a name, an input or output of the package keeps it, or else the first. The
/// others get their model's number in front: "1:conv". `outputs`, if any, replace the package's.
Joined join(const Manifest& manifest, const std::vector<Part>& parts,
            const std::vector<std::string>& outputs);

}  // namespace assay::nnpackage
