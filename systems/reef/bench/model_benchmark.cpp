#include <algorithm>
#include <filesystem>

#include <hetbench/inference.hpp>
#include <hetbench/kernel.hpp>
#include <hetbench/setup.hpp>

#include "core/names.hpp"
#include "runtime/inference/diagnosis.hpp"
#include "runtime/inference/model_case.hpp"
#include "systems/reef/bench/benchmarks.hpp"

namespace hetbench::reef {
namespace {

using inference::Bound;
using inference::Instance;
using inference::kBoundNames;
using inference::kMostRelativeError;
using inference::Model;
using inference::ModelCase;

constexpr param::Path kModel{.name = "model",
                             .fallback = "resnet50",

                             .phase = Phase::kSetup,
                             .help = "A built-in with seeded weights, or an ONNX file"};
constexpr param::Path kTestData{.name = "test_data",
                                .fallback = "none",
                                .words = {"none"},
                                .phase = Phase::kSetup,
                                .help = "A folder of input_N.pb and output_N.pb"};
constexpr param::Text kDimensions{
    .name = "dimensions",
    .fallback = "auto",
    .phase = Phase::kSetup,
    .help =
        "Sizes of symbolic dimensions, as in batch:1+sequence:128; auto follows the "
        "test data"};
constexpr param::Flag kFuse{.name = "fuse",
                            .fallback = "true",
                            .phase = Phase::kSetup,
                            .help = "Joins operations into fewer kernels"};
constexpr param::Flag kDiagnose{
    .name = "diagnose",
    .fallback = "true",
    .help = "Also measures the device's ceilings, and each kernel against them"};

inference::ModelSource source_of(const Params& params) {
  return {params[kModel], params[kTestData], params[kDimensions]};
}

using Outputs = std::map<std::string, dnn::SharedTensor>;

Outputs outputs_of(const Instance& instance) {
  Outputs outputs;
  const auto& ports = instance.model().outputs();
  for (std::size_t i = 0; i < ports.size(); ++i)
    outputs[ports[i].name] = std::make_shared<dnn::Tensor>(instance.output(i));
  return outputs;
}

/// Runs the model on the CPU, with nothing fused.
Outputs reference_outputs(const Params& params, Deadline deadline) {
  const auto host = gpu::open_host();
  const Model model(*host, ModelCase(source_of(params), {.fuse = false}).compiled, deadline);
  Instance instance(model);
  set_inputs(instance, {}, params[param::kSeed]);
  instance.infer(*host->create_stream(), deadline);
  return outputs_of(instance);
}

std::string share_name(std::size_t bound) { return fmt::format("{}_share", kBoundNames.at(bound)); }

std::string describe_share(Bound bound, double share) {
  const std::string what =
      bound == Bound::kUnexplained ? "no ceiling explains"
      : bound == Bound::kLaunch
          ? "launch overhead bounds"
          : fmt::format("{} bounds", kBoundNames.at(static_cast<std::size_t>(bound)));
  return fmt::format("{} {:.0f}% ({})", what, 100 * share, remedy_for(bound));
}

/// Declares the ceilings, and the share of the time in each class of kernel.
std::vector<Metric> bottleneck_metrics() {
  const auto metric = [](std::string name, Unit unit, std::string help) {
    return Metric{std::move(name), unit, Better::kNeither, Combine::kMean, std::move(help)};
  };
  std::vector<Metric> metrics = {
      metric("compute_ceiling", Unit::kFlopsPerSecond, "Rate of fp32 multiply-adds on this device"),
      metric("bandwidth_ceiling", Unit::kBytesPerSecond,
             "Rate of a triad beyond the device's caches"),
      metric("kernel_time", Unit::kSeconds,
             "Time of all kernels, timed singly; what exceeds the latency, a graph saves"),
      metric("latency_ceiling", Unit::kSeconds,
             "Time of a dependent load beyond the device's caches"),
      metric("launch_ceiling", Unit::kSeconds,
             "Time of a kernel that does nothing, timed as the others are")};
  for (std::size_t bound = 0; bound < kBoundNames.size(); ++bound) {
    metrics.push_back(
        metric(share_name(bound), Unit::kOne,
               static_cast<Bound>(bound) == Bound::kUnexplained
                   ? "Share of the time in kernels of whose time no ceiling accounts for a third"
                   : "Share of the time in kernels that this ceiling bounds"));
  }
  return metrics;
}

/// Measures the device's ceilings and profiles the instance. Adds those metrics, and the tables
/// `kernels` and `occupancy`.
void add_bottlenecks(Outcome& outcome, Instance& instance, gpu::Timer& timer) {
  if (instance.kernels().empty()) return;
  const gpu::Ceilings ceilings = gpu::measure_ceilings(timer);
  const std::vector profiles = profile(instance, timer.deadline());
  Table kernels{{"name", "kernel", "blocks", "registers", "resident", "seconds", "flops", "bytes",
                 "bound", "explained"}};
  Table occupancy{{"kernel", "blocks_per_unit", "seconds"}};
  std::array<double, kBoundNames.size()> times{};
  double total = 0;
  for (std::size_t i = 0; i < profiles.size(); ++i) {
    const inference::KernelProfile& own = profiles[i];
    const inference::CompiledKernel& kernel = instance.kernels()[i];
    const gpu::Launch& launch = instance.launches()[i];
    const unsigned at_once = own.occupancy.resident * timer.device().properties().units;
    const inference::Diagnosis found =
        diagnose(kernel.cost, gpu::ceil_div(launch.blocks, at_once), own.seconds, ceilings);
    times.at(static_cast<std::size_t>(found.bound)) += own.seconds;
    total += own.seconds;
    kernels.rows.push_back(
        {kernel.name, launch.kernel->name, std::int64_t{launch.blocks},
         std::int64_t{own.occupancy.registers}, std::int64_t{own.occupancy.resident}, own.seconds,
         kernel.cost.flops, kernel.cost.bytes,
         std::string(kBoundNames.at(static_cast<std::size_t>(found.bound))), found.explained});
    for (std::int64_t level = 0; level < std::ssize(own.rounds); ++level) {
      occupancy.rows.push_back({static_cast<std::int64_t>(i), level + 1, own.rounds[level]});
    }
  }
  outcome.tables = {{"kernels", kernels}, {"occupancy", occupancy}};
  outcome.metrics.insert({{"kernel_time", total},
                          {"compute_ceiling", ceilings.compute},
                          {"bandwidth_ceiling", ceilings.bandwidth},
                          {"latency_ceiling", ceilings.latency},
                          {"launch_ceiling", ceilings.launch}});
  for (std::size_t bound = 0; bound < times.size(); ++bound)
    outcome.metrics[share_name(bound)] = times.at(bound) / total;
}

/// Says where each model's time goes, with the remedies.
std::vector<std::string> bottleneck_findings(std::span<const Point> points) {
  constexpr double kWorthNaming = 0.05;
  std::vector<std::string> findings;
  for (const Point& point : points) {
    std::multimap<double, Bound, std::greater<>> shares;
    for (std::size_t bound = 0; bound < kBoundNames.size(); ++bound) {
      const auto share = point.metrics.find(share_name(bound));
      if (share != point.metrics.end() && share->second >= kWorthNaming)
        shares.emplace(share->second, static_cast<Bound>(bound));
    }
    if (shares.empty()) continue;
    std::vector<std::string> parts;
    for (const auto& [share, bound] : shares) parts.push_back(describe_share(bound, share));
    findings.push_back(
        fmt::format("{} takes {} in {:.0f} kernels. Of their time, {}.",
                    std::filesystem::path(point.params[kModel]).filename().string(),
                    format_measured(point.metrics.at("latency_mean"), Unit::kSeconds),
                    point.metrics.at("kernels"), join(parts, "; ")));
  }
  return findings;
}

class ModelFixture final : public Fixture {
 public:
  ModelFixture(Rank& rank, const Params& params) : rank_(rank), device_(open_device(rank, params)) {
    const double start = monotonic_seconds();
    ModelCase loaded(source_of(params), {.fuse = params[kFuse]});
    data_ = std::move(loaded.data);
    model_.emplace(*device_, std::move(loaded.compiled), rank.deadline);
    instance_.emplace(*model_);
    load_time_ = monotonic_seconds() - start;
  }

  Outcome measure(const Params& params) override {
    gpu::Timer timer(*device_, rank_.deadline);
    set_inputs(*instance_, data_, params[param::kSeed]);
    Outputs first;
    TimedWindow window(rank_, params);
    window.prepare = [&](const Pass& pass) {
      if (!pass.timed) return;
      first = outputs_of(*instance_);
      instance_->queue_scrub(timer.stream());
      timer.stream().wait(rank_.deadline);
    };
    Outcome outcome;
    outcome.distributions["latency"] =
        window.on_this_thread([&](const Pass& pass) { return serve(timer.stream(), pass); });
    outcome.operations = static_cast<double>(outcome.distributions["latency"].count());
    outcome.checks["repeatable"] = error_against(*instance_, first) == 0;
    const bool has_test_data = !data_.outputs.empty();
    const double error = error_against(
        *instance_, has_test_data ? data_.outputs : reference_outputs(params, rank_.deadline));
    outcome.checks[has_test_data ? "matches_expected" : "matches_reference"] =
        error <= kMostRelativeError;
    if (error > kMostRelativeError) {
      outcome.notes.insert(fmt::format(
          "The outputs are off by {:.3g} of their norm, or have another shape.", error));
      return outcome;
    }
    const auto has_a_number = [](const auto& named) {
      return named.second->floats.empty() ||
             std::ranges::any_of(named.second->floats,
                                 [](float value) { return std::isfinite(value); });
    };
    if (!has_test_data && !std::ranges::all_of(first, has_a_number)) {
      outcome.notes.insert(
          "Seeded inputs leave an output without one finite value, so the checks prove little; "
          "give test_data.");
    }
    double flops = 0;
    for (const auto& kernel : instance_->kernels()) flops += kernel.cost.flops;
    outcome.metrics = {{"kernels", static_cast<double>(instance_->kernels().size())},
                       {"flop_rate", flops / *outcome.distributions["latency"].mean()},
                       {"relative_error", error},
                       {"load_time", load_time_},
                       {"weight_bytes", static_cast<double>(model_->weight_bytes())},
                       {"arena_bytes", static_cast<double>(model_->arena_bytes())}};
    if (params[kDiagnose]) add_bottlenecks(outcome, *instance_, timer);
    return outcome;
  }

 private:
  Histogram serve(gpu::Stream& stream, const Pass& pass) {
    Histogram latency;
    while (latency.count() < (pass.timed ? kSamplesForMedian : 1) || !pass.is_over()) {
      const Ticks start = pass.clock.now();
      instance_->infer(stream, rank_.deadline);
      latency.record(pass.clock.picoseconds(pass.clock.now() - start));
    }
    return latency;
  }

  Rank& rank_;
  std::unique_ptr<gpu::Device> device_;
  dnn::TestData data_;
  std::optional<Model> model_;
  std::optional<Instance> instance_;
  double load_time_ = 0;
};

Demand model_demand(const Params& params) {
  // Ranks ask too, and must not load the model for that.
  const std::uint64_t bytes = dnn::weight_bytes(params[kModel]);
  const auto weights = static_cast<double>(bytes);
  return compute_demand(
      params, 4 * bytes + 256 * kMiB,
      names_gpu(params) ? 1.5 + weights / 2e8
                        : 0.5 + std::max(weights / 2e7, validated_flops(source_of(params)) / 5e9));
}

}  // namespace

Parameter with_builtin_models(Parameter parameter) {
  for (const std::string& model : dnn::builtin_models()) parameter.words.push_back(model);
  return parameter;
}

Benchmark model_benchmark() {
  std::vector<Metric> metrics = {
      {"latency", Unit::kSeconds, Better::kLower, Combine::kDistribution,
       "Latency of one request, with its copies in and out"},
      {"kernels", Unit::kOne, Better::kNeither, Combine::kMean, "Kernels in one request"},
      {"flop_rate", Unit::kFlopsPerSecond, Better::kHigher, Combine::kMean,
       "Operations of one request over the mean latency"},
      {"relative_error", Unit::kOne, Better::kNeither, Combine::kMean,
       "Error of the worst output, by norm"},
      {"load_time", Unit::kSeconds, Better::kNeither, Combine::kMean,
       "Time to read, compile and upload the model"},
      {"weight_bytes", Unit::kBytes, Better::kNeither, Combine::kMean,
       "Device memory that all instances share"},
      {"arena_bytes", Unit::kBytes, Better::kNeither, Combine::kMean,
       "Device memory for each request in flight"}};
  std::ranges::copy(bottleneck_metrics(), std::back_inserter(metrics));
  return {
      .name = "reef/model",
      .summary = "One model alone on the inference engine, and what bounds each of its kernels.",
      .needs = {kNeedsGpu},
      .parameters = with_compute_parameters(
          {with_builtin_models(kModel), kTestData, kDimensions, kFuse, kDiagnose}),
      .metrics = std::move(metrics),
      .headline = {"latency_p50", "kernels", "flop_rate"},
      .checks =
          {{"matches_expected", "With test data, each output is within 0.001 of it by norm"},
           {"matches_reference",
            "Without test data, each output is within 0.001 of the unfused model's on the CPU"},
           {"repeatable", "The last request gave exactly the outputs of the warm-up"}},
      .figures = {{"model", "Latency by model", FigureKind::kBar, "latency_p50", "model"},
                  {"roofline", "Kernels under the roofline", FigureKind::kRoofline, "kernels",
                   "model"}},
      .reconcile = [](const Params& params) { return validate_model(source_of(params)); },
      .demand = model_demand,
      .set_up = set_up_with<ModelFixture>,
      .findings = bottleneck_findings,
      .further_inputs =
          [](const Params& params) {
            std::vector<std::string> files = dnn::model_files(params[kModel]);
            if (params[kTestData] == "none") return files;
            std::ranges::move(dnn::test_data_files(params[kTestData]), std::back_inserter(files));
            return files;
          },
  };
}

}  // namespace hetbench::reef
