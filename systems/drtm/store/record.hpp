#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include <hetbench/drtm.hpp>

#include "core/checksum.hpp"
#include "core/prefetch.hpp"

// This file describes a row and the words that guard it. All of it is read and written in whole
// words, since other threads and adapters may be using it too.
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

/// Keeps later loads behind earlier compare-and-swaps. On x86 each of those is a full fence itself.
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

/// A row's state word is 0 while the row is free. If its lowest bit is set it is an exclusive lock,
/// and names the transaction that holds it. Otherwise it is a lease that readers share, and gives
/// the lease's end in microseconds.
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

/// The lowest bit of a version word says whether the row is present, and the next 47 count the
/// writes to its entry, including inserts and erases.
///
/// The top 16 say how many words at the start of the value have changed since the row was loaded.
/// Only those are logged, installed and flushed. The number never falls while the row is present,
/// so a row's last record has all its changes, and the logs can be redone in any order.
namespace version {

/// This is the version of a row that has been loaded.
inline constexpr std::uint64_t kLoaded = 3;

constexpr bool is_present(std::uint64_t word) { return word % 2 != 0; }
constexpr std::uint64_t writes(std::uint64_t word) { return word << 16 >> 17; }
constexpr std::size_t changed_words(std::uint64_t word) { return word >> 48; }
constexpr std::uint64_t with_changed_words(std::uint64_t word, std::size_t words) {
  return word << 16 >> 16 | std::uint64_t{words} << 48;
}
constexpr std::uint64_t updated(std::uint64_t word, std::size_t changed) {
  return with_changed_words(word + 2, changed);
}
constexpr std::uint64_t inserted(std::uint64_t word, std::size_t words) {
  return updated(word, words) | 1;
}
constexpr std::uint64_t erased(std::uint64_t word) { return updated(word, 0) & ~std::uint64_t{1}; }

}  // namespace version

/// An image is the part of a row that is fetched and logged. The row's value follows this struct.
struct Image {
  [[nodiscard]] std::byte* value() { return reinterpret_cast<std::byte*>(this + 1); }
  [[nodiscard]] const std::byte* value() const {
    return reinterpret_cast<const std::byte*>(this + 1);
  }
  /// With Checksums::kOnHashedRows, this word is stored after the value.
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

/// Entries never move and are never put to another use, so a stale location does no harm.
struct Entry {
  std::uint64_t state;
  std::uint64_t handshake;  ///< With Locking::kHandshake, the node's own CPUs lock this word.
  Image image;
};

/// Entries count from 1, and 0 is none.
using EntryId = std::uint32_t;

/// The version of a bucket or leaf that a transaction has searched. An insert there changes it, so
/// validating it keeps phantoms out.
struct IndexVersion {
  const std::uint32_t* word = nullptr;
  std::uint32_t seen = 0;
};

/// Moves the versions that a transaction has noted past its own insert, which is no phantom to it.
/// Returns whether it had searched that bucket or leaf.
inline bool follow_insert(std::span<IndexVersion> index_versions, const std::uint32_t& word,
                          std::uint32_t before, std::uint32_t after) {
  bool was_searched = false;
  for (IndexVersion& searched : index_versions) {
    if (searched.word != &word || searched.seen != before) continue;
    searched.seen = after;
    was_searched = true;
  }
  return was_searched;
}

/// link() returns this instead of an entry if the index has no room.
inline constexpr EntryId kIndexFull = UINT32_MAX;

}  // namespace hetbench::drtm
