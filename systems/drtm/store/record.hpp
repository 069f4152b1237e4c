#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "core/checksum.hpp"
#include "core/prefetch.hpp"
#include "systems/drtm/options.hpp"

/// A row with the words that guard it. All of it is read and written in whole words, since other
/// threads and adapters may be at it too.
namespace hetbench::drtm {

using Word [[gnu::may_alias]] = std::uint64_t;

template <class T>
T load(const T& word) {
  return __atomic_load_n(&word, __ATOMIC_ACQUIRE);
}

template <class T>
void store(T& word, std::type_identity_t<T> value) {
  __atomic_store_n(&word, value, __ATOMIC_RELEASE);
}

/// Keeps this thread's later loads behind its earlier stores, as every other thread sees them.
inline void full_fence() {
#if defined(__SANITIZE_THREAD__)
  // g++ refuses a fence under ThreadSanitizer. Changes of one common word order threads as well.
  static std::atomic<unsigned> common;
  ++common;
#else
  std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
}

/// The same for stores that were made by compare-and-swap, which on x86 is a full fence itself.
inline void fence_after_compare_swap() {
#if defined(__x86_64__)
  std::atomic_signal_fence(std::memory_order_seq_cst);
#else
  full_fence();
#endif
}

/// `bytes` is rounded up to whole words.
inline void load_words(void* to, const void* from, std::size_t bytes) {
#pragma GCC unroll 4
  for (std::size_t i = 0; i * 8 < bytes; ++i)
    static_cast<Word*>(to)[i] =
        __atomic_load_n(static_cast<const Word*>(from) + i, __ATOMIC_ACQUIRE);
}

inline void store_words(void* to, const void* from, std::size_t bytes) {
#pragma GCC unroll 4
  for (std::size_t i = 0; i * 8 < bytes; ++i)
    __atomic_store_n(static_cast<Word*>(to) + i, static_cast<const Word*>(from)[i],
                     __ATOMIC_RELEASE);
}

/// 0 is free. With its lowest bit it is a lock, and names the one transaction that holds it. Else
/// it is a lease for readers, until a time in microseconds.
namespace state {

inline constexpr int kSlotBits = 9;

constexpr std::uint64_t lock(std::size_t node, std::size_t worker, std::size_t slot,
                             std::uint64_t sequence) {
  return 1 | node << 1 | worker << 9 | slot << 19 | sequence << 28;
}
constexpr bool is_lock(std::uint64_t word) { return word % 2 != 0; }
constexpr std::size_t node_of(std::uint64_t lock) { return (lock >> 1) % txn::kMaxNodes; }
constexpr std::size_t worker_of(std::uint64_t lock) { return (lock >> 9) % kMaxWorkers; }
constexpr std::size_t slot_of(std::uint64_t lock) { return (lock >> 19) % (1U << kSlotBits); }
constexpr std::uint64_t sequence_of(std::uint64_t lock) { return lock >> 28; }

constexpr std::uint64_t lease(std::uint64_t end) { return end << 9; }
constexpr std::uint64_t end_of(std::uint64_t lease) { return lease >> 9; }

}  // namespace state

/// Whether the row is there, how often the entry has been written, and in the top 16 bits its
/// incarnation, which each insert and each delete raises.
namespace version {

constexpr bool is_present(std::uint64_t word) { return word % 2 != 0; }
constexpr std::uint64_t writes(std::uint64_t word) { return word << 16 >> 17; }
constexpr std::uint64_t updated(std::uint64_t word) { return word + 2; }
constexpr std::uint64_t reincarnated(std::uint64_t word) {
  return (word + 2 + (std::uint64_t{1} << 48)) ^ 1;
}

}  // namespace version

/// What is fetched and logged of a row. The value follows it.
struct Image {
  [[nodiscard]] std::byte* value() { return reinterpret_cast<std::byte*>(this + 1); }
  [[nodiscard]] const std::byte* value() const {
    return reinterpret_cast<const std::byte*>(this + 1);
  }
  /// occ reads without a lock, so its values are followed by this.
  [[nodiscard]] std::uint64_t checksum(std::size_t value_size) const {
    const std::span bytes(reinterpret_cast<const std::byte*>(this), sizeof(Image) + value_size);
    return torn_read_checksum(bytes, 0);
  }
  [[nodiscard]] Word& word_at(std::size_t offset) {
    return *reinterpret_cast<Word*>(value() + offset);
  }

  Key key = 0;
  std::uint64_t version = 0;
};

/// Entries never move and are never put to another use, so a stale place does no harm.
struct Entry {
  std::uint64_t state;
  std::uint64_t handshake;  ///< The lock of the node's own CPUs, with Locking::kHandshake.
  Image image;
};

/// Entries count from 1, and 0 is none.
using EntryId = std::uint32_t;

/// A part of an index in which a search found nothing more. An insert there changes the word.
struct Witness {
  const std::uint32_t* word = nullptr;
  std::uint32_t seen = 0;
};

/// A transaction's own insert is no phantom to it.
inline bool follow_insert(std::span<Witness> witnesses, const std::uint32_t& word,
                          std::uint32_t before, std::uint32_t after) {
  bool witnessed = false;
  for (Witness& witness : witnesses) {
    if (witness.word != &word || witness.seen != before) continue;
    witness.seen = after;
    witnessed = true;
  }
  return witnessed;
}

/// In place of the entry that has the key: the index has no room.
inline constexpr EntryId kIndexFull = UINT32_MAX;

}  // namespace hetbench::drtm
