#include "tests/drtm/sabotage.hpp"

#include "hardware/htm/rtm.hpp"
#include "systems/drtm/engine/scheduler.hpp"

hetbench::drtm::sabotage::Hooks hetbench::drtm::sabotage::hooks;

namespace hetbench::test {

drtm::sabotage::Hooks emulated_rtm() {
  return {.emulate_htm = [regions = std::uint64_t{0}](const std::function<bool()>& region,
                                                      drtm::Store& store,
                                                      drtm::Slot& slot) mutable {
    std::vector<std::span<std::byte>> memory = store.all_memory();
    memory.push_back(slot.arena);
    std::vector<std::vector<std::byte>> before;
    before.reserve(memory.size());
    for (const std::span<std::byte> area : memory) before.emplace_back(area.begin(), area.end());
    const auto own_before = std::tuple(slot.context.read_set, slot.context.write_set);

    const std::uint64_t fate = mix(++regions) % 8;
    if (region() && fate > 2) return htm::kStarted;

    for (std::size_t i = 0; i < memory.size(); ++i) std::ranges::copy(before[i], memory[i].begin());
    std::tie(slot.context.read_set, slot.context.write_set) = own_before;
    return fate == 0 ? htm::kConflictBit | htm::kRetryBit : htm::kCapacityBit;
  }};
}

}  // namespace hetbench::test
