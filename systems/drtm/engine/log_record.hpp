#pragma once

#include <cstring>
#include <optional>
#include <vector>

#include <hetbench/log.hpp>

#include "systems/drtm/engine/context.hpp"

// The records of a worker's log, which docs/internals/drtm-formats.md describes. Every later
// release must read them.
namespace hetbench::drtm {

/// A record consists of this header, the call if it has more pieces, and the rows. In a write-ahead
/// record each row is followed by its image.
struct LogRecordHeader {
  enum class Type : std::uint8_t {
    kLockAhead,
    kWriteAhead,
    /// The rows of the slot's last lock-ahead record may stay locked after the slot has gone on.
    kLocksKept,
    kFlushed,     ///< A FlushedRecords follows.
    kCheckpoint,  ///< The records that are still open follow.
  };

  std::uint8_t format = 2;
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

/// A node has flushed the rows of the oldest `count` records that are open for it.
struct FlushedRecords {
  std::uint32_t node = 0;
  std::uint32_t count = 0;
};

/// A transaction, or the part of one, that a crash may have cut short.
struct LoggedTransaction {
  struct Row : LogRecordRow {
    std::vector<std::uint64_t> image;  ///< It is empty in a lock-ahead record.
  };

  std::uint64_t lock = 0;
  std::vector<Row> rows;
  std::optional<txn::Call> rest;  ///< This call has pieces left to run.
};

template <class T>
void append_bytes(std::vector<std::byte>& bytes, const T& value) {
  const auto* const first = reinterpret_cast<const std::byte*>(&value);
  bytes.insert(bytes.end(), first, first + sizeof value);
}

/// Returns the length, or 0 if the record does not fit. A local row is logged only as far as it has
/// ever changed, and a remote row whole.
std::size_t encode_write_ahead(const Context& context, const Layout& layout, std::size_t node,
                               const txn::Call* rest, std::span<std::byte> room);
/// Appends a lock-ahead record if its rows have no images, and otherwise a write-ahead record.
void append_record(std::vector<std::byte>& bytes, const LoggedTransaction& logged);
/// Returns the number of bytes that append_record() appends.
std::size_t record_size(const LoggedTransaction& logged);

/// Reads a record of either format in place. Every method throws InputError unless the record is
/// one of tables with this layout.
class RecordReader {
 public:
  struct Row : LogRecordRow {
    std::span<const std::byte> image;
  };

  RecordReader(const Layout& layout, std::span<const std::byte> record);

  /// Returns nothing after the last row.
  std::optional<Row> next_row();
  /// Takes a value that follows the rows.
  template <class T>
  T take() {
    T value;
    std::memcpy(static_cast<void*>(&value), take(sizeof value).data(), sizeof value);
    return value;
  }
  [[nodiscard]] std::span<const std::byte> unread() const { return unread_; }

  LogRecordHeader header;
  std::optional<txn::Call> rest;

 private:
  std::span<const std::byte> take(std::size_t bytes);

  const Layout& layout_;
  std::span<const std::byte> unread_;
  std::size_t rows_read_ = 0;
};

[[noreturn]] void refuse_foreign_log();

}  // namespace hetbench::drtm
