#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include <hetbench/log.hpp>

#include "systems/drtm/engine/context.hpp"

/// What a worker keeps in its log; docs/systems/drtm.md describes it. Every later release must read
/// it.
namespace hetbench::drtm {

inline constexpr std::size_t kMaxJournalRecord = 256 * kKiB;

/// A record is this, the call if it has more pieces, and its rows. In a write-ahead record each row
/// is followed by its image.
struct JournalHeader {
  enum class Type : std::uint8_t { kLockAhead, kWriteAhead };

  std::uint8_t format = 1;
  Type type = Type::kLockAhead;
  std::uint16_t has_call = 0;
  std::uint32_t rows = 0;
  std::uint64_t lock = 0;
};

struct JournalRow {
  std::uint16_t node = 0;
  TableId table = 0;
  EntryId entry = 0;
};

/// These return the length, or 0 if the record does not fit.
std::size_t encode_lock_ahead(const Context& context, std::span<std::byte> room);
std::size_t encode_write_ahead(const Context& context, const Layout& layout, std::size_t node,
                               const txn::Call* rest, std::span<std::byte> room);

/// A transaction that a crash may have cut short.
struct Unfinished {
  struct Row : JournalRow {
    std::vector<std::uint64_t> image;  ///< Empty if it was only to be locked.
  };

  std::uint64_t lock = 0;
  std::vector<Row> rows;
  std::optional<txn::Call> rest;
};

/// Throws InputError unless the record is one of tables with this layout.
Unfinished decode_record(const Layout& layout, std::span<const std::byte> record);

/// A coroutine finishes one transaction before it starts the next, so only its last records matter.
class Replay {
 public:
  explicit Replay(const Layout& layout) : layout_(layout) {}

  void add(std::span<const std::byte> record);
  /// Those that committed come first.
  [[nodiscard]] std::vector<Unfinished> unfinished() const;

  std::uint64_t last_sequence = 0;

 private:
  const Layout& layout_;
  std::map<std::pair<bool, std::size_t>, std::vector<std::byte>> last_;
};

}  // namespace hetbench::drtm
