#include "backend/backend.h"

#include <algorithm>
#include <array>
#include <exception>

#include "backend/channel.h"
#include "backend/cross.h"
#include "backend/launch.h"
#include "backend/messages.h"
#include "backend/refusal.h"

namespace assay {
namespace {

constexpr size_t kLongestBanner = 1 << 16;
/// A dead board should not cost the limit that suits the largest model. A live one has this long
/// to log in, or a tenth of that limit if it is more.
constexpr double kLoginSeconds = 60;

void require_precision(std::string_view name) {
  constexpr std::array<std::string_view, 4> kNames = {"fp32", "tf32", "fp16", "bf16"};
  require(std::ranges::count(kNames, name) > 0,
          "there is no precision '{}'; the precisions are fp32, tf32, fp16, bf16", name);
}

class RunnerBackend final : public CompilingBackend {
 public:
  RunnerBackend(Launch launch, BackendOptions options)
      : launch_(std::move(launch)), options_(std::move(options)) {
    start_runner();
  }

  BackendOffer offer() override {
    const Reply& hello = greet();
    return {hello.info, hello.formats, hello.options, hello.has_passes};
  }

  std::vector<PassRun> list_passes() override {
    if (!greet().has_passes) return {};
    return ask("listing its passes", passes_request()).trace.passes;
  }

  void expect_shapes(const std::map<std::string, Dims>& shapes) override { shapes_ = shapes; }

  BackendInfo load(const Program& program) override {
    PassTrace unused;
    return compile(program, nullptr, unused);
  }

  BackendInfo load_with_passes(const Program& program, const PassRequest& request,
                               PassTrace& trace) override {
    return compile(program, &request, trace);
  }

  void run(const NamedTensors& inputs, const std::vector<std::string>& outputs,
           const Receiver& receive) override {
    const Reply reply = ask("running the model", run_request(inputs, outputs));
    checking([&] { match_outputs(reply.outputs, outputs); });
    // If the caller throws, the rest is still read, so that the runner can take another request.
    std::exception_ptr thrown;
    for (size_t position = 0; position < outputs.size(); ++position) {
      Tensor value;
      checking([&] { value = read_value(reply.outputs[position]); });
      if (thrown) continue;
      channel_->off_the_clock([&] {
        try {
          receive(position, std::move(value));
        } catch (...) {
          thrown = std::current_exception();
        }
      });
    }
    if (thrown) std::rethrow_exception(thrown);
  }

  void reset() override { ask("resetting the model", reset_request()); }
  void abort() override { channel_->abort(); }

  void revive() override {
    if (channel_->has_ended()) start_runner();
  }

  BackendInfo compile(const Program& program, const PassRequest* passes,
                      PassTrace& trace) override {
    const Reply& hello = greet();
    if (std::ranges::count(hello.formats, program.format) == 0) {
      throw BackendFailure(fmt::format("{} does not read {}", hello.info.name, program.format));
    }
    Reply reply = deliver(program, passes);
    trace = std::move(reply.trace);
    for (const FileHeader& file : reply.files) {
      checking([&] {
        trace.shown.push_back({file.name, {read_elements(DType::u8, {file.byte_count}).bytes()}});
      });
    }
    throw_if_refused(reply, hello.info.name + " refused while loading the model");
    const BackendInfo& loaded = reply.info;
    checking([&] {
      require(!loaded.device.empty(), "the reply names no device");
      require_precision(loaded.precision);
    });
    return {hello.info.name, hello.info.version, loaded.device, loaded.precision,
            loaded.has_loose_types};
  }

 private:
  void start_runner() {
    hello_.reset();
    channel_ = std::make_unique<Channel>(launch_.command, options_.timeout_seconds, options_.via);
    // Sent now, so that the runner imports its runtime while the caller reads the model.
    channel_->send({Bytes::of(launch_.preamble)});
    channel_->send(hello_request(launch_.options, options_.precision));
  }

  /// A target with a store is offered hashes, then sent what it lacks. If it still lacks something,
  /// another runner has evicted it meanwhile, and it is sent everything.
  Reply deliver(const Program& program, const PassRequest* passes) {
    std::optional<Shipment> shipment;
    if (greet().has_store && !options_.via.empty()) shipment.emplace(program);
    for (int attempt = 0;; ++attempt) {
      channel_->begin("loading the model");
      channel_->send(load_request(program, shapes_, passes, shipment ? &*shipment : nullptr));
      Reply reply = read_reply();
      if (reply.missing.empty()) return reply;
      checking([&] {
        require(shipment && !shipment->held.empty(), "it asks for parts that it was sent");
        require(reply.status == Reply::Status::refused && reply.files.empty(),
                "only a bare refusal may ask for parts");
      });
      for (const std::string& hash : reply.missing) shipment->held.erase(hash);
      if (attempt > 0) shipment->held.clear();
    }
  }

  /// An error in what the runner sent is the runner's failure, not the user's.
  template <class Check>
  void checking(Check&& check) {
    try {
      check();
    } catch (const BackendFailure&) {
      throw;
    } catch (const Error& error) {
      channel_->fail(fmt::format("broke the protocol ({})", plain_text(error.what())));
    }
  }

  static void match_outputs(const std::vector<ValueHeader>& given,
                            const std::vector<std::string>& asked) {
    require(given.size() == asked.size(), "{} outputs came for the {} asked", given.size(),
            asked.size());
    for (size_t i = 0; i < asked.size(); ++i) {
      require(given[i].name.empty() || given[i].name == asked[i],
              "output {} is '{:.200}', not '{}'", i, given[i].name, asked[i]);
    }
  }

  Tensor read_elements(DType dtype, const Dims& dims) {
    Tensor tensor = Tensor::allocate(dtype, dims);
    channel_->read({tensor.mutable_data(), tensor.byte_size()});
    return tensor;
  }

  Tensor read_value(const ValueHeader& header) {
    if (header.dtype == DType::unknown) return {};
    if (header.form != Form::tensor) {
      Tensors items;
      for (const ValueHeader& item : header.items) items.push_back(read_value(item));
      return Tensor::list(header.dtype, std::move(items), header.form);
    }
    if (header.dtype != DType::string) return read_elements(header.dtype, header.dims);
    return decode_strings(header.dims, read_elements(DType::u8, {header.byte_count}).bytes().view);
  }

  Reply read_reply() {
    Reply reply;
    checking([&] {
      reply = parse_reply(channel_->read_line());
      require(channel_->is_flushed(), "it replied before it had read the request");
      require(reply.status == Reply::Status::ok || reply.outputs.empty(), "an error has outputs");
    });
    if (reply.status == Reply::Status::refused) reply.error += channel_->printed();
    return reply;
  }

  static void throw_if_refused(const Reply& reply, std::string_view refusal) {
    if (reply.status == Reply::Status::usage) throw InvalidInput(reply.error);
    if (reply.status == Reply::Status::refused) {
      throw BackendRefusal(fmt::format("{}: {}", refusal, reply.error));
    }
  }

  const Reply& greet() {
    if (!hello_) {
      channel_->begin("starting");
      const double limit = options_.timeout_seconds;
      if (!options_.via.empty()) {
        channel_->set_timeout(std::min(limit, std::max(kLoginSeconds, limit / 10)));
      }
      channel_->skip_past(kMagicWord, kLongestBanner);
      channel_->set_timeout(limit);
      const std::string version = channel_->read_line();
      checking([&] {
        require(!version.ends_with('\r'), "a terminal is changing its bytes; ssh and adb need -T");
        require(version == kProtocolVersion, "it speaks version {:.20}, and assay speaks {}",
                version, kProtocolVersion);
      });
      Reply reply = read_reply();
      checking([&] {
        require(reply.status != Reply::Status::ok || !reply.info.name.empty(), "it gave no name");
      });
      hello_ = std::move(reply);
    }
    throw_if_refused(*hello_, "the backend cannot start");
    return *hello_;
  }

  Reply ask(const std::string& activity, const Request& request) {
    const std::string& name = greet().info.name;
    channel_->begin(activity);
    channel_->send(request);
    Reply reply = read_reply();
    throw_if_refused(reply, fmt::format("{} refused while {}", name, activity));
    return reply;
  }

  Launch launch_;
  BackendOptions options_;
  std::map<std::string, Dims> shapes_;
  std::unique_ptr<Channel> channel_;
  std::optional<Reply> hello_;
};

}  // namespace

std::unique_ptr<Backend> Backend::start(const BackendOptions& options) {
  require(options.timeout_seconds > 0, "the time limit must be above 0 s");
  if (!options.precision.empty()) require_precision(options.precision);
  auto runner = std::make_unique<RunnerBackend>(plan_launch(options), options);
  if (!compiles_on_host(options)) return runner;
  BackendOptions here = options;
  here.via.clear();
  here.python.clear();
  Launch launch = plan_launch(here);
  launch.options["stage"] = "compile";
  return cross_backend(std::make_unique<RunnerBackend>(std::move(launch), here), std::move(runner));
}

}  // namespace assay
