#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include <hetbench/log.hpp>

#include "systems/drtm/engine/context.hpp"

// The records of a worker's log, which docs/internals/drtm-formats.md describes. Every later
// release must read them.
namespace hetbench::drtm {

inline constexpr std::size_t kMaxLogRecord = 256 * kKiB;

/// A record consists of this header, the call if it has more pieces, and the rows. In a write-ahead
/// record each row is followed by its image.
struct LogRecordHeader {
  /// The last two have the bodies of the first two, and no later record supersedes them.
  enum class Type : std::uint8_t { kLockAhead, kWriteAhead, kUnsettledLocks, kUnsettledWrites };

  std::uint8_t format = 1;
  Type type = Type::kLockAhead;
  std::uint16_t has_call = 0;
  std::uint32_t rows = 0;
  std::uint64_t lock = 0;
};

struct LogRecordRow {
  std::uint16_t node = 0;
  TableId table = 0;
  EntryId entry = 0;
};

/// These return the length, or 0 if the record does not fit.
std::size_t encode_lock_ahead(const Context& context, std::span<std::byte> room);
std::size_t encode_write_ahead(const Context& context, const Layout& layout, std::size_t node,
                               const txn::Call* rest, std::span<std::byte> room);

/// A transaction that a crash may have cut short.
struct LoggedTransaction {
  struct Row : LogRecordRow {
    std::vector<std::uint64_t> image;  ///< It is empty in a lock-ahead record.
  };

  std::uint64_t lock = 0;
  std::vector<Row> rows;
  std::optional<txn::Call> rest;  ///< This call has pieces left to run.
};

/// Encodes unsettled rows, of which all or none have an image, or else a parked call.
std::size_t encode_kept(const LoggedTransaction& kept, std::span<std::byte> room);

/// Throws InputError unless the record is one of tables with this layout.
LoggedTransaction decode_record(const Layout& layout, std::span<const std::byte> record);

/// Finds the transactions that a crash may have cut short. A coroutine finishes one transaction
/// before it starts the next, or logs its rows as unsettled, so only its last record of each type
/// matters beside those.
class Replay {
 public:
  explicit Replay(const Layout& layout) : layout_(layout) {}

  void add(std::span<const std::byte> record);
  [[nodiscard]] std::vector<LoggedTransaction> unfinished() const;

  std::uint64_t last_sequence = 0;

 private:
  const Layout& layout_;
  std::map<std::tuple<LogRecordHeader::Type, std::uint64_t, std::size_t>, std::vector<std::byte>>
      last_;
};

}  // namespace hetbench::drtm
