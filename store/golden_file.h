// Golden values: inputs, true values and bounds. Their HDF5 layout is in docs/golden.md.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/model.h"

namespace assay {

/// What holds for a whole golden file.
struct GoldenAbout {
  std::string model;  // its path, as it was given
  std::string model_format;
  std::string model_sha256;  // of each of its files, with spaces between
  std::string precision;
  std::string rounding;  // the profile that quantized true values follow
  bool is_rounding_demanded = false;
  std::string command;
  std::string written_by;
  // How the model was loaded and run.
  std::string weights;  // the name in `files` of a second file that was given as `--weights`
  std::string signature;
  std::vector<std::string> outputs;
  std::vector<std::string> carry;

  std::map<std::string, QuantizationParameters> quantization;  // by tensor name
  std::vector<FileImage> files;  // the model, then the files that it refers to; may be empty
};

struct GoldenInput {
  std::string name;
  Tensor value;
  bool is_constant = false;  // the same in every case and step, as weights are
};

/// See compare/bounds.h.
struct GoldenOutput {
  std::string name;
  Tensor value;
  Tensor low;
  Tensor high;
  bool drifts = false;
};

/// A node of the model's file.
struct GoldenLayer {
  int index = 0;
  std::string name;
  std::string op;
};

/// One test: the whole model or one layer, in one step of one case.
struct GoldenVector {
  int case_index = 0;
  int step = 0;
  std::string origin;  // of the case: "seed 0"
  std::optional<GoldenLayer> layer;
  std::vector<GoldenInput> inputs;
  std::vector<GoldenOutput> outputs;
};

struct Golden {
  GoldenAbout about;
  /// By case and step: the whole model, and then its layers.
  std::vector<GoldenVector> vectors;
};

/// Takes vectors in the order of `Golden::vectors`. Without `commit`, nothing is left. Errors give
/// the cause; the caller adds the path.
class GoldenWriter {
 public:
  virtual ~GoldenWriter() = default;
  virtual void add(const GoldenVector& vector) = 0;
  virtual void commit() = 0;
};
std::unique_ptr<GoldenWriter> golden_hdf5_writer(const std::string& path, const GoldenAbout& about);

/// Whether `path` is HDF5, and so no model.
bool is_hdf5_file(const std::string& path);
/// Tensors are mapped. Errors name the file.
Golden read_golden(const std::string& path, bool with_layers);

}  // namespace assay
