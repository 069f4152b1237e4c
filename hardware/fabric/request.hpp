#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

/// The plain data of the fabric's data path.
namespace hetbench::fabric {

/// Part of a region of this process. The region must outlive every request that uses it.
struct LocalBuffer {
  std::byte* data = nullptr;
  std::uint32_t length = 0;
  std::uint64_t key = 0;
};

struct RemoteAddress {
  std::uint64_t address = 0;
  std::uint64_t key = 0;
};

/// What a peer needs to reach a region. Send it as bytes.
struct RemoteRegion {
  std::uint64_t address = 0;
  std::uint64_t length = 0;
  std::uint64_t key = 0;

  /// Bounds are the target's to enforce, so this accepts any offset.
  [[nodiscard]] RemoteAddress at(std::uint64_t offset) const { return {address + offset, key}; }
};

enum class Opcode : std::uint8_t {
  kRead,
  kWrite,
  kWriteImmediate,  ///< A write that also completes one of the peer's receives.
  kSend,
  kCompareSwap,  ///< Atomics act on an aligned 8-byte word, and put its old value in `local`.
  kFetchAdd,
};

constexpr bool is_atomic(Opcode opcode) { return opcode >= Opcode::kCompareSwap; }
/// True if data comes back, so that a fence must wait for it.
constexpr bool fetches(Opcode opcode) { return opcode == Opcode::kRead || is_atomic(opcode); }

struct Request {
  Opcode opcode = Opcode::kRead;
  LocalBuffer local;
  RemoteAddress remote;
  std::uint64_t id = 0;       ///< Comes back in the completion.
  std::uint64_t operand = 0;  ///< The addend, or the value to swap in.
  std::uint64_t expected = 0;
  std::uint32_t immediate = 0;
  /// Without a completion of its own, a request holds its queue slot until a later one is polled.
  bool signalled = true;
  /// Waits for earlier reads and atomics. Without it, a write may overtake a read.
  bool fence = false;
};

struct Receive {
  LocalBuffer local;
  std::uint64_t id = 0;
};

enum class Status : std::uint8_t {
  kOk,
  kRemoteAccess,    ///< Out of bounds, not permitted, or revoked.
  kInvalidRequest,  ///< Such as a message longer than its receive.
  kUnreachable,     ///< The peer is dead, or its endpoint was reset or has failed.
  kFlushed,         ///< Abandoned because an earlier request failed.
  kLocalAccess,
  kDeviceError,
};

std::string_view to_string(Status status);

struct Completion {
  std::uint64_t id = 0;
  std::uint32_t length = 0;  ///< This and the two below are set for receives.
  std::uint32_t immediate = 0;
  bool has_immediate = false;
  Status status = Status::kOk;
};

/// The same on every back end for the same work.
struct Counters {
  std::uint64_t requests = 0;
  /// One for each batch, and one more for each fence in it that has something to wait for.
  std::uint64_t round_trips = 0;
  std::uint64_t bytes_out = 0;  ///< Payload of writes and sends.
  std::uint64_t bytes_in = 0;   ///< Payload of reads, atomics and receives.

  Counters operator-(const Counters& earlier) const {
    return {requests - earlier.requests, round_trips - earlier.round_trips,
            bytes_out - earlier.bytes_out, bytes_in - earlier.bytes_in};
  }
};

}  // namespace hetbench::fabric
