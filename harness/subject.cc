#include "harness/subject.h"

#include <algorithm>
#include <numeric>

#include "harness/backend_release.h"
#include "harness/pairing/ends.h"
#include "harness/recorded/recorded_backend.h"
#include "harness/reference_backend.h"
#include "harness/targets/file_backend.h"
#include "kernels/blocks.h"
#include "loader/format.h"

namespace assay {
namespace {

/// What a backend with loose types means by `got`. Anything that would change a value, or the sizes
/// of a real matrix, is left as it is, to be called wrong.
Tensor as_declared(Tensor got, const Type& declared) {
  if (!got || got.is_list() || declared.is_list()) return got;
  const bool is_vector =
      got.rank() < 2 || (got.rank() == 2 && std::ranges::count(got.dims(), 1) > 0);
  if (is_vector && declared.shape.has_rank()) {
    if (declared.rank() == 1) got = got.reshaped({got.size()});
    if (declared.rank() == 0 && got.size() == 1) got = got.reshaped({});
  }
  if (declared.dtype == DType::unknown || declared.dtype == DType::string) return got;
  // OpenCV 4 computes unsigned bytes as signed ones, 128 lower.
  if (declared.dtype == DType::u8 && got.dtype() == DType::i8) {
    return map_elements(
        DType::u8, [](double value) { return value + 128; }, got);
  }
  Tensor typed = converted(got, declared.dtype);
  return is_float(declared.dtype) || identical(converted(typed, got.dtype()), got) ? typed : got;
}

}  // namespace

std::string own_runtime_for(std::string_view format, const std::string& model) {
  if (format == "onnx") return "onnxruntime";
  if (format == "tflite") return "litert";
  if (format == "circle" || format == "nnpackage") return "onert";
  if (format == "graphdef") return "tensorflow";
  if (format == "caffe") return "opencv";
  invalid(
      "{}: Caffe2 has no default backend, as its runtime is no longer released: name your own "
      "with --backend, or compare with a converted model by `assay equiv`",
      model);
}

std::string own_runtime_of(const std::string& model) {
  return own_runtime_for(to_string(format_of(model)), model);
}

std::unique_ptr<Backend> start_backend(BackendOptions options, const std::string& model) {
  if (options.spec == kReferenceBackend) return reference_backend();
  if (options.spec.starts_with(kRecordedPrefix)) return std::make_unique<RecordedBackend>(options);
  if (options.spec.starts_with(kFilePrefix)) return file_backend(options);
  if (options.spec.empty()) options.spec = own_runtime_of(model);
  options.spec = with_release_for(options.spec, to_string(format_of(model)));
  return Backend::start(options);
}

std::string to_string(const BackendInfo& info) {
  if (info.device.empty())
    return fmt::format("{} {} ({})", info.name, info.version, info.precision);
  return fmt::format("{} {} ({}, {})", info.name, info.version, info.device, info.precision);
}

std::vector<int> counterparts(const Model& model, const Model& other) {
  return pairing::by_name_and_place(model, other);
}

Subject::Subject(std::unique_ptr<Backend> backend, const Workload& workload,
                 const std::string& against, const pairing::Options& options)
    : Subject(*backend, workload, against, options) {
  owned_ = std::move(backend);
}

Subject::Subject(Backend& backend, const Workload& workload, const std::string& against,
                 const pairing::Options& options)
    : backend_(backend), model_(workload.model), counterpart_(model_.tensors.size()) {
  backend_.revive();
  std::iota(counterpart_.begin(), counterpart_.end(), 0);
  recorded_ = dynamic_cast<RecordedBackend*>(&backend);
  if (!against.empty()) {
    // Raw files need the types.
    pairing_ = std::make_shared<const pairing::Pairing>(
        pairing::pair_with(workload, against, options, recorded_ != nullptr));
    std::ranges::transform(pairing_->twins, counterpart_.begin(), &pairing::Twin::tensor);
  }
  if (recorded_ != nullptr) recorded_->bind(workload, file());
  backend_.expect_shapes(open_shapes(workload));
}

Tensors Subject::as_fed(const Tensors& inputs) const {
  return pairing_ ? pairing::their_inputs(model_, file(), pairing_->twins, inputs) : inputs;
}

std::map<std::string, Dims> Subject::open_shapes(const Workload& workload) const {
  std::map<std::string, Dims> shapes;
  Tensors inputs;
  for (size_t i = 0; i < file().inputs.size(); ++i) {
    const int theirs = file().inputs[i];
    if (file().tensors[theirs].declared.shape.is_known()) continue;
    if (inputs.empty()) inputs = as_fed(workload.case_at(0).steps[0]);
    if (inputs[i] && !inputs[i].is_list()) shapes[file().tensors[theirs].name] = inputs[i].dims();
  }
  return shapes;
}

bool Subject::can_tap(int tensor) const {
  const auto is_computed = [](const SourceTensor& x) {
    return x.producer != kNone && !x.is_constant && !x.is_private;
  };
  if (!is_computed(model_.tensors[tensor]) || counterpart_[tensor] == kNone) return false;
  const SourceTensor& theirs = file().tensors[counterpart_[tensor]];
  // A file that was not lowered cannot tell a random draw from a constant.
  const SourceNode& node = model_.nodes[model_.tensors[tensor].producer];
  const bool must_be_tapped = node.is_random || !node.unsupported.empty();
  return is_computed(theirs) || (must_be_tapped && theirs.producer != kNone);
}

void Subject::load(const std::vector<int>& taps) {
  const std::unordered_set<int> outputs(file().outputs.begin(), file().outputs.end());
  std::vector<int> theirs;
  for (const int tap : taps) {
    const int tensor = counterpart_[tap];
    if (tensor != kNone && !outputs.contains(tensor)) theirs.push_back(tensor);
  }
  if (loaded_ == theirs) return;
  loaded_.reset();
  trace_ = {};
  const Program program = file().program(theirs);
  info_ = passes_ ? backend_.load_with_passes(program, *passes_, trace_) : backend_.load(program);
  loaded_ = std::move(theirs);
  has_run_ = false;
}

void Subject::choose_passes(PassRequest request) {
  backend_.revive();
  passes_ = std::move(request);
  loaded_.reset();
}

void Subject::run(int step, const Tensors& inputs, const std::vector<int>& tensors,
                  const Backend::Receiver& receive) {
  NamedTensors fed;
  const Tensors values = as_fed(inputs);
  for (size_t i = 0; i < values.size(); ++i) {
    fed.push_back({file().tensors[file().inputs[i]].name, values[i]});
  }
  std::vector<std::string> names;
  for (const int tensor : tensors) {
    if (counterpart_[tensor] != kNone) names.push_back(file().tensors[counterpart_[tensor]].name);
  }
  size_t next = 0;
  const auto skip_absent = [&] {
    for (; next < tensors.size() && counterpart_[tensors[next]] == kNone; ++next) receive(next, {});
  };
  if (std::exchange(has_run_, true) && step == 0) backend_.reset();
  if (recorded_ != nullptr) recorded_->seek(step, inputs);
  if (!names.empty()) {
    backend_.run(fed, names, [&](size_t, Tensor tensor) {
      skip_absent();
      if (info_.has_loose_types) tensor = as_declared(tensor, model_.type_of(tensors[next]));
      if (pairing_) tensor = pairing::in_our_terms(model_, *pairing_, tensors[next], tensor);
      receive(next++, std::move(tensor));
    });
  }
  skip_absent();
}

Tensors Subject::run(int step, const Tensors& inputs, const std::vector<int>& tensors) {
  Tensors results(tensors.size());
  run(step, inputs, tensors, [&](size_t i, Tensor tensor) { results[i] = std::move(tensor); });
  return results;
}

}  // namespace assay
