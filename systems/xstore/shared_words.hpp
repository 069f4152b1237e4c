#pragma once

#include <array>
#include <bit>
#include <cstdint>

/// The server's threads read nodes without a lock while another thread changes them. Both sides
/// therefore go word by word, with atomic accesses.
namespace hetbench::xstore {

using SharedWord [[gnu::may_alias]] = std::uint64_t;

/// Copies an object that a writer may be changing. Only each word by itself is certain to be whole.
template <class T>
[[gnu::always_inline]] inline T current(const T& shared) {
  const auto* const from = reinterpret_cast<const SharedWord*>(&shared);
  std::array<std::uint64_t, sizeof(T) / sizeof(SharedWord)> words;
#pragma GCC unroll 4
  for (std::size_t word = 0; word < words.size(); ++word)
    words[word] = __atomic_load_n(from + word, __ATOMIC_ACQUIRE);
  return std::bit_cast<T>(words);
}

/// Stores the words that differ, from the last to the first, so a node's checksum changes last.
template <class T>
void publish(T& shared, const T& draft) {
  static_assert(sizeof(T) % sizeof(SharedWord) == 0);
  auto* const words = reinterpret_cast<SharedWord*>(&shared);
  const auto* const wanted = reinterpret_cast<const SharedWord*>(&draft);
#pragma GCC unroll 4
  for (std::size_t word = sizeof(T) / sizeof(SharedWord); word-- > 0;) {
    if (words[word] != wanted[word]) __atomic_store_n(&words[word], wanted[word], __ATOMIC_RELEASE);
  }
}

}  // namespace hetbench::xstore
