#include "systems/reef/bench/bottlenecks.hpp"

#include <algorithm>
#include <filesystem>

#include <hetbench/kernel.hpp>

#include "core/names.hpp"
#include "runtime/inference/diagnosis.hpp"
#include "systems/reef/bench/model_parameter.hpp"

namespace hetbench::reef {
namespace {

using inference::Bound;
using inference::kBoundNames;

std::string share_name(std::size_t bound) { return fmt::format("{}_share", kBoundNames.at(bound)); }

std::string describe_share(Bound bound, double share) {
  const std::string what =
      bound == Bound::kUnexplained ? "no ceiling explains"
      : bound == Bound::kLaunch
          ? "launch overhead bounds"
          : fmt::format("{} bounds", kBoundNames.at(static_cast<std::size_t>(bound)));
  return fmt::format("{} {:.0f}% ({})", what, 100 * share, remedy_for(bound));
}

}  // namespace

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

void add_bottlenecks(Outcome& outcome, inference::Instance& instance, gpu::Timer& timer) {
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

}  // namespace hetbench::reef
