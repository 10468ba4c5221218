#include "backend/cross.h"

#include <algorithm>
#include <optional>

namespace assay {
namespace {

class CrossBackend final : public Backend {
 public:
  CrossBackend(std::unique_ptr<CompilingBackend> compiler, std::unique_ptr<Backend> target)
      : compiler_(std::move(compiler)), target_(std::move(target)) {}

  BackendOffer offer() override {
    BackendOffer offered = compiler_->offer();
    target_->offer();
    return offered;
  }

  std::vector<PassRun> list_passes() override { return compiler_->list_passes(); }
  void expect_shapes(const std::map<std::string, Dims>& shapes) override { shapes_ = shapes; }

  BackendInfo load(const Program& program) override {
    program_ = program;
    passes_.reset();
    PassTrace unused;
    return deploy(shapes_, unused);
  }

  BackendInfo load_with_passes(const Program& program, const PassRequest& request,
                               PassTrace& trace) override {
    program_ = program;
    passes_ = request;
    return deploy(shapes_, trace);
  }

  void run(const NamedTensors& inputs, const std::vector<std::string>& outputs,
           const Receiver& receive) override {
    std::map<std::string, Dims> shapes = compiled_for_;
    for (const auto& [name, value] : inputs) {
      if (shapes.contains(name) && value && !value.is_list()) shapes[name] = value.dims();
    }
    PassTrace unused;
    if (shapes != compiled_for_) deploy(shapes, unused);
    target_->run(inputs, outputs, receive);
  }

  void reset() override { target_->reset(); }

  void abort() override {
    compiler_->abort();
    target_->abort();
  }

  void revive() override {
    compiler_->revive();
    target_->revive();
  }

 private:
  BackendInfo deploy(const std::map<std::string, Dims>& shapes, PassTrace& trace) {
    compiler_->expect_shapes(shapes);
    BackendInfo info = compiler_->compile(program_, passes_ ? &*passes_ : nullptr, trace);
    const auto is_code = [](const FileImage& file) { return file.name.starts_with("program."); };
    Program compiled{"compiled"};
    std::ranges::copy_if(trace.shown, std::back_inserter(compiled.files), is_code);
    std::erase_if(trace.shown, is_code);
    info.precision = target_->load(compiled).precision;
    compiled_for_ = shapes;
    return info;
  }

  std::unique_ptr<CompilingBackend> compiler_;
  std::unique_ptr<Backend> target_;
  std::map<std::string, Dims> shapes_;
  std::map<std::string, Dims> compiled_for_;
  Program program_;
  std::optional<PassRequest> passes_;
};

}  // namespace

std::unique_ptr<Backend> cross_backend(std::unique_ptr<CompilingBackend> compiler,
                                       std::unique_ptr<Backend> target) {
  return std::make_unique<CrossBackend>(std::move(compiler), std::move(target));
}

}  // namespace assay
