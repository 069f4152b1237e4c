#include <algorithm>

#include "core/names.hpp"
#include "microbench/gpu/benchmarks.hpp"
#include "microbench/gpu/fixture.hpp"
#include "microbench/gpu/product_load.hpp"

namespace hetbench::microbench {
namespace {

enum class RooflineWork { kFma, kProduct, kBlas };

constexpr param::Choice<RooflineWork> kRooflineWork{
    .name = "work",
    .fallback = "fma",
    .words = {"fma", "product", "blas"},
    .help = "Multiply-adds on streamed data, or a matrix product by the engine or by cuBLAS"};
constexpr param::Choice<gpu::Precision> kPrecision{
    .name = "precision",
    .fallback = "fp32,fp64",
    .words = gpu::kPrecisionNames,
    .help = "The last two are for blas, on tensor cores; so is its fp64 where they have that"};
constexpr param::Count kIntensity{.name = "intensity",
                                  .fallback = "1..512",
                                  .min = 1,
                                  .max = 4096,
                                  .help = "Operations of fma for each byte read or written"};
constexpr param::CountOrWord kMatrixOrder{
    .name = "order",
    .fallback = "auto",
    .min = 2,
    .max = 32768,
    .help = "Rows and columns of the matrices; auto is 8192, or 768 on host"};

class RooflineFixture final : public DeviceFixture {
 public:
  using DeviceFixture::DeviceFixture;

 private:
  Outcome measure_with(gpu::Timer& timer, const Params& params) override {
    const gpu::Precision precision = params[kPrecision];
    if (params[kRooflineWork] == RooflineWork::kFma) {
      return precision == gpu::Precision::kFp64 ? arithmetic<double>(timer, params)
                                                : arithmetic<float>(timer, params);
    }
    const std::size_t order =
        params[kMatrixOrder].value_or(device_->properties().is_gpu() ? 8192 : 768);
    ProductLoad load(
        timer,
        params[kRooflineWork] == RooflineWork::kBlas ? ProductBy::kVendor : ProductBy::kEngine,
        precision, order, params[param::kSeed]);
    Outcome outcome = run(timer, params, load, load.flops());
    outcome.details["order"] = std::to_string(order);
    return outcome;
  }

  template <class T>
  Outcome arithmetic(gpu::Timer& timer, const Params& params) {
    // Well above the ridge, where memory no longer matters, a CPU would take seconds for one pass.
    constexpr std::size_t kComputeBound = 32;
    const std::size_t intensity = params[kIntensity];
    std::size_t footprint = footprint_of(params);
    if (!device_->properties().is_gpu() && !params[kDeviceFootprint]) {
      footprint = footprint * kComputeBound / std::max(kComputeBound, intensity);
    }
    const bool streams_from_memory = !params[kDeviceFootprint];
    // A chain of multiply-adds is not bound by memory on every device, however short it is.
    if (streams_from_memory && !memory_roof_) memory_roof_ = gpu::measure_bandwidth_ceiling(timer);
    const gpu::ArithmeticLoad<T> load(timer, intensity, footprint, seed_of_case(params));
    Outcome outcome = run(timer, params, load, static_cast<double>(intensity) * load.bytes());
    if (memory_roof_ && streams_from_memory) {
      outcome.metrics["bandwidth_ceiling"] = *memory_roof_;
    } else {
      describe_footprint(outcome, params);
    }
    return outcome;
  }

  template <class Load>
  Outcome run(gpu::Timer& timer, const Params& params, Load& load, double flops) const {
    const double seconds = time_work(timer, params, [&] { load.queue(); });
    return {.metrics = {{"flop_rate", flops / seconds}, {"bandwidth", load.bytes() / seconds}},
            .checks = {{"result_correct", load.is_right()}}};
  }

  std::optional<double> memory_roof_;
};

std::optional<std::string> reconcile_roofline(Params& params) {
  const RooflineWork work = params[kRooflineWork];
  const gpu::Precision precision = params[kPrecision];
  if (work == RooflineWork::kProduct && precision != gpu::Precision::kFp32)
    throw InputError("the engine's product is fp32");
  if (work == RooflineWork::kFma && precision != gpu::Precision::kFp32 &&
      precision != gpu::Precision::kFp64) {
    throw InputError("tf32 and fp16 run on tensor cores, which takes work=blas");
  }
  if (work == RooflineWork::kFma) {
    params.erase(kMatrixOrder.name);
  } else {
    params.erase(kIntensity.name);
    params.erase(kDeviceFootprint.name);
  }
  return std::nullopt;
}

std::vector<std::string> roofs_of(std::span<const Point> points) {
  std::map<std::string, double> peaks;
  double bandwidth = 0;
  for (const Point& point : points) {
    double& peak =
        peaks[point.params.text(kPrecision.name) + " " + point.params.text(kRooflineWork.name)];
    peak = std::max(peak, point.metrics.at("flop_rate"));
    if (const auto roof = point.metrics.find("bandwidth_ceiling"); roof != point.metrics.end()) {
      bandwidth = std::max(bandwidth, roof->second);
    }
  }
  std::vector<std::string> parts;
  parts.reserve(peaks.size());
  for (const auto& [what, peak] : peaks) {
    parts.push_back(fmt::format("{} {}", what, format_measured(peak, Unit::kFlopsPerSecond)));
  }
  std::vector<std::string> findings = {fmt::format("The highest rates: {}.", join(parts, ", "))};
  if (const double peak = peaks["fp32 fma"]; peak > 2 * bandwidth && bandwidth > 0) {
    findings.push_back(fmt::format(
        "At a triad's {}, fp32 kernels below {:.1f} operations a byte are bound by memory.",
        format_measured(bandwidth, Unit::kBytesPerSecond), peak / bandwidth));
  }
  return findings;
}

Demand roofline_demand(const Params& params) {
  if (params[kRooflineWork] == RooflineWork::kFma) {
    const std::size_t footprint = params[kDeviceFootprint].value_or(256 * kMiB);
    return device_demand(params, 2 * footprint);
  }
  const std::size_t order = params[kMatrixOrder].value_or(1024);
  return compute_demand(params, 32 * order * order,
                        4 * std::pow(static_cast<double>(order), 3) / 1e11);
}

}  // namespace

Benchmark gpu_roofline() {
  return {
      .name = "gpu/roofline",
      .summary = "The rate of arithmetic, by the operations for each byte and by precision.",
      .needs = {kNeedsGpu, "cuBLAS for work=blas"},
      .parameters = with_compute_parameters(
          {kRooflineWork, kPrecision, kIntensity, kDeviceFootprint, kMatrixOrder}),
      .metrics = {{"flop_rate", Unit::kFlopsPerSecond, Better::kHigher, Combine::kSum,
                   "A multiply-add counts as two"},
                  {"bandwidth", Unit::kBytesPerSecond, Better::kHigher, Combine::kSum,
                   "Each element read or written, once"},
                  {"bandwidth_ceiling", Unit::kBytesPerSecond, Better::kHigher, Combine::kSum,
                   "The memory roof: a triad's rate beyond the caches, given with footprint=auto"}},
      .headline = {"flop_rate", "bandwidth"},
      .checks =
          {{"result_correct",
            "Every chain ends exactly as on the host, or the product passes Freivalds' test"}},
      .figures = {{"intensity", "Roofline", FigureKind::kLine, "flop_rate", "intensity", true},
                  {"precision", "Rate by precision", FigureKind::kBar, "flop_rate", "precision"}},
      .reconcile = reconcile_roofline,
      .demand = roofline_demand,
      .set_up = set_up_with<RooflineFixture>,
      .findings = roofs_of,
  };
}

}  // namespace hetbench::microbench
