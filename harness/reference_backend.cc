#include "harness/reference_backend.h"

#include <algorithm>
#include <map>
#include <optional>

#include "backend/process.h"
#include "harness/program_files.h"
#include "harness/streaming_run.h"
#include "harness/workload.h"
#include "loader/format.h"

namespace assay {

LoadedModel load_program(const Program& program, const std::string& path, const FedTypes& fed) {
  if (!takes_weights(format_of(path))) return load_model(path);
  const std::string weights = path.substr(0, path.rfind('/') + 1) + program.files.at(1).name;
  return load_model(path, {.fed = fed, .weights = weights});
}

namespace {

/// A Caffe net and a GraphDef list no outputs: any tensor can be read.
std::vector<int> readable_tensors(const Model& model) {
  std::vector<int> tensors = model.outputs;
  if (model.format != "caffe" && model.format != "graphdef") return tensors;
  for (const SourceNode& node : model.nodes) {
    std::ranges::copy_if(node.outputs, std::back_inserter(tensors), [&](int tensor) {
      return !model.tensors[tensor].is_private && std::ranges::count(model.outputs, tensor) == 0;
    });
  }
  return tensors;
}

class ReferenceBackend final : public Backend {
 public:
  BackendInfo load(const Program& program) override {
    program_ = program;
    prepare({});
    return {"assay", "reference", "cpu", "fp32"};
  }

  void run(const NamedTensors& inputs, const std::vector<std::string>& outputs,
           const Receiver& receive) override {
    if (!run_) throw BackendFailure("no model is loaded");
    fit_to(inputs);
    std::multimap<int, size_t> positions;
    std::map<size_t, Tensor> early;
    std::vector<bool> is_output(model_.tensors.size());
    for (const int output : readable_tensors(model_)) is_output[output] = true;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const int tensor = model_.find_tensor(outputs[i]);
      if (tensor != kNone && is_output[tensor]) {
        positions.emplace(tensor, i);
      } else {
        early[i] = {};
      }
    }
    size_t next = 0;
    const auto hand_over = [&] {
      for (; early.contains(next); ++next) receive(next, std::move(early.extract(next).mapped()));
    };
    refusing([&] {
      run_->run_into(step_++, in_order(inputs), [&](int tensor, const Tensor& value) {
        for (auto [at, end] = positions.equal_range(tensor); at != end; ++at) {
          early[at->second] = value;
        }
        hand_over();
      });
    });
    for (; next < outputs.size(); ++next) receive(next, std::move(early[next]));
  }

  void reset() override { step_ = 0; }
  void abort() override {}

 private:
  void prepare(const FedTypes& fed) {
    run_.reset();
    // Loaders read from paths. What they have mapped outlives the folder.
    const ScratchFolder folder;
    path_ = write_program(program_, folder.path());
    refusing([&] {
      model_ = load_program(program_, path_, fed);
      require_supported(model_);
    });
    run_.emplace(model_, readable_tensors(model_));
    step_ = 0;
  }

  /// Caffe and Caffe2 take their types and sizes from what they are fed.
  void fit_to(const NamedTensors& inputs) {
    if (model_.format != "caffe" && model_.format != "caffe2") return;
    FedTypes fed;
    bool fits = true;
    for (const auto& [name, value] : inputs) {
      const int input = model_.find_tensor(name);
      if (input == kNone || !value) continue;
      fed.emplace_back(name, Type::of(value).without_value());
      fits = fits && may_equal(fed.back().second, model_.tensors[input].declared);
    }
    if (!fits) prepare(fed);
  }

  Tensors in_order(const NamedTensors& inputs) const {
    Tensors ordered;
    for (const int input : model_.inputs) {
      const SourceTensor& tensor = model_.tensors[input];
      const auto given = std::ranges::find(inputs, tensor.name, &NamedTensor::name);
      require(given != inputs.end(), "nothing is given for its input \"{}\"", tensor.name);
      const auto& [name, value] = *given;
      require(!value || may_equal(Type::of(value), tensor.declared),
              "its input \"{}\" takes {}, not {}", name, tensor.declared, value);
      ordered.push_back(value);
    }
    return ordered;
  }

  void refusing(const std::function<void()>& work) const {
    const auto cause = [&](const Error& error) {
      const std::string_view text = error.what();
      return std::string(text.starts_with(path_ + ": ") ? text.substr(path_.size() + 2) : text);
    };
    try {
      work();
    } catch (const InvalidInput& error) {
      throw BackendFailure("the reference refused the model: " + cause(error));
    } catch (const Unsupported& error) {
      throw Unsupported("the reference as a backend: " + cause(error));
    }
  }

  Program program_;
  std::string path_;
  LoadedModel model_;
  std::optional<StreamingRun> run_;
  int step_ = 0;
};

}  // namespace

std::unique_ptr<Backend> reference_backend() { return std::make_unique<ReferenceBackend>(); }

}  // namespace assay
