#include "harness/recorded/recorded_backend.h"

#include <algorithm>

#include "harness/streaming_run.h"

namespace assay {

RecordedBackend::RecordedBackend(const BackendOptions& options)
    : info_{"recorded", options.spec.substr(kRecordedPrefix.size()), "",
            options.precision.empty() ? "fp32" : options.precision} {
  require(!info_.version.empty(), "recorded: needs a file or a folder, as in recorded:out.npz");
}

void RecordedBackend::bind(const Workload& workload, const Model& file) {
  workload_ = &workload;
  file_ = &file;
  RecordingPlan plan;
  for (const int tensor : file.inputs) plan.inputs.push_back(file.tensors[tensor].name);
  for (const int tensor : file.outputs) plan.outputs.push_back(file.tensors[tensor].name);
  for (const auto& [name, tensor] : file.tensor_named) plan.names[name] = file.tensors[tensor].name;
  for (int index = 0; index < workload.case_count(); ++index) {
    plan.steps.push_back(static_cast<int>(workload.case_at(index).steps.size()));
  }
  recording_.emplace(info_.version, plan);

  bool has_inner = false;
  bool shows_inner = false;
  const std::vector<bool> needed = needed_nodes(file);
  for (const SourceTensor& tensor : file.tensors) {
    if (tensor.producer == kNone || tensor.is_constant || !needed[tensor.producer] ||
        std::ranges::count(plan.outputs, tensor.name) > 0) {
      continue;
    }
    has_inner = true;
    shows_inner = shows_inner || recording_->has(tensor.name);
  }
  shows_nodes_ = shows_inner || !has_inner;
}

void RecordedBackend::seek(int step, const Tensors& inputs) {
  step_ = step;
  if (step > 0) return;
  // From the next on, as two cases may start alike.
  for (int tried = 0; tried < workload_->case_count(); ++tried) {
    case_ = (case_ + 1) % workload_->case_count();
    if (std::ranges::equal(workload_->case_at(case_).steps[0], inputs, identical)) return;
  }
  throw BackendFailure(fmt::format("{} has no results for these inputs", info_.version));
}

void RecordedBackend::run(const NamedTensors& inputs, const std::vector<std::string>& outputs,
                          const Receiver& receive) {
  for (const auto& [name, value] : inputs) {
    if (step_ == 0) recording_->require_input(case_, step_, name, value);
  }
  std::vector<Type> types;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto expected = [&](bool needs_sizes) {
      const int tensor = file_->find_tensor(outputs[i]);
      const Type& inferred = file_->type_of(tensor);
      if (inferred.dtype == DType::unknown) return file_->tensors[tensor].declared;
      if (!needs_sizes || inferred.shape.is_known()) return inferred;
      if (types.empty()) types = types_on(inputs, outputs);
      return types[i];
    };
    receive(i, recording_->result(case_, step_, outputs[i], expected));
  }
}

std::vector<Type> RecordedBackend::types_on(const NamedTensors& inputs,
                                            const std::vector<std::string>& names) const {
  std::vector<int> tensors;
  for (const std::string& name : names) tensors.push_back(file_->find_tensor(name));
  Tensors values;
  for (const NamedTensor& input : inputs) values.push_back(input.tensor);
  std::map<int, Type> type_of;
  StreamingRun(*file_, tensors).run_into(0, values, [&](int tensor, const Tensor& value) {
    type_of[tensor] = Type::of(value).without_value();
  });
  std::vector<Type> types;
  for (const int tensor : tensors) types.push_back(type_of[tensor]);
  return types;
}

}  // namespace assay
