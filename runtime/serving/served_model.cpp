#include <array>
#include <cstring>

#include <hetbench/serving.hpp>

#include "runtime/serving/proxy_calls.hpp"

namespace hetbench::serving {

static_assert(kMostShares == ProxyArguments::kMostShares);

ServedModel::ServedModel(gpu::Device& device, inference::CompiledModel compiled, Deadline deadline,
                         const Profiler& profiler)
    : Model(device, std::move(compiled), deadline) {
  inference::Instance instance(*this);
  for (std::size_t i = 0; i < inputs().size(); ++i)
    instance.set_input(i, sample_input(inputs()[i], i));
  const std::size_t count = instance.kernels().size();
  const std::vector profiles =
      profiler ? profiler(instance, deadline) : std::vector<inference::KernelProfile>(count);
  if (profiles.size() != count)
    throw Error("the profiler described {} kernels of {}", profiles.size(), count);
  for (std::size_t i = 0; i < count; ++i) {
    std::visit(
        [&]<class K>(const inference::CallOf<K>& call) {
          kernels_.push_back({profiles[i], call.blocks, kRegisterClass<K>});
        },
        instance.kernels()[i].call->typed);
  }
}

StoredCall stored(const inference::Call& call) {
  StoredCall result{.kind = static_cast<std::uint32_t>(call.typed.index())};
  std::visit(
      [&](const auto& own) { std::memcpy(result.arguments, &own.arguments, sizeof own.arguments); },
      call.typed);
  return result;
}

const gpu::Kernel& proxy_of(unsigned register_class) {
  static const std::array<const gpu::Kernel*, kRegisterClasses> proxies = {
      &gpu::Entries<Proxy<0>>::kernel(), &gpu::Entries<Proxy<1>>::kernel(),
      &gpu::Entries<Proxy<2>>::kernel()};
  return *proxies.at(register_class);
}

unsigned proxy_occupancy(gpu::Device& device, unsigned register_class) {
  return device.occupancy(proxy_of(register_class)).resident;
}

}  // namespace hetbench::serving
