#pragma once

#include <array>
#include <cstdint>

#include <hetbench/txn.hpp>
#include <hetbench/units.hpp>

namespace hetbench::drtm {

inline constexpr std::size_t kMaxTables = 64;
inline constexpr std::size_t kHeaderSize = 4 * kKiB;

/// What stored tables say of themselves, as docs/internals/drtm-formats.md describes. Each word is
/// stored on its own, so no failure tears it.
struct StoredHeader {
  static constexpr int kFormat = 3;

  // These are values of `state`.
  static constexpr std::uint64_t kClosed = 1;
  static constexpr std::uint64_t kOpenWithEadr = 2;
  static constexpr std::uint64_t kBootBit = std::uint64_t{1} << 63;
  /// A node that has no log goes by this name in `peers`.
  static constexpr std::uint64_t kUnlogged = 1;

  static constexpr std::uint64_t magic_of(int format) {
    return 0x304d5452'44544548 + (static_cast<std::uint64_t>(format) << 56);  // "HETDRTM0"
  }
  /// Returns 0 unless the memory holds tables that this program can read.
  [[nodiscard]] int format() const {
    int format = kFormat;
    while (format > 0 && magic != magic_of(format)) --format;
    return format;
  }

  std::uint64_t magic;  ///< It is set once the tables are loaded.
  std::uint64_t fingerprint;
  std::uint64_t node;
  std::array<std::uint64_t, kMaxTables> high_water;

  // Format 1 ends here.
  std::uint64_t logs;  ///< This is a hash of the ids of the workers' logs.
  /// This is kClosed, kOpenWithEadr, or kBootBit with a hash of the boot in which they are open.
  std::uint64_t state;
  std::uint64_t may_be_torn;  ///< It is 1 once they have been opened without proof of being whole.
  std::uint64_t log_epochs;   ///< Only format 2 has this sum of the logs' epochs, unless it is 0.
  /// Each store that opens the tables draws this anew, and only that store may close them.
  std::uint64_t opening;

  // Format 2 ends here.
  /// It is 1 if every change that has not been flushed is in a log that survives a power cut.
  std::uint64_t is_covered;
  /// It is 1 from the start of the recovery from a power cut until all logs have been redone.
  std::uint64_t awaits_redo;
  /// Each other node had this name when it last connected, or 0 if it never has.
  std::array<std::uint64_t, txn::kMaxNodes> peers;
};
static_assert(sizeof(StoredHeader) <= kHeaderSize);

/// What an opening of the tables puts in their header.
struct Opening {
  std::uint64_t logs = 0;
  std::uint64_t state = 0;
  bool is_covered = false;
  bool may_be_torn = false;
  /// Any change since the last checkpoints may be lost, and so may any lock.
  bool was_cut = false;
};

}  // namespace hetbench::drtm
