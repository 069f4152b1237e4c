#include <hetbench/setup.hpp>

#include "hardware/injected_faults.hpp"
#include "hardware/pcie/link.hpp"
#include "hardware/topology/affinity.hpp"

namespace hetbench {
namespace {

std::unique_ptr<gpu::Device> open_stand_in(Rank& rank, const Params& params) {
  // A benchmark that declares `units` may give the host device more compute units than threads.
  constexpr param::CountOrWord kUnits{.name = "units"};
  rank.use_backend("device", "host", Fidelity::kSoftware);
  rank.conditions.notes.insert("CPU threads stand in for the GPU: these are not a GPU's figures.");
  gpu::HostOptions options{
      .threads =
          std::min(rank.cpus.size(),
                   params.find(param::kThreads.name) != nullptr ? params[param::kThreads] : 1),
      .on_thread_start = [cpus = rank.cpus](std::size_t thread) { pin_this_thread(cpus[thread]); }};
  if (params.find(kUnits.name) != nullptr)
    options.units = static_cast<unsigned>(params[kUnits].value_or(0));
  if (injected_faults().alter_device) injected_faults().alter_device(options);
  return gpu::open_host(options);
}

}  // namespace

std::vector<Parameter> with_device_parameters(std::vector<Parameter> own) {
  own.insert(own.end(), {param::kDevice, param::kGpu});
  return own;
}

std::vector<Parameter> with_compute_parameters(std::vector<Parameter> own) {
  own.push_back(
      param::kThreads.with_help("Threads of the host device, each of which is a compute unit"));
  return with_device_parameters(std::move(own));
}

void drop_device_parameters(Params& params) {
  params.erase(param::kDevice.name);
  params.erase(param::kGpu.name);
}

bool names_gpu(const Params& params) {
  const Value* device = params.find(param::kDevice.name);
  return device != nullptr && (*device == Value("cuda") || *device == Value("hip"));
}

Demand compute_demand(const Params& params, std::uint64_t memory, double extra_seconds) {
  return {.ranks = {{.role = "device", .threads = params[param::kThreads], .memory = memory}},
          .extra_seconds = extra_seconds};
}

std::unique_ptr<gpu::Device> open_device(Rank& rank, const Params& params) {
  const std::string wanted = params[param::kDevice];
  const std::optional<std::size_t> named = params[param::kGpu];
  if (wanted == "host") return open_stand_in(rank, params);
  if (wanted != "auto" && wanted != gpu::vendor()) {
    throw Unavailable("this build has no {0} back end; configure it with -DHETBENCH_GPU={0}",
                      wanted);
  }
  const gpu::Survey survey = gpu::survey_gpus();
  if (survey.gpus.empty() && wanted == "auto" && !named) {
    rank.conditions.notes.insert(fmt::format("No GPU is used: {}.", survey.obstacle));
    return open_stand_in(rank, params);
  }

  auto device = gpu::open_gpu(named ? static_cast<int>(*named) : rank.rail.gpu.value_or(0));
  const gpu::Properties& own = device->properties();
  rank.use_backend("device", own.backend, Fidelity::kHardware);
  rank.conditions.gpu = fmt::format("{}: {} at {}", own.index, own.name, own.bus_address);
  if (const auto link = pcie::link_of_adapter(own.bus_address);
      link && link->numa && *link->numa != current_node()) {
    rank.conditions.notes.insert(fmt::format(
        "GPU {} is on NUMA node {}, and a rank that uses it is not.", own.index, *link->numa));
  }
  return device;
}

std::unique_ptr<gpu::Device> open_real_gpu(Rank& rank, const Params& params,
                                           std::string_view subject) {
  if (params[param::kDevice] == "host") {
    rank.conditions.notes.insert(
        fmt::format("Without a GPU, these figures say nothing of {}.", subject));
  } else if (const gpu::Survey survey = gpu::survey_gpus(); survey.gpus.empty()) {
    throw Unavailable("{} needs a GPU, or device=host to try the method alone: {}", subject,
                      survey.obstacle);
  }
  return open_device(rank, params);
}

}  // namespace hetbench
