#pragma once

#include <hetbench/gpu.hpp>
#include <hetbench/rank.hpp>

namespace hetbench {

/// The entry of Benchmark::needs for a benchmark that calls open_device().
inline constexpr const char* kNeedsGpu = "A GPU for hardware figures; CPU threads otherwise";

namespace param {

/// The parameters that with_device_parameters() adds.
inline constexpr Choice<> kDevice{
    .name = "device",
    .fallback = "auto",
    .words = {"auto", "cuda", "hip", "host"},
    .phase = Phase::kSetup,
    .help = "auto is a GPU if there is one, else host: CPU threads in its place"};
inline constexpr CountOrWord kGpu{
    .name = "gpu",
    .fallback = "auto",
    .max = 1023,
    .phase = Phase::kSetup,
    .help = "Among the GPUs that the process sees; with auto, a host's ranks take them in turn"};

}  // namespace param

/// Returns `own`, followed by `device` and `gpu`.
std::vector<Parameter> with_device_parameters(std::vector<Parameter> own);
/// Returns `own`, followed by `threads` for the host device, `device` and `gpu`.
std::vector<Parameter> with_compute_parameters(std::vector<Parameter> own);

/// Removes `device` and `gpu`. Call it in Benchmark::reconcile for a case that uses no device, so
/// that it matches the same case in the runs of any release.
void drop_device_parameters(Params& params);

/// The demand of one rank that has a core for each of the host device's threads.
Demand compute_demand(const Params& params, std::uint64_t memory, double extra_seconds);

/// Opens the case's device, and names it in the record. The host device's threads take the rank's
/// first CPUs. Throws Unavailable.
std::unique_ptr<gpu::Device> open_device(Rank& rank, const Params& params);

/// Opens the device for a benchmark of a GPU's own path to something. The host device can only
/// exercise such a benchmark's method, so this throws Unavailable unless the case names it.
/// `subject` says, for that message, what needs a GPU.
std::unique_ptr<gpu::Device> open_real_gpu(Rank& rank, const Params& params,
                                           std::string_view subject);

}  // namespace hetbench
