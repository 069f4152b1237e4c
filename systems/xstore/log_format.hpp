#pragma once

#include "core/pattern.hpp"
#include "systems/xstore/protocol.hpp"

/// The store keeps these records in its logs, as docs/internals/xstore-log.md describes. Every
/// later release must read them.
namespace hetbench::xstore {

inline constexpr std::uint8_t kLogFormat = 1;
/// An erase has this in place of the length of a value.
inline constexpr std::uint32_t kErased = UINT32_MAX;

/// A record is this, a Sweep if it is part of one, and pairs: a key, a 32-bit length, the value.
struct LogHeader {
  std::uint8_t format = kLogFormat;
  std::uint8_t is_sweep = 0;
};

/// A sweep writes all of a log's live pairs to it again, in order of key and between other records.
/// Once it is complete, all before its first record is truncated. Loading is the first sweep.
struct Sweep {
  std::uint64_t store = 0;  ///< This is the same in all logs of one server.
  Key resume_at = 0;
  std::uint16_t log = 0;
  std::uint16_t logs = 0;
  std::uint16_t is_first = 0;
  std::uint16_t is_last = 0;
};

/// Each key has one log, so a log's own order is all that recovery needs.
inline std::size_t log_of(Key key, std::size_t logs) { return (mix(key) >> 32) * logs >> 32; }

}  // namespace hetbench::xstore
