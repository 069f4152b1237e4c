#include <algorithm>

#include <hetbench/inference.hpp>
#include <hetbench/kernel.hpp>

#include "core/median.hpp"
#include "hardware/gpu/timer.hpp"

namespace hetbench::inference {
namespace {

std::vector<double> median_times(gpu::Timer& timer, std::span<const gpu::Launch> launches) {
  constexpr std::size_t kPasses = 3;
  std::vector<std::vector<double>> times(launches.size());
  for (std::size_t pass = 0; pass < kPasses; ++pass) {
    const std::vector<double> own = timer.each_of(launches);
    for (std::size_t i = 0; i < own.size(); ++i) times[i].push_back(own[i]);
  }
  std::vector<double> medians(times.size());
  std::ranges::transform(times, medians.begin(), median);
  return medians;
}

}  // namespace

std::vector<KernelProfile> profile(Instance& instance, Deadline deadline) {
  gpu::Timer timer(instance.model().device(), deadline);
  const std::span<const gpu::Launch> launches = instance.launches();
  const unsigned units = timer.device().properties().units;
  instance.infer(timer.stream(), deadline);
  const std::vector<double> whole = median_times(timer, launches);

  std::vector<KernelProfile> profiles;
  // Each kernel's rounds are followed by the whole of it, so that the next finds real data.
  std::vector<gpu::Launch> line;
  for (std::size_t i = 0; i < launches.size(); ++i) {
    const gpu::Launch& launch = launches[i];
    const gpu::Occupancy occupancy = timer.device().occupancy(*launch.kernel);
    const unsigned levels = std::min(occupancy.resident, gpu::ceil_div(launch.blocks, units));
    profiles.push_back({whole[i], occupancy, std::vector<double>(levels)});
    for (unsigned level = 1; level <= levels; ++level) {
      line.push_back({launch.kernel, std::min(launch.blocks, level * units), launch.arguments});
    }
    line.push_back(launch);
  }
  const std::vector<double> times = median_times(timer, line);
  auto time = times.begin();
  for (KernelProfile& own : profiles) {
    for (double& round : own.rounds) round = *time++;
    ++time;
  }
  return profiles;
}

}  // namespace hetbench::inference
