#pragma once

#include <cstddef>
#include <cstdint>

#include <hetbench/kernel.hpp>

/// What the host and kernels both say about data that moves.
namespace hetbench::gicc {

/// A place in a window. It means the same on every rank.
using Offset = std::uint64_t;

inline constexpr std::uint32_t kNone = UINT32_MAX;
inline constexpr std::uint64_t kMostTransferBytes = std::uint64_t{1} << 30;
inline constexpr std::uint32_t kMostMessageBytes = 8192;

/// A word that one peer raises, and that kernels wait on.
struct Signal {
  [[nodiscard]] HETBENCH_PORTABLE bool exists() const { return index != kNone; }

  Offset offset = 0;
  std::uint32_t index = kNone;
};

/// Transfers that one trigger releases.
struct Batch {
  std::uint32_t index = kNone;
};

/// A plan holds the first two. The others are what a kernel leaves for the host to do.
enum class Verb : std::uint32_t { kPut, kGet, kWait, kQuiet, kBarrier };

struct Move {
  Verb verb = Verb::kPut;
  std::uint32_t peer = 0;
  Offset local = 0;
  Offset remote = 0;
  std::uint64_t bytes = 0;
  Signal signal;  ///< At the peer. It takes `value` once the bytes are there.
  std::uint64_t value = 0;
};

/// What moves each time its batch is triggered. The signal takes the batch's epoch.
struct Transfer {
  [[nodiscard]] HETBENCH_PORTABLE Move in_epoch(std::uint64_t epoch) const {
    const std::uint64_t turn = (epoch - 1) & (turns - 1);
    return {verb, peer, local + turn * stride, remote + turn * stride, bytes, signal, epoch};
  }

  Verb verb = Verb::kPut;
  std::uint32_t peer = 0;
  Offset local = 0;
  Offset remote = 0;
  std::uint64_t bytes = 0;
  Signal signal;
  /// Epochs go round so many buffers at both ends, `stride` apart. A power of two.
  std::uint64_t turns = 1;
  std::uint64_t stride = 0;
};

/// Its payload follows it.
struct Message {
  static constexpr unsigned kArguments = 6;

  std::uint64_t sequence = 0;  ///< The sender's count of its messages to this rank.
  std::uint16_t handler = 0;
  std::uint16_t source = 0;
  std::uint32_t bytes = 0;
  std::uint64_t arguments[kArguments] = {};
};
static_assert(sizeof(Message) == 64);

/// Of one message in a ring.
HETBENCH_PORTABLE std::uint64_t slot_bytes(std::uint32_t payload) {
  return sizeof(Message) * (1 + std::uint64_t{gpu::ceil_div(payload, sizeof(Message))});
}

/// "At least", for counts that wrap.
HETBENCH_PORTABLE bool has_reached(std::uint64_t count, std::uint64_t wanted) {
  return static_cast<std::int64_t>(count - wanted) >= 0;
}

}  // namespace hetbench::gicc
