#include "systems/xstore/nodes.hpp"

#include <hetbench/units.hpp>

namespace hetbench::xstore {

std::array<std::uint8_t, kSlots> LeafKeys::sorted_slots() const {
  // Insertion sort suits it, as a leaf is in order but for the keys that came after its last split.
  std::array<std::uint8_t, kSlots> slots{};
  for (std::size_t slot = 0; slot < count; ++slot) {
    std::size_t place = slot;
    for (; place > 0 && keys[slots[place - 1]] > keys[slot]; --place)
      slots[place] = slots[place - 1];
    slots[place] = static_cast<std::uint8_t>(slot);
  }
  return slots;
}

Layout plan_layout(std::uint64_t max_leaves, std::uint64_t heap_bytes) {
  // Every inner node but the last of its level is at least half full.
  Layout layout{.max_inners = max_leaves / (kSlots / 2 - 1) + 32, .max_leaves = max_leaves};
  layout.inners = round_up(Layout::low_key_at(max_leaves), kInnerStride);
  layout.leaves = layout.inners + layout.max_inners * kInnerStride;
  layout.heap = layout.leaves + max_leaves * sizeof(Leaf);
  layout.size = layout.heap + round_up(heap_bytes, kHeapUnit);
  return layout;
}

}  // namespace hetbench::xstore
