#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

#include <hetbench/xstore.hpp>

#include "core/checksum.hpp"
#include "core/prefetch.hpp"

/// These are the nodes of the XTree, which a server keeps in registered memory (section 5.1 of the
/// paper). A reader may get any mixture of old and new bytes, so each part can be checked by
/// itself. docs/internals/xstore-tree.md says why that makes reads linearizable.
namespace hetbench::xstore {

using InnerId = std::uint32_t;

inline constexpr std::size_t kSlots = 16;
/// A key's neighbourhood is this many slots in a row.
inline constexpr std::size_t kNeighbours = 5;
inline constexpr std::size_t kMaxInline = 8;
/// The paper's translation table has 31 bits for the number of a leaf.
inline constexpr std::size_t kMaxLeaves = std::size_t{1} << 31;
inline constexpr std::size_t kHeapUnit = 16;

template <class T>
Bytes bytes_of(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}

/// Adds a word to a hash with one multiplication, whose two halves are folded together.
inline std::uint64_t absorb(std::uint64_t hash, std::uint64_t word) {
  __extension__ const auto product =
      static_cast<unsigned __int128>(hash ^ word) * 0xd6e8feb86659fd93;
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
}
inline constexpr std::uint64_t kEmptyHash = 0x9e3779b97f4a7c15;

/// A cell holds a value of up to 8 bytes, or the place of a longer one. Its tag has 60 bits of the
/// checksum of key and value. So a cell that is torn, or now another key's, or whose block has been
/// reused, vouches for nothing. A cell of all zeros is vacant.
class Cell {
 public:
  Cell() = default;
  /// `heap_offset` is where a longer value lies.
  Cell(Key key, Bytes value, std::uint64_t heap_offset) {
    if (value.size() <= kMaxInline) {
      word_ = word_of(value);
      tag_ = inline_tag(key, word_, value.size());
    } else {
      word_ = heap_offset / kHeapUnit << kLengthBits | value.size();
      tag_ = heap_tag(key, value);
    }
  }

  [[nodiscard]] bool is_vacant() const { return tag_ == 0; }
  [[nodiscard]] bool is_in_heap() const { return form() == kInHeap; }
  [[nodiscard]] std::size_t length() const {
    return is_in_heap() ? word_ % (1U << kLengthBits) : form() - 1;
  }
  [[nodiscard]] std::uint64_t heap_offset() const { return (word_ >> kLengthBits) * kHeapUnit; }

  /// Returns whether the cell is whole and itself holds the value of this key.
  [[nodiscard]] bool holds_value_of(Key key) const {
    const std::size_t bytes = form() - 1;
    return bytes <= kMaxInline && tag_ == inline_tag(key, word_, bytes);
  }
  /// The cell must hold its value itself.
  [[nodiscard]] Bytes inline_value() const { return {bytes_of(word_).data(), form() - 1}; }
  /// Returns whether a value that was read from the heap is the one that this cell names.
  [[nodiscard]] bool vouches_for(Key key, Bytes value) const {
    return tag_ == heap_tag(key, value);
  }

 private:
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
    return (absorb(absorb(kEmptyHash, key) + length, word) & ~kInHeap) | (length + 1);
  }
  static std::uint64_t heap_tag(Key key, Bytes value) {
    return torn_read_checksum(value, key) | kInHeap;
  }

  [[nodiscard]] std::uint64_t form() const { return tag_ % 16; }

  std::uint64_t word_ = 0;
  std::uint64_t tag_ = 0;
};

/// An entry proves by itself that its key is present, wherever it was read.
struct Entry {
  Key key = 0;
  Cell cell;
};

/// A leaf keeps a key in its neighbourhood if it can (hopscotch hashing), so a get reads only that
/// at first. A key that is not there may still be elsewhere in the leaf.
using Neighbourhood = std::array<Entry, kNeighbours>;

/// Returns the first slot of a key's neighbourhood. It lies around the slot that the key hashes to.
inline std::size_t first_neighbour(Key key) {
  constexpr std::size_t kReach = kNeighbours / 2;
  return std::clamp<std::size_t>(mix(key) % kSlots, kReach, kSlots - 1 - kReach) - kReach;
}

/// Returns the place of the key among some entries, or their number if it is not there.
template <std::size_t kCount>
std::size_t place_among(std::span<const Entry, kCount> entries, Key key) {
  // This avoids a branch, which would be mispredicted once in every search.
  std::uint32_t matches = 1U << kCount;
#pragma GCC unroll 16
  for (std::size_t place = 0; place < kCount; ++place) {
    const Key difference = (entries[place].key ^ key) | Key{entries[place].cell.is_vacant()};
    matches |= std::uint32_t{difference == 0} << place;
  }
  return std::countr_zero(matches);
}

/// Leaves and inner nodes both begin with this. A node owns the keys from `low` to `high`, both
/// included. Nodes are freed and reused, so a reader trusts only the range, and never the number.
struct NodeHeader {
  [[nodiscard]] bool owns(Key key) const { return low <= key && key <= high; }
  [[nodiscard]] bool is_free() const { return low > high; }
  /// Returns whether `next` is nearer to the key's owner than this node is.
  [[nodiscard]] bool leads_to(Key key) const { return key > high || is_free(); }
  [[nodiscard]] const NodeHeader& header() const { return *this; }
  void set_free(std::uint32_t heir) {
    next = heir;
    low = kMaxKey;
    high = 0;
  }

  std::uint64_t checksum = 0;
  /// This is the right sibling, unless `high` is kMaxKey. In a free node it is the node that took
  /// over its keys.
  std::uint32_t next = 0;
  std::uint32_t count : 8 = 0;
  /// This is a leaf's incarnation, or an inner node's level.
  std::uint32_t stamp : 24 = 0;
  Key low = 0;
  Key high = kMaxKey;
};

struct LeafHeader : NodeHeader {
  /// It rises whenever the range changes, so that a translation table can tell that it is stale.
  [[nodiscard]] std::uint32_t incarnation() const { return stamp; }
  [[nodiscard]] std::size_t slot_at(std::size_t rank) const { return (order >> 4 * rank) % kSlots; }

  /// Each four bits are the slot of one key, from the lowest key up, so no scan has to sort.
  std::uint64_t order = 0;
};

/// This is what a whole leaf and its row of keys have in common. `Self` has key_in(slot).
template <class Self>
struct KeyList : LeafHeader {
  /// The checksum covers the header and the keys that it lists, but no value.
  [[nodiscard]] std::uint64_t expected_checksum() const {
    std::uint64_t hash = absorb(absorb(absorb(kEmptyHash, order), low), high);
    hash = absorb(hash, std::uint64_t{next} << 32 | std::uint64_t{stamp} << 8 | count);
    // The keys' multiplications do not wait for each other, and the salt ties each to its rank.
    std::uint64_t salt = 0;
    for_each_slot([&](std::size_t slot) { hash += absorb(salt += kEmptyHash, key_in(slot)); });
    return hash;
  }
  [[nodiscard]] bool is_whole() const { return count <= kSlots && checksum == expected_checksum(); }

  [[nodiscard]] Key key_at(std::size_t rank) const { return key_in(slot_at(rank)); }
  /// Returns the number of keys below this one.
  [[nodiscard]] std::size_t rank_of(Key key) const {
    std::size_t rank = 0;
    for_each_slot([&](std::size_t slot) { rank += key_in(slot) < key ? 1 : 0; });
    return rank;
  }
  /// The result is empty unless the header lists the key. It is safe to call on a torn read.
  [[nodiscard]] std::optional<std::size_t> slot_of(Key key) const {
    const std::size_t rank = rank_of(key);
    if (rank >= std::min<std::size_t>(count, kSlots) || key_at(rank) != key) return std::nullopt;
    return slot_at(rank);
  }
  /// Calls `visit(slot)` for each key, from the lowest up.
  template <class Visitor>
  [[gnu::always_inline]] void for_each_slot(const Visitor& visit) const {
    std::uint64_t slots = order;
    for (std::size_t left = count; left > 0; --left, slots /= kSlots) visit(slots % kSlots);
  }

 private:
  friend Self;

  KeyList() = default;

  [[nodiscard]] Key key_in(std::size_t slot) const {
    return static_cast<const Self*>(this)->key_in(slot);
  }
};

/// This is a leaf without its values, with the keys in a row as the paper has them.
struct LeafKeys : KeyList<LeafKeys> {
  [[nodiscard]] Key key_in(std::size_t slot) const { return keys[slot]; }

  std::array<Key, kSlots> keys{};
};

struct Leaf : KeyList<Leaf> {
  [[nodiscard]] Key key_in(std::size_t slot) const { return entries[slot].key; }
  [[nodiscard]] LeafKeys key_row() const {
    LeafKeys row;
    static_cast<LeafHeader&>(row) = static_cast<const LeafHeader&>(*this);
    std::ranges::transform(entries, row.keys.begin(), &Entry::key);
    return row;
  }

  std::array<Entry, kSlots> entries{};
};
static_assert(sizeof(LeafKeys) == 168 && sizeof(Leaf) == kLeafBytes);

/// keys[i] is the lowest key of children[i], in order. Unused keys are kMaxKey.
struct Inner : NodeHeader {
  [[nodiscard]] std::uint64_t expected_checksum() const {
    return torn_read_checksum(bytes_of(*this).subspan(sizeof checksum), 0);
  }
  [[nodiscard]] bool is_whole() const { return checksum == expected_checksum() && count <= kSlots; }
  /// The parents of leaves have level 1.
  [[nodiscard]] std::size_t level() const { return stamp; }
  /// The node must not be free.
  [[nodiscard]] std::size_t slot_for(Key key) const {
    std::size_t slot = 0;
    for (std::size_t i = 1; i < kSlots; ++i) slot += keys[i] <= key ? 1 : 0;
    return std::min<std::size_t>(slot, count - 1);
  }

  std::array<Key, kSlots> keys{};
  std::array<std::uint32_t, kSlots> children{};
};
inline constexpr std::size_t kInnerStride = 256;
/// The root keeps its place as the tree grows and shrinks.
inline constexpr InnerId kRoot = 0;

inline std::uint64_t inner_at(const Layout& layout, InnerId inner) {
  return layout.inners + std::uint64_t{inner} * kInnerStride;
}

inline std::uint64_t entry_at(const Layout& layout, LeafId leaf, std::size_t slot) {
  return layout.leaf_at(leaf) + sizeof(LeafHeader) + slot * sizeof(Entry);
}

inline std::uint64_t cell_at(const Layout& layout, LeafId leaf, std::size_t slot) {
  return entry_at(layout, leaf, slot) + sizeof(Key);
}

inline bool has_key_rows(const Layout& layout) { return layout.key_rows < layout.heap; }

inline std::uint64_t key_row_at(const Layout& layout, LeafId leaf) {
  return layout.key_rows + std::uint64_t{leaf} * sizeof(LeafKeys);
}

/// Check this before reading a value from the heap, since a torn cell may point anywhere.
inline bool heap_holds(const Layout& layout, const Cell& cell) {
  return cell.is_in_heap() && cell.length() > kMaxInline && cell.length() <= layout.max_value &&
         cell.heap_offset() + cell.length() <= layout.size - layout.heap;
}

/// Plans the region of a server that is loaded with so many keys. Throws InputError.
Layout plan_layout(const ServerOptions& options, std::uint64_t keys, std::uint64_t heap_bytes);

}  // namespace hetbench::xstore
