#include "harness/run.h"

#include <chrono>

#include "harness/declared.h"
#include "harness/json.h"
#include "harness/streaming_run.h"
#include "harness/subject.h"
#include "store/tensor_file.h"

namespace assay {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

class RunJob {
 public:
  explicit RunJob(const RunOptions& options)
      : options_(options),
        writer_(writer_for(options.out)),
        inputs_writer_(writer_for(options.inputs_out)),
        backend_(options.backend.spec.empty()
                     ? nullptr
                     : start_backend(options.backend, options.workload.model)),
        workload_(options.workload),
        model_(workload_.model),
        output_position_(model_.tensors.size(), kNone) {
    for (int i = 0; i < std::ssize(model_.outputs); ++i) output_position_[model_.outputs[i]] = i;
    if (backend_) subject_.emplace(std::move(backend_), workload_, "");
    if (!subject_) require_supported(model_);
    wanted_ = model_.outputs;
    const std::vector<bool> needed = needed_nodes(model_);
    for (int tensor = 0; options.all && tensor < std::ssize(model_.tensors); ++tensor) {
      const int node = model_.tensors[tensor].producer;
      if (node == kNone || !needed[node] || output_position_[tensor] != kNone) continue;
      if (!subject_ || subject_->can_tap(tensor)) wanted_.push_back(tensor);
    }
    if (subject_) {
      subject_->load(wanted_);
    } else {
      reference_.emplace(model_, wanted_);
    }
    load_seconds_ = seconds_since(started_);
  }

  Report finish(const Progress& progress) {
    for (int index = 0; index < workload_.case_count(); ++index) {
      if (progress) progress(fmt::format("case {} of {}", index + 1, workload_.case_count()));
      Case one = workload_.case_at(index);
      for (int step = 0; step < std::ssize(one.steps); ++step) {
        if (step > 0) workload_.carry(outputs_, one.steps[step]);
        run_step(index, step, one.steps[step]);
      }
    }
    if (writer_) {
      writer_->annotate("model", model_.path);
      if (subject_) writer_->annotate("backend", to_string(subject_->info()));
      writer_->commit();
    }
    if (inputs_writer_) inputs_writer_->commit();
    return {0, text(), json()};
  }

 private:
  std::unique_ptr<TensorWriter> writer_for(const std::string& path) const {
    return path.empty() ? nullptr : TensorWriter::create(path, options_.layout);
  }

  void run_step(int index, int step, const Tensors& inputs) {
    outputs_.assign(model_.outputs.size(), {});
    for (const auto& [name, value] : workload_.named(inputs)) {
      if (writer_) writer_->add({index, step, Role::inputs}, name, value);
      if (inputs_writer_) inputs_writer_->add({index, step}, name, value);
    }
    const Slot slot{index, step, subject_ ? Role::backend : Role::reference};
    const StreamingRun::Sink sink = [&](int tensor, const Tensor& value) {
      const Clock::time_point paused = Clock::now();
      const SourceTensor& source = model_.tensors[tensor];
      if (output_position_[tensor] != kNone) {
        if (!value) throw BackendFailure(fmt::format("it gave no output \"{}\"", source.name));
        outputs_[output_position_[tensor]] = value;
      }
      if (!value) return;
      if (!subject_) contradictions_.check(source, Type::of(value));
      if (writer_ && output_position_[tensor] == kNone) writer_->add(slot, source.name, value);
      run_seconds_ -= seconds_since(paused);
    };
    const Clock::time_point start = Clock::now();
    if (subject_) {
      subject_->run(step, inputs, wanted_,
                    [&](size_t i, const Tensor& value) { sink(wanted_[i], value); });
    } else {
      reference_->run_into(step, inputs, sink);
    }
    run_seconds_ += seconds_since(start);
    // ONNX test data knows outputs by position, and they are not computed in that order.
    for (size_t i = 0; writer_ && i < outputs_.size(); ++i) {
      if (outputs_[i]) writer_->add(slot, model_.tensors[model_.outputs[i]].name, outputs_[i]);
    }
  }

  std::string text() const {
    constexpr size_t kMostListed = 12;
    std::string text = fmt::format(
        "{}  {}, {}, on {} ({:.3g} s)\n", bold(printable(writer_ ? options_.out : model_.path)),
        count_of(workload_.case_count(), "case"), count_of(std::ssize(wanted_), "tensor"),
        subject_ ? printable(to_string(subject_->info())) : "the reference", run_seconds_);
    for (size_t i = 0; i < std::min(outputs_.size(), kMostListed); ++i) {
      text +=
          fmt::format("  {}  {}\n", printable(model_.tensors[model_.outputs[i]].name), outputs_[i]);
    }
    for (const std::string& shape : workload_.chosen_shapes()) {
      text += fmt::format("  generated: {}\n", printable(shape));
    }
    for (const std::string& note : contradictions_.notes()) {
      text += fmt::format("  note: {}\n", printable(note));
    }
    return text;
  }

  std::string json() const {
    Json outputs = Json::array();
    for (size_t i = 0; i < outputs_.size(); ++i) {
      outputs.push_back(tensor_json(model_.tensors[model_.outputs[i]].name, Type::of(outputs_[i])));
    }
    return dump({{"model", model_.path},
                 {"cases", workload_.case_count()},
                 {"outputs", outputs},
                 {"generated", workload_.chosen_shapes()},
                 {"notes", contradictions_.notes()},
                 {"seconds", {{"load", load_seconds_}, {"run", run_seconds_}}}});
  }

  const RunOptions& options_;
  Clock::time_point started_ = Clock::now();
  std::unique_ptr<TensorWriter> writer_;
  std::unique_ptr<TensorWriter> inputs_writer_;
  std::unique_ptr<Backend> backend_;  // starts up while the model loads
  Workload workload_;
  const LoadedModel& model_;
  std::vector<int> output_position_;
  std::optional<Subject> subject_;
  std::optional<StreamingRun> reference_;
  std::vector<int> wanted_;
  Tensors outputs_;
  Contradictions contradictions_{model_};
  double load_seconds_ = 0;
  double run_seconds_ = 0;
};

}  // namespace

Report run(const RunOptions& options, const Progress& progress) {
  require(options.out.empty() || options.out != options.inputs_out,
          "-o and --inputs-out name the same file");
  return RunJob(options).finish(progress);
}

}  // namespace assay
