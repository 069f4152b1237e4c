#include "systems/reef/scheduler/served_model.hpp"

#include <cstring>

namespace hetbench::reef {

ServedModel::ServedModel(gpu::Device& device, Plan plan, Deadline deadline, bool profiled)
    : Model(device, std::move(plan), deadline) {
  Instance instance(*this);
  for (std::size_t i = 0; i < inputs().size(); ++i)
    instance.set_input(i, sample_input(inputs()[i], i));
  std::vector<KernelProfile> profiles(instance.kernels().size());
  if (profiled) {
    gpu::Timer timer(device, deadline);
    profiles = profile(instance, timer);
  }
  for (std::size_t i = 0; i < profiles.size(); ++i) {
    std::visit(
        [&]<class K>(const CallOf<K>& call) {
          kernels_.push_back({profiles[i], call.blocks, kRegisterClass<K>});
        },
        instance.kernels()[i].call);
  }
}

StoredCall stored(const Call& call) {
  StoredCall result{.kind = static_cast<std::uint32_t>(call.index())};
  std::visit(
      [&](const auto& own) { std::memcpy(result.arguments, &own.arguments, sizeof own.arguments); },
      call);
  return result;
}

const gpu::Kernel& proxy_of(unsigned register_class) {
  static const std::array proxies = {&gpu::Entries<Proxy<0>>::kernel(),
                                     &gpu::Entries<Proxy<1>>::kernel(),
                                     &gpu::Entries<Proxy<2>>::kernel()};
  return *proxies.at(register_class);
}

DeviceFacts facts_of(gpu::Device& device) {
  DeviceFacts facts{.units = device.properties().units,
                    .deals_in_turn = device.properties().backend != "cuda"};
  if (device.properties().is_gpu()) {
    // On an H100, a padded launch costs the real-time request up to 10 us.
    facts.shortest_padded = 80e-6;
    facts.padding_slowdown = 1.25;
  }
  // Asking also loads each proxy, which would otherwise delay its first launch.
  for (unsigned i = 0; i < kRegisterClasses; ++i)
    facts.resident.at(i) = device.occupancy(proxy_of(i)).resident;
  return facts;
}

Plan busy_line(std::size_t kernels, unsigned blocks, std::uint64_t ticks,
               std::uint64_t ticks_per_phase) {
  Program program{.tensors = std::vector<Storage>(kernels + 1, {blocks}),
                  .inputs = {{"x", dnn::Type::kFloat, {blocks}, 0}},
                  .outputs = {{"y", dnn::Type::kFloat, {blocks}, kernels}}};
  for (TensorId i = 0; i < kernels; ++i) {
    program.operations.push_back({fmt::format("busy{}", i),
                                  BusyWork{ticks, ticks_per_phase},
                                  {{i, View::dense(blocks)}},
                                  {i + 1, View::dense(blocks)}});
  }
  return plan_buffers(std::move(program), 0);
}

}  // namespace hetbench::reef
