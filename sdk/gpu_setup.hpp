#pragma once

#include <hetbench/gpu.hpp>
#include <hetbench/rank.hpp>

namespace hetbench {

inline constexpr const char* kNeedsGpu = "A GPU for hardware figures; CPU threads otherwise";

/// `own`, followed by `device` and `gpu`.
std::vector<Parameter> with_device_parameters(std::vector<Parameter> own);
/// The same, and `threads` for the host device.
std::vector<Parameter> with_compute_parameters(std::vector<Parameter> own);

/// For Benchmark::reconcile, in a case that uses no device. Without these parameters it matches
/// the same case in runs of any release.
void drop_device_parameters(Params& params);

/// One rank, with the host device's threads.
Demand compute_demand(const Params& params, std::uint64_t memory, double extra_seconds);

/// Opens the case's device, and names it in the record. The host device's threads take the rank's
/// first CPUs. Throws Unavailable.
std::unique_ptr<gpu::Device> open_device(Rank& rank, const Params& params);

/// For a benchmark of a GPU's own path to something, where the host device can only exercise the
/// method: throws Unavailable unless the case asks for that by name. `subject` is what needs a GPU.
std::unique_ptr<gpu::Device> open_real_gpu(Rank& rank, const Params& params,
                                           std::string_view subject);

}  // namespace hetbench
