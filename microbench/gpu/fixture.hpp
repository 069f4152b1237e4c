#pragma once

#include <hetbench/setup.hpp>
#include <hetbench/units.hpp>

#include "hardware/gpu/loads.hpp"
#include "microbench/memory/footprint.hpp"

namespace hetbench::microbench {

inline constexpr param::SizeOrWord kDeviceFootprint{
    .name = "footprint",
    .fallback = "auto",
    .min = 16 * kKiB,
    .max = 512 * kGiB,
    .help = "Bytes of all arrays; auto is four times the last cache, and on a GPU at least 1GiB"};

/// Holds one device, and makes a timer for each case.
class DeviceFixture : public Fixture {
 public:
  DeviceFixture(Rank& rank, const Params& params)
      : rank_(rank), device_(open_device(rank, params)) {}

  Outcome measure(const Params& params) final {
    gpu::Timer timer(*device_, rank_.deadline);
    return measure_with(timer, params);
  }

 protected:
  virtual Outcome measure_with(gpu::Timer& timer, const Params& params) = 0;

  /// Returns the mean seconds of what `queue` puts on the timer's stream, after the case's warm-up.
  double time_work(gpu::Timer& timer, const Params& params,
                   const std::function<void()>& queue) const {
    return TimedWindow(rank_, params).on_this_thread([&](const Pass& pass) {
      return timer.mean_of(queue, pass.seconds);
    });
  }

  [[nodiscard]] std::size_t footprint_of(const Params& params) const {
    return params[kDeviceFootprint].value_or(gpu::bytes_beyond_caches(device_->properties()));
  }

  /// Says what `auto` came to, and notes a footprint that a cache may hold in part.
  void describe_footprint(Outcome& outcome, const Params& params) const {
    const std::size_t footprint = footprint_of(params);
    if (!params[kDeviceFootprint]) {
      outcome.metrics[working_set_metric().name] = static_cast<double>(footprint);
    }
    note_if_cached(outcome, footprint, gpu::largest_cache(device_->properties()),
                   FootprintUse::kEachLevel);
  }

  Rank& rank_;
  std::unique_ptr<gpu::Device> device_;
};

/// Only the host device is sure to take its memory from the host.
inline Demand device_demand(const Params& params, std::size_t bytes, double extra_seconds = 0) {
  return compute_demand(params, params[param::kDevice] == "host" ? bytes : 0,
                        extra_seconds + static_cast<double>(bytes) / 1e9);
}

inline std::uint32_t seed_of_case(const Params& params) {
  return static_cast<std::uint32_t>(params[param::kSeed]);
}

}  // namespace hetbench::microbench
