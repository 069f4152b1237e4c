#include "systems/xstore/hopscotch.hpp"

#include <bit>
#include <utility>

namespace hetbench::xstore {
namespace {

constexpr std::uint32_t kEverySlot = (1U << kSlots) - 1;

std::uint32_t neighbours_of(Key key) { return ((1U << kNeighbours) - 1) << first_neighbour(key); }

/// Returns the bits of a leaf's order that belong to the ranks below this one.
std::uint64_t ranks_below(std::size_t rank) { return (std::uint64_t{1} << 4 * rank) - 1; }

}  // namespace

Hopscotch::Hopscotch(Leaf& leaf) : leaf_(leaf), vacant_(kEverySlot) {
  leaf.for_each_slot([this](std::size_t slot) { vacant_ &= ~(1U << slot); });
}

std::size_t Hopscotch::rank_in(std::size_t slot) const {
  // This finds the lowest four bits of the order that equal the slot.
  constexpr std::uint64_t kOnes = 0x1111111111111111;
  const std::uint64_t differences = leaf_.order ^ slot * kOnes;
  return std::countr_zero((differences - kOnes) & ~differences & 8 * kOnes) / 4;
}

void Hopscotch::move(std::size_t from, std::size_t to) {
  leaf_.order ^= (from ^ to) << 4 * rank_in(from);
  leaf_.entries[to] = std::exchange(leaf_.entries[from], {});
  vacant_ ^= 1U << from | 1U << to;
}

// This is the search for an augmenting path in a matching of keys to slots.
std::size_t Hopscotch::vacate(Slots wanted, Slots& tried) {
  if ((wanted & vacant_) != 0) return std::countr_zero(wanted & vacant_);
  Slots candidates = wanted & ~tried;
  tried |= candidates;
  for (; candidates != 0; candidates &= candidates - 1) {
    const std::size_t slot = std::countr_zero(candidates);
    const Slots own = neighbours_of(leaf_.entries[slot].key);
    // A key that is outside its neighbourhood loses nothing by moving anywhere.
    const std::size_t refuge = vacate((own >> slot & 1) != 0 ? own : kEverySlot, tried);
    if (refuge == kSlots) continue;
    move(slot, refuge);
    return slot;
  }
  return kSlots;
}

std::size_t Hopscotch::insert(std::size_t rank, const Entry& entry) {
  Slots tried = 0;
  std::size_t slot = vacate(neighbours_of(entry.key), tried);
  if (slot == kSlots) slot = std::countr_zero(vacant_);
  leaf_.entries[slot] = entry;
  vacant_ &= ~(1U << slot);
  const std::uint64_t below = ranks_below(rank);
  leaf_.order = (leaf_.order & below) | slot << 4 * rank | (leaf_.order & ~below) << 4;
  ++leaf_.count;
  return slot;
}

void Hopscotch::erase(std::size_t slot) {
  const auto take_out = [this](std::size_t from) {
    const std::size_t rank = rank_in(from);
    const std::uint64_t below = ranks_below(rank);
    leaf_.order = (leaf_.order & below) | (leaf_.order >> 4 & ~below);
    --leaf_.count;
    vacant_ |= 1U << from;
    return std::exchange(leaf_.entries[from], {});
  };
  take_out(slot);
  // A key that found no place in its neighbourhood may find one now.
  for (std::size_t rank = 0; rank < leaf_.count; ++rank) {
    const std::size_t own = leaf_.slot_at(rank);
    if ((neighbours_of(leaf_.entries[own].key) >> own & 1) == 0) insert(rank, take_out(own));
  }
}

}  // namespace hetbench::xstore
