#include "systems/xstore/nodes.hpp"

#include <bit>

#include <hetbench/units.hpp>

#include "systems/xstore/fences.hpp"

namespace hetbench::xstore {
namespace {

/// Returns enough leaves that inserts in any order fill the room without any packing of leaves.
std::uint64_t leaves_for(const ServerOptions& options, std::uint64_t keys) {
  // A loaded leaf splits once its free slots are used. After that a split takes 8 inserts.
  const std::uint64_t loaded = std::max<std::uint64_t>((keys + options.fill - 1) / options.fill, 1);
  const std::uint64_t until_split = kSlots + 1 - options.fill;
  const std::uint64_t early =
      until_split < kSlots / 2 ? std::min(loaded, options.room / until_split) : 0;
  // One more leaf makes up for the rounding, and packing needs another to split into.
  return loaded + early + (options.room - early * until_split) / (kSlots / 2) + 2;
}

}  // namespace

Layout plan_layout(const ServerOptions& options, std::uint64_t keys, std::uint64_t heap_bytes) {
  const std::uint64_t leaves = leaves_for(options, keys);
  if (leaves >= kMaxLeaves) {
    throw InputError(
        "{} keys with room for {} more need over {} leaves; lower room, or use more servers", keys,
        options.room, kMaxLeaves);
  }
  // Every inner node but the last of its level is at least half full. A client that has missed more
  // changes than the ring holds reads all fences, which takes at most four times the ring's bytes.
  Layout layout{.max_inners = leaves / (kSlots / 2 - 1) + 32,
                .max_leaves = leaves,
                .max_changes = std::bit_ceil(std::max<std::uint64_t>(leaves / 8, 256)),
                .max_value = options.max_value,
                .first_key = options.first_key,
                .last_key = options.last_key};
  layout.changes = round_up(Layout::low_key_at(leaves), kCacheLine);
  layout.inners = round_up(layout.changes + layout.max_changes * sizeof(FenceChange), kInnerStride);
  layout.leaves = layout.inners + layout.max_inners * kInnerStride;
  layout.key_rows = round_up(layout.leaves + leaves * sizeof(Leaf), kCacheLine);
  layout.heap =
      round_up(layout.key_rows + (options.key_rows ? leaves * sizeof(LeafKeys) : 0), kCacheLine);
  layout.size = layout.heap + round_up(heap_bytes, kHeapUnit);
  return layout;
}

}  // namespace hetbench::xstore
