#include "microbench/gpu/benchmarks.hpp"
#include "microbench/gpu/fixture.hpp"
#include "microbench/memory/levels.hpp"

namespace hetbench::microbench {
namespace {

class DeviceChaseFixture final : public DeviceFixture {
 public:
  using DeviceFixture::DeviceFixture;

 private:
  Outcome measure_with(gpu::Timer& timer, const Params& params) override {
    gpu::ChaseLoad load(
        timer, footprint_of(params),
        params.text("source") == "mapped" ? gpu::Memory::kMapped : gpu::Memory::kDevice,
        seed_of_case(params));
    load.measure(params.number("warmup"));
    const TimedPart timed(rank_);
    const double latency = load.measure(params.number("duration"));
    Outcome outcome{.metrics = {{"latency", latency}},
                    .checks = {{"chain_followed", load.is_right()}}};
    describe_footprint(outcome, params);
    return outcome;
  }
};

}  // namespace

Benchmark gpu_latency() {
  return {
      .name = "gpu/latency",
      .summary = "The time of one thread's dependent load, over a random cycle of 128-byte lines.",
      .needs = {kNeedsGpu},
      .parameters =
          with_compute_parameters({{.name = "footprint",
                                    .type = ParameterType::kSize,
                                    .fallback = "8KiB..512MiB,auto",
                                    .min = kKiB,
                                    .max = 128 * kGiB,
                                    .words = {"auto"},
                                    .help = "Bytes that the cycle covers; auto is four times the "
                                            "last cache, and on a GPU at least 1GiB"},
                                   {.name = "source",
                                    .type = ParameterType::kChoice,
                                    .fallback = "device",
                                    .words = {"device", "mapped"},
                                    .help = "Device memory, or the host's across the bus"}}),
      .metrics = {{"latency", Unit::kSeconds, Better::kLower, Combine::kMean, "Mean of one load"},
                  working_set_metric()},
      .headline = {"latency"},
      .checks = {{"chain_followed", "The chase ended on the line that its count of loads implies"}},
      .figures = {{"footprint", "Load latency by footprint", FigureKind::kLine, "latency",
                   "footprint", true}},
      .demand =
          [](const Params& params) {
            const std::size_t footprint = params.optional_count("footprint").value_or(512 * kMiB);
            return compute_demand(params, 2 * footprint, 2 * static_cast<double>(footprint) / 1e9);
          },
      .set_up = set_up_with<DeviceChaseFixture>,
      .findings =
          [](std::span<const Point> points) {
            return latency_levels(gpu_latency(), with_working_sets(points));
          },
  };
}

}  // namespace hetbench::microbench
