
#include "microbench/gpu/benchmarks.hpp"
#include "microbench/gpu/fixture.hpp"

namespace hetbench::microbench {
namespace {

/// The first four are those of gpu::Sweep, in its order.
enum class SweepKernel { kRead, kWrite, kCopy, kTriad, kMemcpy };

constexpr param::Choice<SweepKernel> kSweepKernel{
    .name = "kernel",
    .fallback = "read,write,copy,triad,memcpy",
    .words = {"read", "write", "copy", "triad", "memcpy"},
    .help = "memcpy is the runtime's own device-to-device copy"};

class SweepFixture final : public DeviceFixture {
 public:
  using DeviceFixture::DeviceFixture;

 private:
  Outcome measure_with(gpu::Timer& timer, const Params& params) override {
    const bool by_runtime = params[kSweepKernel] == SweepKernel::kMemcpy;
    const gpu::SweepLoad load(
        timer, by_runtime ? gpu::Sweep::kCopy : static_cast<gpu::Sweep>(params[kSweepKernel]),
        footprint_of(params), seed_of_case(params));
    const double seconds =
        time_work(timer, params, [&] { by_runtime ? load.queue_runtime_copy() : load.queue(); });
    Outcome outcome{.metrics = {{"bandwidth", static_cast<double>(load.bytes()) / seconds}},
                    .checks = {{"result_correct", load.is_right()}},
                    .details = {{"footprint", std::to_string(load.bytes())}}};
    describe_footprint(outcome, params);
    return outcome;
  }
};

}  // namespace

Benchmark gpu_bandwidth() {
  return {
      .name = "gpu/bandwidth",
      .summary = "The rate at which kernels stream through device memory.",
      .needs = {kNeedsGpu},
      .parameters = with_compute_parameters({kSweepKernel, kDeviceFootprint}),
      .metrics = {{"bandwidth", Unit::kBytesPerSecond, Better::kHigher, Combine::kSum,
                   "Bytes read and written"},
                  working_set_metric()},
      .headline = {"bandwidth"},
      .checks = {{"result_correct",
                  "Every element, or every block's sum, is exactly as the host computes it"}},
      .figures = {{"kernel", "Bandwidth by kernel", FigureKind::kBar, "bandwidth", "kernel"},
                  {"footprint", "Bandwidth by footprint", FigureKind::kLine, "bandwidth",
                   "footprint"}},
      .demand =
          [](const Params& params) {
            return device_demand(params, params[kDeviceFootprint].value_or(256 * kMiB));
          },
      .set_up = set_up_with<SweepFixture>,
  };
}

}  // namespace hetbench::microbench
