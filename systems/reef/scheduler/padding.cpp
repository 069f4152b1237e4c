#include "systems/reef/scheduler/padding.hpp"

#include <algorithm>

namespace hetbench::reef {
namespace {

/// The fewest that give it no more layers than the whole device would.
unsigned units_for(const KernelFacts& kernel, const DeviceFacts& device) {
  return ceil_div(kernel.blocks, ceil_div(kernel.blocks, device.units));
}

unsigned layers_for(const KernelFacts& kernel, const DeviceFacts& device) {
  return std::min(ceil_div(kernel.blocks, device.units), kernel.occupancy.resident);
}

}  // namespace

bool takes_padding(const KernelFacts& real_time, const DeviceFacts& device) {
  // A proxy can cost the kernel some percent, which a sliver of the device does not repay.
  constexpr unsigned kSmallestShare = 16;
  return real_time.seconds >= device.shortest_padded &&
         (device.units - units_for(real_time, device)) * kSmallestShare >= device.units &&
         layers_for(real_time, device) <= device.resident[real_time.register_class];
}

Padding choose_padding(const KernelFacts& real_time, std::span<const Candidate> candidates,
                       const DeviceFacts& device) {
  Padding padding{.register_class = real_time.register_class,
                  .layers = layers_for(real_time, device)};
  unsigned taken = units_for(real_time, device);
  padding.shares[0] = {.blocks = real_time.blocks, .units = taken, .layers = padding.layers};
  if (!takes_padding(real_time, device)) return padding;
  const double allowed = real_time.seconds / device.padding_slowdown;

  for (std::size_t i = 0;
       i < candidates.size() && taken < device.units && padding.count < padding.shares.size();
       ++i) {
    const KernelFacts& kernel = *candidates[i].kernel;
    const unsigned merged_class = std::max(padding.register_class, kernel.register_class);
    const unsigned resident = device.resident[merged_class];
    if (resident < padding.layers) continue;
    unsigned occupancy = std::min(resident, static_cast<unsigned>(kernel.rounds.size()));
    if (!device.deals_in_turn) occupancy = std::min(occupancy, padding.layers);
    while (occupancy > 0 && kernel.rounds[occupancy - 1] > allowed) --occupancy;
    if (occupancy == 0) continue;

    const unsigned left = candidates[i].blocks_left;
    const double rounds = std::min<double>(left, allowed / kernel.rounds[occupancy - 1]);
    const std::uint64_t on_each_unit = occupancy * static_cast<std::uint64_t>(rounds);
    const auto blocks =
        static_cast<unsigned>(std::min<std::uint64_t>(left, (device.units - taken) * on_each_unit));
    const auto units = static_cast<unsigned>((blocks + on_each_unit - 1) / on_each_unit);
    padding.shares[padding.count++] = {i, blocks, taken, units, occupancy};
    taken += units;
    padding.register_class = merged_class;
    padding.layers = std::max(padding.layers, occupancy);
  }
  return padding;
}

}  // namespace hetbench::reef
