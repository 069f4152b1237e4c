#include <algorithm>
#include <cmath>

#include "core/names.hpp"
#include "hardware/gpu/factors.hpp"
#include "microbench/gpu/benchmarks.hpp"
#include "microbench/gpu/fixture.hpp"
#include "runtime/inference/emitter.hpp"
#include "runtime/inference/encode.hpp"

namespace hetbench::microbench {
namespace {

enum class RooflineWork { kFma, kProduct, kBlas };

constexpr param::Choice<RooflineWork> kRooflineWork{
    .name = "work",
    .fallback = "fma",
    .words = {"fma", "product", "blas"},
    .help = "Multiply-adds on streamed data, or a matrix product by the engine or the vendor"};
constexpr param::Choice<gpu::Precision> kPrecision{
    .name = "precision",
    .fallback = "fp32,fp64",
    .words = gpu::kPrecisionNames,
    .help = "From tf32 on they are for blas, on tensor cores; so is its fp64 where they have that"};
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
    .help = "Rows and columns of the matrices; auto is 8192; on host 768, or 192 for blas"};

/// The plain kernel that stands in for a BLAS would take seconds for the engine's order.
std::size_t order_of(const Params& params, bool on_gpu) {
  const bool is_blas = params[kRooflineWork] == RooflineWork::kBlas;
  return params[kMatrixOrder].value_or(on_gpu ? 8192 : (is_blas ? 192 : 768));
}

/// The engine's own kernel, in the place of a library.
class EnginesProduct final : public gpu::Blas {
 public:
  EnginesProduct(gpu::Timer& timer, std::size_t order) : timer_(timer) {
    form_ = gpu::ProductForm::usual(gpu::Precision::kFp32, order);
    form_.library = "the engine";
  }

  /// The launch is encoded once, so every call must give the same matrices.
  void multiply(const void* a, const void* b, void* c) override {
    if (launch_.kernel == nullptr) prepare({a, b, c});
    timer_.stream().launch(launch_);
  }

 private:
  void prepare(std::array<const void*, 3> matrices) {
    const auto size = static_cast<std::int64_t>(form_.order);
    inference::Emitter emit;
    const inference::Term a = emit.input("a", dnn::Type::kFloat, {size, size});
    const inference::Term b = emit.input("b", dnn::Type::kFloat, {size, size});
    emit.product(a, inference::Transpose::kNo, b, inference::Transpose::kNo);
    const auto address_of = [&](inference::TensorId tensor) {
      return static_cast<float*>(const_cast<void*>(matrices.at(tensor)));
    };
    launch_ = plain_launch(*encode(emit.program(), emit.program().operations.at(0), address_of,
                                   timer_.device().properties())
                                .call);
  }

  gpu::Timer& timer_;
  gpu::Launch launch_;
};

std::unique_ptr<gpu::Blas> open_product(DeviceCase& run, std::size_t order) {
  if (run.params[kRooflineWork] == RooflineWork::kProduct) {
    return std::make_unique<EnginesProduct>(run.timer, order);
  }
  if (run.params[param::kDevice] != "host" && gpu::survey_gpus().gpus.empty()) {
    throw Unavailable(
        "work=blas needs a GPU; use work=product or work=fma, or device=host to try the method "
        "alone");
  }
  return gpu::open_blas(run.device, run.timer.stream(), run.params[kPrecision], order);
}

/// A product of two square matrices, by the engine's kernel or by the vendor's library.
class ProductLoad {
 public:
  ProductLoad(DeviceCase& run, std::size_t order)
      : timer_(run.timer),
        blas_(open_product(run, order)),
        // With more bits than these, the short sums within fp8's tensor cores would not be exact.
        factors_(gpu::Factors::fractions(timer_, form(), run.seed(),
                                         form().precision == gpu::Precision::kFp8 ? 3 : 10)),
        c_(timer_.cleared(gpu::result_bytes(form()))) {
    // A library loads its kernel at the first call, which must not be timed even with warmup=0.
    queue();
    timer_.stream().clear(c_.data(), c_.size());
    timer_.stream().wait(timer_.deadline());
  }

  void queue() { blas_->multiply(factors_.a().data(), factors_.b().data(), c_.data()); }

  [[nodiscard]] const gpu::ProductForm& form() const { return blas_->form(); }
  [[nodiscard]] double bytes() const {
    return static_cast<double>(factors_.a().size() + factors_.b().size() + c_.size());
  }
  [[nodiscard]] bool is_right() const { return factors_.is_near(c_, timer_.deadline()); }

 private:
  gpu::Timer& timer_;
  std::unique_ptr<gpu::Blas> blas_;
  gpu::Factors factors_;
  gpu::Buffer c_;
};

template <class Load>
Outcome time_load(DeviceCase& run, Load& load, double flops) {
  const double seconds = run.time_work([&] { load.queue(); });
  return {.metrics = {{"flop_rate", flops / seconds}, {"bandwidth", load.bytes() / seconds}},
          .checks = {{"result_correct", load.is_right()}}};
}

template <class T>
Outcome arithmetic(DeviceCase& run) {
  // Well above the ridge, where memory no longer matters, a CPU would take seconds for one pass.
  constexpr std::size_t kComputeBound = 32;
  const std::size_t intensity = run.params[kIntensity];
  std::size_t footprint = run.footprint();
  if (!run.device.properties().is_gpu() && !run.params[kDeviceFootprint]) {
    footprint = footprint * kComputeBound / std::max(kComputeBound, intensity);
  }
  const bool streams_from_memory = !run.params[kDeviceFootprint];
  // A chain of multiply-adds is not bound by memory on every device, however short it is.
  if (streams_from_memory && !run.memory_roof)
    run.memory_roof = gpu::measure_bandwidth_ceiling(run.timer);
  const gpu::ArithmeticLoad<T> load(run.timer, intensity, footprint, run.seed());
  Outcome outcome = time_load(run, load, static_cast<double>(intensity) * load.bytes());
  if (streams_from_memory && run.memory_roof) {
    outcome.metrics["bandwidth_ceiling"] = *run.memory_roof;
  } else {
    run.describe_footprint(outcome);
  }
  return outcome;
}

Outcome measure_roofline(DeviceCase& run) {
  const gpu::Precision precision = run.params[kPrecision];
  if (run.params[kRooflineWork] == RooflineWork::kFma) {
    return precision == gpu::Precision::kFp64 ? arithmetic<double>(run) : arithmetic<float>(run);
  }
  const std::size_t order = order_of(run.params, run.device.properties().is_gpu());
  ProductLoad load(run, order);
  Outcome outcome = time_load(run, load, gpu::product_flops(load.form()));
  outcome.details["order"] = std::to_string(order);
  outcome.details["library"] = load.form().library;
  const gpu::Properties& own = run.device.properties();
  identify_gpu(outcome, own, nominal_flop_rate(own, precision));
  if (!own.is_gpu() && run.params[kRooflineWork] == RooflineWork::kBlas) {
    outcome.notes.insert("The host device has no BLAS, so a plain kernel tries the method alone.");
  }
  return outcome;
}

std::optional<std::string> reconcile_roofline(Params& params) {
  const RooflineWork work = params[kRooflineWork];
  const gpu::Precision precision = params[kPrecision];
  if (work == RooflineWork::kProduct && precision != gpu::Precision::kFp32)
    throw InputError("the engine's product is fp32");
  if (work == RooflineWork::kFma && precision != gpu::Precision::kFp32 &&
      precision != gpu::Precision::kFp64) {
    throw InputError("{} runs on tensor cores, which takes work=blas", to_string(precision));
  }
  if (precision == gpu::Precision::kFp8 &&
      params[kMatrixOrder].value_or(0) % gpu::kFp8OrderMultiple != 0) {
    throw InputError("with fp8, order must be a multiple of {}", gpu::kFp8OrderMultiple);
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
  const bool is_plain =
      params[kRooflineWork] == RooflineWork::kBlas && params[param::kDevice] == "host";
  const std::size_t order =
      is_plain ? order_of(params, false) : params[kMatrixOrder].value_or(1024);
  return compute_demand(params, 32 * order * order,
                        6 * std::pow(static_cast<double>(order), 3) / (is_plain ? 2e9 : 1e11));
}

}  // namespace

Benchmark gpu_roofline() {
  return {
      .name = "gpu/roofline",
      .summary = "The rate of arithmetic, by the operations for each byte and by precision.",
      .needs = {kNeedsGpu, "cuBLAS or hipBLASLt for work=blas"},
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
      .figures = {{"intensity", "FLOP rate by arithmetic intensity", FigureKind::kLine, "flop_rate",
                   "intensity", true},
                  {"precision", "Rate by precision", FigureKind::kBar, "flop_rate", "precision"}},
      .reconcile = reconcile_roofline,
      .demand = roofline_demand,
      .set_up = set_up_with<DeviceFixture<measure_roofline>>,
      .findings = roofs_of,
  };
}

}  // namespace hetbench::microbench
