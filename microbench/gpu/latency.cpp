#include "microbench/gpu/benchmarks.hpp"
#include "microbench/gpu/fixture.hpp"
#include "microbench/memory/levels.hpp"

namespace hetbench::microbench {
namespace {

constexpr param::SizeOrWord kDeviceChaseFootprint{
    .name = "footprint",
    .fallback = "8KiB..512MiB,auto",
    .min = kKiB,
    .max = 128 * kGiB,
    .help =
        "Bytes that the cycle covers; auto is four times the "
        "last cache, and on a GPU at least 1GiB"};
constexpr param::Choice<> kDeviceChaseSource{.name = "source",
                                             .fallback = "device",
                                             .words = {"device", "mapped"},
                                             .help = "Device memory, or the host's across the bus"};

Outcome measure_device_chase(DeviceCase& run) {
  gpu::ChaseLoad load(
      run.timer, run.footprint(),
      run.params[kDeviceChaseSource] == "mapped" ? gpu::Memory::kMapped : gpu::Memory::kDevice,
      run.seed());
  const double latency =
      run.window.on_this_thread([&](const Pass& pass) { return load.measure(pass.seconds); });
  Outcome outcome{.metrics = {{"latency", latency}},
                  .checks = {{"chain_followed", load.is_right()}}};
  run.describe_footprint(outcome);
  return outcome;
}

}  // namespace

Benchmark gpu_latency() {
  return {
      .name = "gpu/latency",
      .summary = "The time of one thread's dependent load, over a random cycle of 128-byte lines.",
      .needs = {kNeedsGpu},
      .parameters = with_compute_parameters({kDeviceChaseFootprint, kDeviceChaseSource}),
      .metrics = {{"latency", Unit::kSeconds, Better::kLower, Combine::kMean,
                   "Mean time of one load"},
                  working_set_metric()},
      .headline = {"latency"},
      .checks = {{"chain_followed", "The chase ended on the line that its count of loads implies"}},
      .figures = {{"footprint", "Load latency by footprint", FigureKind::kLine, "latency",
                   "footprint", true}},
      .demand =
          [](const Params& params) {
            const std::size_t footprint = params[kDeviceChaseFootprint].value_or(512 * kMiB);
            return compute_demand(params, 2 * footprint, 2 * static_cast<double>(footprint) / 1e9);
          },
      .set_up = set_up_with<DeviceFixture<measure_device_chase>>,
      .findings =
          [](std::span<const Point> points) {
            return latency_levels(gpu_latency(), with_working_sets(points));
          },
  };
}

}  // namespace hetbench::microbench
