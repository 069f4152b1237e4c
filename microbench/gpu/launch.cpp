#include "microbench/gpu/benchmarks.hpp"
#include "microbench/gpu/fixture.hpp"

namespace hetbench::microbench {
namespace {

enum class Submission { kSingle, kQueued, kGraph };

constexpr param::Choice<Submission> kSubmission{
    .name = "submit",
    .fallback = "single,queued,graph",
    .words = {"single", "queued", "graph"},
    .help = "single waits for each kernel, and the others for the last"};
constexpr param::Count kLaunchedKernels{.name = "kernels",
                                        .fallback = "256",
                                        .min = 1,
                                        .max = 65536,
                                        .help = "Kernels in a queue or a graph"};

Outcome measure_launches(DeviceCase& run) {
  gpu::Stream& stream = run.timer.stream();
  const std::size_t kernels = run.params[kLaunchedKernels];
  const gpu::Buffer counter = run.timer.cleared(sizeof(std::uint32_t));
  const gpu::Launch launch = gpu::launch_of<gpu::Count>(1, {counter.data<std::uint32_t>()});
  const auto graph = run.params[kSubmission] == Submission::kGraph
                         ? run.device.create_graph(std::vector(kernels, launch))
                         : nullptr;

  std::uint32_t launched = 0;
  Outcome outcome = run.window.on_this_thread([&](const Pass& pass) {
    const Clock& clock = pass.clock;
    Histogram latency;
    Histogram call;

    for (std::size_t samples = 0; samples < kSamplesForMedian || !pass.is_over(); ++samples) {
      const Ticks start = clock.now();
      if (graph) stream.launch(*graph);
      for (std::size_t i = 0; i < kernels && !graph; ++i) stream.launch(launch);
      const Ticks queued = clock.now();
      stream.wait(run.timer.deadline());
      latency.record(clock.picoseconds(clock.now() - start) / kernels);
      call.record(clock.picoseconds(queued - start) / kernels);
      launched += static_cast<std::uint32_t>(kernels);
    }
    return Outcome{.distributions = {{"latency", latency}, {"call", call}}};
  });
  outcome.checks["all_ran"] =
      stream.download(counter.data<std::uint32_t>(), 1, run.timer.deadline()).front() == launched;
  return outcome;
}

}  // namespace

Benchmark gpu_launch() {
  return {
      .name = "gpu/launch",
      .summary = "The cost of a kernel that does nothing: alone, in a queue, or in a graph.",
      .needs = {kNeedsGpu},
      .parameters = with_compute_parameters({kSubmission, kLaunchedKernels}),
      .metrics = {{"latency", Unit::kSeconds, Better::kLower, Combine::kDistribution,
                   "From the first launch until the CPU knows that all have run, for each kernel"},
                  {"call", Unit::kSeconds, Better::kLower, Combine::kDistribution,
                   "The part of that which the CPU spends launching"}},
      .headline = {"latency_p50", "latency_p99", "call_p50"},
      .checks = {{"all_ran", "The kernels counted as many runs as there were launches"}},
      .figures = {{"submit", "Time for each kernel by way of submitting", FigureKind::kBar,
                   "latency_p50", "submit"}},
      .reconcile =
          [](Params& params) {
            if (params[kSubmission] == Submission::kSingle) params.set(kLaunchedKernels.name, 1);
            return std::nullopt;
          },
      .demand =
          [](const Params& params) {
            return device_demand(params, 0, static_cast<double>(params[kLaunchedKernels]) * 1e-4);
          },
      .set_up = set_up_with<DeviceFixture<measure_launches>>,
  };
}

}  // namespace hetbench::microbench
