#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>

#include "core/pattern.hpp"

namespace hetbench {

/// Returns a 64-bit checksum that tells a torn read from a whole one. Its multiplications do not
/// depend on each other, so a few cache lines take a few nanoseconds. DrTM's tables store it, so it
/// must never change.
inline std::uint64_t torn_read_checksum(std::span<const std::byte> bytes, std::uint64_t seed) {
  std::uint64_t salt = mix(seed) + bytes.size();
  std::uint64_t sum = salt;
  const auto absorb = [&](std::uint64_t first, std::uint64_t second) {
    salt += 0x9e3779b97f4a7c15;
    __extension__ const auto product =
        static_cast<unsigned __int128>(first ^ salt) * (second ^ std::rotl(salt, 29));
    // The words themselves are added too, since a factor of zero would hide the other factor.
    sum += (static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64)) +
           first + std::rotl(second, 32);
  };
  std::array<std::uint64_t, 2> words{};
  for (; bytes.size() >= sizeof words; bytes = bytes.subspan(sizeof words)) {
    std::memcpy(words.data(), bytes.data(), sizeof words);
    absorb(words[0], words[1]);
  }
  if (!bytes.empty()) {
    words = {};
    std::memcpy(words.data(), bytes.data(), bytes.size());
    absorb(words[0], words[1]);
  }
  return mix(sum);
}

}  // namespace hetbench
