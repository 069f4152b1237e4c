#pragma once

#include <hetbench/kernel.hpp>

/// mlx5's work requests and completions as little-endian words. Its own fields are big-endian.
namespace hetbench::gicc::mlx5 {

inline constexpr std::uint32_t kBlockBytes = 64;
enum class Opcode : std::uint32_t { kNothing = 0x00, kWrite = 0x08, kRead = 0x10 };
inline constexpr std::uint32_t kAskForCompletion = 0x08;
inline constexpr std::uint32_t kInline = 0x80000000;
inline constexpr std::uint32_t kSucceeded = 0;
inline constexpr std::uint32_t kNeverWritten = 15;

HETBENCH_PORTABLE std::uint32_t swapped(std::uint32_t value) {
  return value << 24 | (value & 0xff00) << 8 | (value >> 8 & 0xff00) | value >> 24;
}

/// Two fields of four bytes.
HETBENCH_PORTABLE std::uint64_t pair(std::uint32_t first, std::uint32_t second) {
  return swapped(first) | std::uint64_t{swapped(second)} << 32;
}

HETBENCH_PORTABLE std::uint64_t wide(std::uint64_t value) {
  return pair(static_cast<std::uint32_t>(value >> 32), static_cast<std::uint32_t>(value));
}

/// The adapter counts in 16 bits.
HETBENCH_PORTABLE std::uint32_t short_index(std::uint64_t index) {
  return static_cast<std::uint32_t>(index & 0xffff);
}

/// A request is two to three segments of 16 bytes, of which this is the first.
HETBENCH_PORTABLE void set_control(std::uint64_t* words, std::uint64_t index, Opcode opcode,
                                   std::uint32_t queue, bool signalled) {
  const std::uint32_t segments = opcode == Opcode::kNothing ? 1 : 3;
  words[0] =
      pair(short_index(index) << 8 | static_cast<std::uint32_t>(opcode), queue << 8 | segments);
  words[1] = pair(signalled ? kAskForCompletion : 0, 0);
}

HETBENCH_PORTABLE void set_remote(std::uint64_t* words, std::uint64_t address, std::uint32_t key) {
  words[2] = wide(address);
  words[3] = pair(key, 0);
}

/// Never with 0 bytes, which the adapter reads as 2 GiB.
HETBENCH_PORTABLE void set_local(std::uint64_t* words, std::uint64_t address, std::uint32_t bytes,
                                 std::uint32_t key) {
  words[4] = pair(bytes, key);
  words[5] = wide(address);
}

/// In place of set_local(). The value travels as it lies in memory.
HETBENCH_PORTABLE void set_inline(std::uint64_t* words, std::uint64_t value) {
  words[4] = swapped(kInline | 8) | value << 32;
  words[5] = value >> 32;
}

HETBENCH_PORTABLE std::uint32_t record_of(std::uint64_t next) { return swapped(short_index(next)); }

HETBENCH_PORTABLE std::uint64_t doorbell_of(std::uint64_t next, std::uint32_t queue) {
  return pair(short_index(next) << 8, queue << 8);
}

HETBENCH_PORTABLE std::uint32_t completion_record_of(std::uint64_t consumed) {
  return swapped(static_cast<std::uint32_t>(consumed & 0xffffff));
}

/// The last word of a completion entry.
struct Ending {
  [[nodiscard]] HETBENCH_PORTABLE std::uint32_t outcome() const {
    return static_cast<std::uint32_t>(word >> 60);
  }
  /// Whether it is entry number `consumed`, and not what an earlier lap of the ring left.
  [[nodiscard]] HETBENCH_PORTABLE bool is_new(std::uint64_t consumed, std::uint32_t entries) const {
    return outcome() != kNeverWritten && ((word >> 56 & 1) != 0) == ((consumed & entries) != 0);
  }
  [[nodiscard]] HETBENCH_PORTABLE std::uint32_t request() const {
    return swapped(static_cast<std::uint32_t>(word >> 32)) >> 16;
  }

  std::uint64_t word;
};

/// From the word before that.
HETBENCH_PORTABLE std::uint32_t syndrome_in(std::uint64_t word) {
  return static_cast<std::uint32_t>(word >> 56);
}

}  // namespace hetbench::gicc::mlx5
