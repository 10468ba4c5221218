// Times the linear kernels and their noise rules on the shapes of real models. A name ends in the
// number of threads, and "flops" counts a multiply-add as two.
#include <benchmark/benchmark.h>

#include "ir/random.h"
#include "kernels/linear/conv_transpose.h"
#include "kernels/linear/matmul.h"
#include "kernels/parallel.h"

namespace assay {
namespace {

struct Workload {
  std::string name;
  OpPtr op;
  std::vector<Dims> operands;
  int64_t terms;  // of one result element
};

Workload matmul_workload(const std::string& name, const Dims& a, const Dims& b,
                         bool transpose_b = false) {
  return {name, make_op(MatMul{.transpose_b = transpose_b}), {a, b}, a.back()};
}

/// `x` and `w` are given channels first. Padding is "same".
Workload conv_workload(const std::string& name, Dims x, Dims w, Dim stride = 1,
                       bool channels_last = false) {
  Conv op{.groups = x[1] / w[1], .channels_last = channels_last};
  for (const Dim size : {w[2], w[3]}) {
    op.windows.push_back({.size = size, .stride = stride, .padding = Padding::same_upper});
  }
  const Dims bias{w[0]};
  const int64_t terms = product(w, 1);
  if (channels_last) {
    op.filter = op.groups == 1 ? FilterLayout::ohwi : FilterLayout::hwio;
    x = {x[0], x[2], x[3], x[1]};
    w = op.groups == 1 ? Dims{w[0], w[2], w[3], w[1]} : Dims{w[2], w[3], w[1], w[0]};
  }
  return {name, make_op(op), {x, w, bias}, terms};
}

std::vector<Workload> workloads() {
  const Window doubling{.size = 4, .stride = 2, .before = 1, .after = 1};
  return {
      conv_workload("resnet/7x7_stride2", {1, 3, 224, 224}, {64, 3, 7, 7}, 2),
      conv_workload("resnet/3x3_at56", {1, 64, 56, 56}, {64, 64, 3, 3}),
      conv_workload("resnet/3x3_at28", {1, 128, 28, 28}, {128, 128, 3, 3}),
      conv_workload("resnet/3x3_at14", {1, 256, 14, 14}, {256, 256, 3, 3}),
      conv_workload("resnet/3x3_at7", {1, 512, 7, 7}, {512, 512, 3, 3}),
      conv_workload("resnet/3x3_stride2", {1, 256, 28, 28}, {256, 256, 3, 3}, 2),
      conv_workload("resnet/1x1_stride2", {1, 512, 28, 28}, {1024, 512, 1, 1}, 2),
      conv_workload("resnet/widen_at56", {1, 64, 56, 56}, {256, 64, 1, 1}),
      conv_workload("resnet/narrow_at56", {1, 256, 56, 56}, {64, 256, 1, 1}),
      conv_workload("resnet/widen_at28", {1, 128, 28, 28}, {512, 128, 1, 1}),
      conv_workload("resnet/narrow_at28", {1, 512, 28, 28}, {128, 512, 1, 1}),
      conv_workload("resnet/widen_at14", {1, 256, 14, 14}, {1024, 256, 1, 1}),
      conv_workload("resnet/narrow_at14", {1, 1024, 14, 14}, {256, 1024, 1, 1}),
      conv_workload("resnet/widen_at7", {1, 512, 7, 7}, {2048, 512, 1, 1}),
      conv_workload("resnet/narrow_at7", {1, 2048, 7, 7}, {512, 2048, 1, 1}),
      matmul_workload("minilm/project", {1, 128, 384}, {384, 384}),
      matmul_workload("minilm/widen", {1, 128, 384}, {384, 1536}),
      matmul_workload("minilm/narrow", {1, 128, 1536}, {1536, 384}),
      matmul_workload("minilm/scores", {12, 128, 32}, {12, 32, 128}),
      matmul_workload("minilm/context", {12, 128, 128}, {12, 128, 32}),
      matmul_workload("dense/transposed", {128, 384}, {1536, 384}, true),
      matmul_workload("vector/row", {1, 2048}, {2048, 1000}),
      matmul_workload("vector/row_transposed", {1, 2048}, {1000, 2048}, true),
      matmul_workload("vector/column", {1000, 2048}, {2048, 1}),
      matmul_workload("small/cell", {1, 128}, {512, 128}, true),
      matmul_workload("small/tiny", {1, 16}, {16, 16}),
      matmul_workload("small/batches", {4096, 4, 4}, {4096, 4, 4}),
      conv_workload("depthwise/at112", {1, 32, 112, 112}, {32, 1, 3, 3}),
      conv_workload("depthwise/stride2", {1, 96, 112, 112}, {96, 1, 3, 3}, 2),
      conv_workload("depthwise/at14", {1, 384, 14, 14}, {384, 1, 3, 3}),
      conv_workload("depthwise/at7", {1, 960, 7, 7}, {960, 1, 3, 3}),
      conv_workload("channels_last/depthwise_at112", {1, 32, 112, 112}, {32, 1, 3, 3}, 1, true),
      conv_workload("channels_last/depthwise_stride2", {1, 96, 112, 112}, {96, 1, 3, 3}, 2, true),
      conv_workload("channels_last/depthwise_at7", {1, 960, 7, 7}, {960, 1, 3, 3}, 1, true),
      conv_workload("channels_last/3x3_at56", {1, 64, 56, 56}, {64, 64, 3, 3}, 1, true),
      conv_workload("channels_last/3x3_at7", {1, 512, 7, 7}, {512, 512, 3, 3}, 1, true),
      conv_workload("channels_last/1x1_at14", {1, 256, 14, 14}, {1024, 256, 1, 1}, 1, true),
      conv_workload("audio/decimate", {1, 1, 1, 43844}, {1, 1, 1, 256}, 2),
      conv_workload("audio/bank_stride256", {1, 1, 1, 43844}, {36, 1, 1, 256}, 256),
      conv_workload("audio/bank_stride16", {1, 1, 1, 2740}, {36, 1, 1, 256}, 16),
      conv_workload("audio/3x39", {1, 8, 172, 264}, {8, 8, 3, 39}),
      conv_workload("audio/7x3", {1, 32, 172, 88}, {1, 32, 7, 3}),
      conv_workload("audio/5x5", {1, 8, 172, 264}, {1, 8, 5, 5}),
      {"transposed/doubling",
       make_op(ConvTranspose{{doubling, doubling}}),
       {{1, 128, 32, 32}, {128, 64, 4, 4}},
       512},
  };
}

Tensor bell_tensor(const Dims& dims) {
  RandomBits random(dims.size());
  std::vector<double> values(product(dims));
  for (double& value : values) value = random.bell();
  return Tensor::from_doubles(DType::f32, dims, values);
}

void time_workload(benchmark::State& state, const Workload& workload, bool noise) {
  set_thread_limit(static_cast<int>(state.range()));
  Tensors in;
  Types types;
  for (const Dims& dims : workload.operands) {
    in.push_back(bell_tensor(dims));
    types.push_back(Type::of(in.back()));
  }
  Types out = workload.op->infer(types);
  out[0].dtype = DType::f32;
  const Call call{in, out};
  const Tensor y = workload.op->eval(call)[0];
  while (state.KeepRunning()) {
    benchmark::DoNotOptimize(noise ? workload.op->noise(call, y, {}) : workload.op->eval(call)[0]);
  }
  if (noise) return;
  state.counters["flops"] = {2 * static_cast<double>(y.size() * workload.terms),
                             benchmark::Counter::kIsIterationInvariantRate};
}

}  // namespace
}  // namespace assay

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  for (const assay::Workload& workload : assay::workloads()) {
    for (const bool noise : {false, true}) {
      const std::string name = (noise ? "noise/" : "eval/") + workload.name;
      benchmark::RegisterBenchmark(name.c_str(), assay::time_workload, workload, noise)
          ->DenseRange(1, 2)
          ->UseRealTime()
          ->Unit(benchmark::kMicrosecond);
    }
  }
  benchmark::RunSpecifiedBenchmarks();
}
