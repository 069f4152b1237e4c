#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include <hetbench/fabric.hpp>

#include "core/checksum.hpp"
#include "core/prefetch.hpp"

/// What a server keeps in registered memory. A reader may get any mixture of old and new bytes, so
/// everything here can be checked by itself.
namespace hetbench::xstore {

using Key = std::uint64_t;
using Bytes = std::span<const std::byte>;
using LeafId = std::uint32_t;
using InnerId = std::uint32_t;

inline constexpr Key kMaxKey = UINT64_MAX;
inline constexpr std::size_t kSlots = 16;
inline constexpr std::size_t kMaxInline = 8;
inline constexpr std::size_t kMaxValue = std::size_t{1} << 20;
/// The paper's translation table has 31 bits for one.
inline constexpr std::size_t kMaxLeaves = std::size_t{1} << 31;
inline constexpr std::size_t kHeapUnit = 16;

template <class T>
Bytes bytes_of(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}

/// A value of up to 8 bytes, or the place of a longer one, with 44 bits of the checksum of key and
/// value. So a cell that is torn, or now another key's, or whose block has been reused, vouches for
/// nothing. All zero, it is vacant.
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

  /// Absent unless the cell is whole and itself holds the value of this key.
  [[nodiscard]] std::optional<Bytes> inline_value(Key key) const {
    if (length() > kMaxInline || tag() != inline_tag(key, word(), length())) return std::nullopt;
    return Bytes(bytes_.data(), length());
  }
  /// For a value that was read from the heap.
  [[nodiscard]] bool vouches_for(Key key, Bytes value) const {
    return tag() == heap_tag(key, value);
  }

 private:
  static constexpr std::size_t kTagBytes = 6;
  static constexpr int kLengthBits = 24;
  /// The low four bits of the tag: 0 if vacant, the length plus 1, or this.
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

/// What leaves and inner nodes begin with. A node owns the keys from `low` to `high`, both
/// included. Nodes are never freed or merged, and a split moves keys only to a new right sibling.
struct NodeKeys {
  [[nodiscard]] std::uint64_t expected_checksum() const {
    return torn_read_checksum(bytes_of(*this).subspan(sizeof checksum), 0);
  }
  [[nodiscard]] bool owns(Key key) const { return low <= key && key <= high; }

  std::uint64_t checksum = 0;
  std::uint32_t next = 0;  ///< The right sibling, unless `high` is kMaxKey.
  std::uint32_t count : 8 = 0;
  /// Of a leaf its incarnation, which each split raises. Of an inner node its level: 1 above
  /// leaves.
  std::uint32_t stamp : 24 = 0;
  Key low = 0;
  Key high = kMaxKey;
  std::array<Key, kSlots> keys{};
};

/// A leaf without its values. The keys are in no order.
struct LeafKeys : NodeKeys {
  [[nodiscard]] bool is_whole() const { return checksum == expected_checksum() && count <= kSlots; }
  [[nodiscard]] std::optional<std::size_t> slot_of(Key key) const {
    // Without a branch, which would be mispredicted once in every search.
    std::size_t found = kSlots;
#pragma GCC unroll 16
    for (std::size_t slot = kSlots; slot-- > 0;) found = keys[slot] == key ? slot : found;
    return found < std::min<std::size_t>(count, kSlots) ? std::optional(found) : std::nullopt;
  }
  /// The slots in order of key; `count` of them are set.
  [[nodiscard]] std::array<std::uint8_t, kSlots> sorted_slots() const;
};

struct Leaf : LeafKeys {
  std::array<Cell, kSlots> cells{};
};
static_assert(sizeof(LeafKeys) == 160 && sizeof(Leaf) == 384);

/// keys[i] is the lowest key of children[i], in order. Unused keys are kMaxKey.
struct Inner : NodeKeys {
  [[nodiscard]] std::uint64_t expected_checksum() const {
    return torn_read_checksum(bytes_of(*this).subspan(sizeof checksum), 0);
  }
  [[nodiscard]] bool is_whole() const { return checksum == expected_checksum() && count <= kSlots; }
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

/// Where things are in one server's region. Send it as bytes.
struct Layout {
  /// A 64-bit word: the number of leaves so far.
  static constexpr std::uint64_t kLeafCountAt = 0;

  /// The lowest key of each leaf, which never changes. Leaves are numbered as they are made, so the
  /// entries past those that a client knows are the splits that it has missed.
  [[nodiscard]] static std::uint64_t low_key_at(std::uint64_t leaf) {
    return 64 + leaf * sizeof(Key);
  }
  [[nodiscard]] std::uint64_t inner_at(InnerId inner) const {
    return inners + std::uint64_t{inner} * kInnerStride;
  }
  [[nodiscard]] std::uint64_t leaf_at(LeafId leaf) const {
    return leaves + std::uint64_t{leaf} * sizeof(Leaf);
  }
  [[nodiscard]] std::uint64_t cell_at(LeafId leaf, std::size_t slot) const {
    return leaf_at(leaf) + sizeof(LeafKeys) + slot * sizeof(Cell);
  }
  /// A torn cell may point anywhere.
  [[nodiscard]] bool heap_holds(const Cell& cell) const {
    return cell.is_in_heap() && cell.length() > kMaxInline && cell.length() <= max_value &&
           cell.heap_offset() + cell.length() <= size - heap;
  }

  static Layout plan(std::uint64_t max_leaves, std::uint64_t heap_bytes);

  std::uint64_t inners = 0;
  std::uint64_t leaves = 0;
  std::uint64_t heap = 0;
  std::uint64_t size = 0;
  std::uint64_t max_inners = 0;
  std::uint64_t max_leaves = 0;
  std::uint64_t max_value = 0;
  Key first_key = 0;  ///< The server has those from here to the next server's first.
  Key last_key = kMaxKey;
  fabric::RemoteRegion region;
};

}  // namespace hetbench::xstore
