#include "systems/reef/policies/padding.hpp"

#include <algorithm>

#include <hetbench/kernel.hpp>

namespace hetbench::reef {
namespace {

/// Spread over the whole device, a kernel would give each unit ceil(blocks / units) blocks to run.
/// Returns the fewest units on which no unit gets more than that, so that the kernel is as quick.
unsigned units_for(const KernelFacts& kernel, const DeviceFacts& device) {
  return gpu::ceil_div(kernel.blocks, gpu::ceil_div(kernel.blocks, device.units));
}

unsigned occupancy_for(const KernelFacts& kernel, const DeviceFacts& device) {
  return std::min(gpu::ceil_div(kernel.blocks, device.units), kernel.occupancy.resident);
}

}  // namespace

DeviceFacts facts_of(gpu::Device& device) {
  DeviceFacts facts{.units = device.properties().units,
                    .deals_in_turn = device.properties().backend != "cuda"};
  if (device.properties().is_gpu()) {
    // On an H100, a padded launch costs the real-time request up to 10 us.
    facts.shortest_padded = 80e-6;
    facts.padding_slowdown = 1.25;
  }
  for (unsigned i = 0; i < serving::kRegisterClasses; ++i)
    facts.resident.at(i) = serving::proxy_occupancy(device, i);
  return facts;
}

bool takes_padding(const KernelFacts& real_time, const DeviceFacts& device) {
  // A proxy can cost the kernel some percent, which a sliver of the device does not repay.
  constexpr unsigned kSmallestShare = 16;
  return real_time.seconds >= device.shortest_padded &&
         (device.units - units_for(real_time, device)) * kSmallestShare >= device.units &&
         occupancy_for(real_time, device) <= device.resident[real_time.register_class];
}

Padding choose_padding(const KernelFacts& real_time, std::span<const Candidate> candidates,
                       const DeviceFacts& device) {
  Padding padding{.register_class = real_time.register_class,
                  .occupancy = occupancy_for(real_time, device)};
  unsigned taken = units_for(real_time, device);
  padding.shares[0] = {.blocks = real_time.blocks, .units = taken, .occupancy = padding.occupancy};
  if (!takes_padding(real_time, device)) return padding;
  const double allowed = real_time.seconds / device.padding_slowdown;

  for (std::size_t i = 0;
       i < candidates.size() && taken < device.units && padding.count < padding.shares.size();
       ++i) {
    const KernelFacts& kernel = *candidates[i].kernel;
    const unsigned merged_class = std::max(padding.register_class, kernel.register_class);
    const unsigned resident = device.resident[merged_class];
    if (resident < padding.occupancy) continue;
    unsigned occupancy = std::min(resident, static_cast<unsigned>(kernel.rounds.size()));
    if (!device.deals_in_turn) occupancy = std::min(occupancy, padding.occupancy);
    while (occupancy > 0 && kernel.rounds[occupancy - 1] > allowed) --occupancy;
    if (occupancy == 0) continue;

    const unsigned left = candidates[i].blocks_left;
    const double rounds = std::min<double>(left, allowed / kernel.rounds[occupancy - 1]);
    const std::uint64_t on_each_unit = occupancy * static_cast<std::uint64_t>(rounds);
    const auto blocks =
        static_cast<unsigned>(std::min<std::uint64_t>(left, (device.units - taken) * on_each_unit));
    const auto units = static_cast<unsigned>((blocks + on_each_unit - 1) / on_each_unit);
    padding.clients[padding.count] = candidates[i].client;
    padding.shares[padding.count++] = {nullptr, blocks, taken, units, occupancy};
    taken += units;
    padding.register_class = merged_class;
    padding.occupancy = std::max(padding.occupancy, occupancy);
  }
  return padding;
}

}  // namespace hetbench::reef
