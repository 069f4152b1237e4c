#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

#include <hetbench/xstore.hpp>

#include "core/checksum.hpp"
#include "core/prefetch.hpp"

/// These are the nodes of the XTree, which a server keeps in registered memory (section 5.1 of the
/// paper). A reader may get any mixture of old and new bytes, so each part can be checked by
/// itself.
namespace hetbench::xstore {

using InnerId = std::uint32_t;

inline constexpr std::size_t kSlots = 16;
inline constexpr std::size_t kMaxInline = 8;
/// The paper's translation table has 31 bits for the number of a leaf.
inline constexpr std::size_t kMaxLeaves = std::size_t{1} << 31;
inline constexpr std::size_t kHeapUnit = 16;

template <class T>
Bytes bytes_of(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}

/// A cell holds a value of up to 8 bytes, or the place of a longer one, with 44 bits of the
/// checksum of key and value. So a cell that is torn, or now another key's, or whose block has been
/// reused, vouches for nothing. A cell of all zeros is vacant.
class Cell {
 public:
  Cell() = default;
  /// `heap_offset` is where a longer value lies.
  Cell(Key key, Bytes value, std::uint64_t heap_offset) {
    const bool small = value.size() <= kMaxInline;
    std::uint64_t word = heap_offset / kHeapUnit << kLengthBits | value.size();
    if (small) word = word_of(value);
    const std::uint64_t tag = small ? inline_tag(key, word, value.size()) : heap_tag(key, value);
    std::memcpy(bytes_.data(), &word, sizeof word);
    std::memcpy(bytes_.data() + sizeof word, &tag, kTagBytes);
  }

  [[nodiscard]] bool is_in_heap() const { return form() == kInHeap; }
  [[nodiscard]] std::size_t length() const {
    return is_in_heap() ? word() % (1U << kLengthBits) : form() - 1;
  }
  [[nodiscard]] std::uint64_t heap_offset() const { return (word() >> kLengthBits) * kHeapUnit; }

  /// The result is empty unless the cell is whole and itself holds the value of this key.
  [[nodiscard]] std::optional<Bytes> inline_value(Key key) const {
    if (length() > kMaxInline || tag() != inline_tag(key, word(), length())) return std::nullopt;
    return Bytes(bytes_.data(), length());
  }
  /// Returns whether a value that was read from the heap is the one that this cell names.
  [[nodiscard]] bool vouches_for(Key key, Bytes value) const {
    return tag() == heap_tag(key, value);
  }

 private:
  static constexpr std::size_t kTagBytes = 6;
  static constexpr int kLengthBits = 24;
  /// The low four bits of the tag are this, the length of an inline value plus 1, or 0 if vacant.
  static constexpr std::uint64_t kInHeap = 15;

  static std::uint64_t word_of(Bytes value) {
    std::uint64_t word = 0;
    if (value.size() == sizeof word) {
      std::memcpy(&word, value.data(), sizeof word);
    } else {
      std::ranges::copy(value, reinterpret_cast<std::byte*>(&word));
    }
    return word;
  }
  static std::uint64_t inline_tag(Key key, std::uint64_t word, std::size_t length) {
    return mix(mix(key) ^ (word + length * 0xd6e8feb86659fd93)) >> 20 << 4 | (length + 1);
  }
  static std::uint64_t heap_tag(Key key, Bytes value) {
    return torn_read_checksum(value, key) >> 20 << 4 | kInHeap;
  }

  [[nodiscard]] std::uint64_t word() const {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes_.data(), sizeof word);
    return word;
  }
  [[nodiscard]] std::uint64_t tag() const {
    std::uint64_t last = 0;
    std::memcpy(&last, bytes_.data() + kTagBytes, sizeof last);
    return last >> 16;
  }
  [[nodiscard]] std::uint64_t form() const { return static_cast<std::uint64_t>(bytes_[8]) % 16; }

  std::array<std::byte, 8 + kTagBytes> bytes_{};
};

/// Leaves and inner nodes both begin with this. A node owns the keys from `low` to `high`, both
/// included. Nodes are never freed or merged, and a split moves keys only to a new right sibling.
struct NodeKeys {
  [[nodiscard]] std::uint64_t expected_checksum() const {
    return torn_read_checksum(bytes_of(*this).subspan(sizeof checksum), 0);
  }
  [[nodiscard]] bool owns(Key key) const { return low <= key && key <= high; }

  std::uint64_t checksum = 0;
  std::uint32_t next = 0;  ///< This is the right sibling, unless `high` is kMaxKey.
  std::uint32_t count : 8 = 0;
  /// This is a leaf's incarnation, or an inner node's level.
  std::uint32_t stamp : 24 = 0;
  Key low = 0;
  Key high = kMaxKey;
  std::array<Key, kSlots> keys{};
};

/// This is a leaf without its values. The keys are in no order.
struct LeafKeys : NodeKeys {
  /// Each split raises it, so that a translation table can tell that it is stale.
  [[nodiscard]] std::uint32_t incarnation() const { return stamp; }
  [[nodiscard]] bool is_whole() const { return checksum == expected_checksum() && count <= kSlots; }
  [[nodiscard]] std::optional<std::size_t> slot_of(Key key) const {
    // This avoids a branch, which would be mispredicted once in every search.
    std::size_t found = kSlots;
#pragma GCC unroll 16
    for (std::size_t slot = kSlots; slot-- > 0;) found = keys[slot] == key ? slot : found;
    return found < std::min<std::size_t>(count, kSlots) ? std::optional(found) : std::nullopt;
  }
  /// Returns the slots in order of key. Only the first `count` are set.
  [[nodiscard]] std::array<std::uint8_t, kSlots> sorted_slots() const;
};

struct Leaf : LeafKeys {
  std::array<Cell, kSlots> cells{};
};
static_assert(sizeof(LeafKeys) == 160 && sizeof(Leaf) == kLeafBytes);

/// keys[i] is the lowest key of children[i], in order. Unused keys are kMaxKey.
struct Inner : NodeKeys {
  [[nodiscard]] std::uint64_t expected_checksum() const {
    return torn_read_checksum(bytes_of(*this).subspan(sizeof checksum), 0);
  }
  [[nodiscard]] bool is_whole() const { return checksum == expected_checksum() && count <= kSlots; }
  /// The parents of leaves have level 1.
  [[nodiscard]] std::size_t level() const { return stamp; }
  [[nodiscard]] std::size_t slot_for(Key key) const {
    std::size_t slot = 0;
    for (std::size_t i = 1; i < kSlots; ++i) slot += keys[i] <= key ? 1 : 0;
    return std::min<std::size_t>(slot, count - 1);
  }

  std::array<std::uint32_t, kSlots> children{};
};
inline constexpr std::size_t kInnerStride = 256;
/// The root keeps its place as the tree grows.
inline constexpr InnerId kRoot = 0;

inline std::uint64_t inner_at(const Layout& layout, InnerId inner) {
  return layout.inners + std::uint64_t{inner} * kInnerStride;
}

inline std::uint64_t cell_at(const Layout& layout, LeafId leaf, std::size_t slot) {
  return layout.leaf_at(leaf) + sizeof(LeafKeys) + slot * sizeof(Cell);
}

/// Check this before reading a value from the heap, since a torn cell may point anywhere.
inline bool heap_holds(const Layout& layout, const Cell& cell) {
  return cell.is_in_heap() && cell.length() > kMaxInline && cell.length() <= layout.max_value &&
         cell.heap_offset() + cell.length() <= layout.size - layout.heap;
}

Layout plan_layout(std::uint64_t max_leaves, std::uint64_t heap_bytes);

}  // namespace hetbench::xstore
