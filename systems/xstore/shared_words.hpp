#pragma once

#include <array>
#include <bit>
#include <cstdint>

/// The server's threads read nodes without a lock while another thread changes them. Both sides
/// therefore go word by word, with atomic accesses.
namespace hetbench::xstore {

using SharedWord [[gnu::may_alias]] = std::uint64_t;

inline constexpr std::size_t kWordBytes = 8;
template <class T>
inline constexpr std::size_t kWordsOf = sizeof(T) / kWordBytes;

/// Copies an object that a writer may be changing. Only each word by itself is certain to be whole.
template <class T>
[[gnu::always_inline]] inline T current(const T& shared) {
  const auto* const from = reinterpret_cast<const SharedWord*>(&shared);
  std::array<std::uint64_t, kWordsOf<T>> words;
#pragma GCC unroll 16
  for (std::size_t word = 0; word < kWordsOf<T>; ++word)
    words[word] = __atomic_load_n(from + word, __ATOMIC_ACQUIRE);
  return std::bit_cast<T>(words);
}

/// Stores the words from the last to the first, so a node's checksum changes last.
template <class T>
void publish(T& shared, const T& draft) {
  static_assert(sizeof(T) % kWordBytes == 0);
  auto* const words = reinterpret_cast<SharedWord*>(&shared);
  const auto* const wanted = reinterpret_cast<const SharedWord*>(&draft);
#pragma GCC unroll 8
  for (std::size_t left = kWordsOf<T>; left > 0; --left)
    __atomic_store_n(&words[left - 1], wanted[left - 1], __ATOMIC_RELEASE);
}

}  // namespace hetbench::xstore
