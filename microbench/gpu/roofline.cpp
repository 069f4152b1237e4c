#include <algorithm>
#include <bit>
#include <numeric>

#include "core/names.hpp"
#include "core/pattern.hpp"
#include "hardware/gpu/blas.hpp"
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

/// Returns multiples of 2^-10 in [-1, 1), which every precision holds exactly.
std::vector<float> exact_values(std::size_t count, std::uint64_t seed) {
  std::vector<float> values(count);
  for (std::size_t i = 0; i < count; ++i)
    values[i] = static_cast<float>(mix(seed + i) >> 53) / 1024 - 1;
  return values;
}

/// Converts only such a value, which needs no rounding.
std::uint16_t as_half(float value) {
  if (value == 0) return 0;
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return static_cast<std::uint16_t>((bits >> 16 & 0x8000) |
                                    (((bits & 0x7fffffff) >> 13) - ((127 - 15) << 10)));
}

template <class T>
std::vector<double> times_vector(const std::vector<T>& matrix, const std::vector<double>& x) {
  std::vector<double> result(x.size());
  for (std::size_t row = 0; row < x.size(); ++row) {
    result[row] = std::inner_product(x.begin(), x.end(), &matrix[row * x.size()], 0.0);
  }
  return result;
}

gpu::Launch engines_product(std::int64_t size, std::array<float*, 3> matrices,
                            const gpu::Properties& device) {
  inference::Emitter emit;
  const inference::Term a = emit.input("a", dnn::Type::kFloat, {size, size});
  const inference::Term b = emit.input("b", dnn::Type::kFloat, {size, size});
  emit.product(a, inference::Transpose::kNo, b, inference::Transpose::kNo);
  const auto address_of = [&](inference::TensorId tensor) { return matrices.at(tensor); };
  return plain_launch(
      *encode(emit.program(), emit.program().operations.at(0), address_of, device).call);
}

/// A product of two square matrices, by the engine's kernel or by the vendor's library.
class ProductLoad {
 public:
  ProductLoad(gpu::Timer& timer, RooflineWork work, gpu::Precision precision, std::size_t size,
              std::uint64_t seed)
      : timer_(timer), precision_(precision), size_(size) {
    gpu::Device& device = timer.device();
    const bool by_vendor = work == RooflineWork::kBlas;
    if (by_vendor && !device.properties().is_gpu()) {
      throw Unavailable("cuBLAS and tensor cores need an NVIDIA GPU; use work=product or work=fma");
    }
    if (by_vendor) blas_ = gpu::open_vendor_blas(timer.stream());
    a_values_ = exact_values(size * size, mix(seed, 0));
    b_values_ = exact_values(size * size, mix(seed, 1));

    a_ = upload(a_values_);
    b_ = upload(b_values_);
    c_ = timer.cleared(size * size *
                       (precision == gpu::Precision::kFp64 ? sizeof(double) : sizeof(float)));
    if (by_vendor) return;
    launch_ = engines_product(static_cast<std::int64_t>(size),
                              {a_.data<float>(), b_.data<float>(), c_.data<float>()},
                              device.properties());
  }

  void queue() {
    if (blas_) {
      blas_->multiply(precision_, static_cast<int>(size_), a_.data(), b_.data(), c_.data());
    } else {
      timer_.stream().launch(launch_);
    }
  }

  [[nodiscard]] double flops() const { return 2 * std::pow(static_cast<double>(size_), 3); }

  [[nodiscard]] double bytes() const {
    return static_cast<double>(a_.size() + b_.size() + c_.size());
  }

  /// Applies Freivalds' test: c x must equal a (b x) for a random x, which a wrong element spoils.
  [[nodiscard]] bool is_right() const {
    std::vector<double> x(size_);
    for (std::size_t i = 0; i < size_; ++i) x[i] = mix(i) % 2 == 0 ? 1 : -1;
    gpu::Stream& stream = timer_.stream();
    const std::vector<double> got =
        precision_ == gpu::Precision::kFp64
            ? times_vector(stream.download(c_.data<double>(), size_ * size_, timer_.deadline()), x)
            : times_vector(stream.download(c_.data<float>(), size_ * size_, timer_.deadline()), x);
    const std::vector<double> wanted = times_vector(a_values_, times_vector(b_values_, x));
    // A row's sum is about size / 3. Tensor cores truncate, so their error grows with the size.
    const double tolerance = 1e-4 * static_cast<double>(size_);
    return std::ranges::equal(got, wanted,
                              [&](double a, double b) { return std::abs(a - b) <= tolerance; });
  }

 private:
  [[nodiscard]] gpu::Buffer upload(const std::vector<float>& values) const {
    if (precision_ == gpu::Precision::kFp64)
      return timer_.uploaded(std::vector<double>(values.begin(), values.end()));
    if (precision_ != gpu::Precision::kFp16) return timer_.uploaded(values);
    std::vector<std::uint16_t> halves(values.size());
    std::ranges::transform(values, halves.begin(), as_half);
    return timer_.uploaded(halves);
  }

  gpu::Timer& timer_;
  gpu::Precision precision_;
  std::size_t size_;
  std::vector<float> a_values_;
  std::vector<float> b_values_;
  gpu::Buffer a_;
  gpu::Buffer b_;
  gpu::Buffer c_;
  std::unique_ptr<gpu::Blas> blas_;
  gpu::Launch launch_;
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
  const std::size_t order =
      run.params[kMatrixOrder].value_or(run.device.properties().is_gpu() ? 8192 : 768);
  ProductLoad load(run.timer, run.params[kRooflineWork], precision, order,
                   run.params[param::kSeed]);
  Outcome outcome = time_load(run, load, load.flops());
  outcome.details["order"] = std::to_string(order);
  return outcome;
}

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
      .set_up = set_up_with<DeviceFixture<measure_roofline>>,
      .findings = roofs_of,
  };
}

}  // namespace hetbench::microbench
