#pragma once

#include <deque>
#include <vector>

#include "systems/drtm/engine/log_record.hpp"

namespace hetbench::drtm {

/// What a worker's log must still say once this node's own rows have been flushed:
///
/// - the rows that it has written on other nodes, or left locked there, until those nodes have
///   flushed them;
/// - the last lock-ahead record of each slot;
/// - the calls that have pieces left to run.
///
/// It follows from the records alone, so a running worker and its recovery keep it in the same way.
/// A checkpoint carries it over the truncation of the log.
class OpenRecords {
 public:
  OpenRecords(const Layout& layout, std::size_t nodes) : layout_(layout), nodes_(nodes) {}

  /// Takes the log's next record into account. Throws InputError if it is of other tables.
  void apply(std::span<const std::byte> record);
  /// Returns a record after which no earlier one is needed. `lock` names the worker.
  [[nodiscard]] std::vector<std::byte> checkpoint(std::uint64_t lock) const;
  /// Returns the length of that record.
  [[nodiscard]] std::size_t size() const { return size_; }

  /// Returns the records that wait for a node's flush, the oldest first.
  [[nodiscard]] const std::deque<LoggedTransaction>& on(std::size_t node) const {
    return nodes_[node].records;
  }
  [[nodiscard]] std::size_t size_on(std::size_t node) const { return nodes_[node].size; }
  /// Returns a record without rows if the slot has no lock-ahead record.
  [[nodiscard]] const LoggedTransaction& lock_ahead_of(std::size_t slot) const {
    return slot < slots_.size() ? slots_[slot].lock_ahead : none_.lock_ahead;
  }
  /// Returns all that a crash may have cut short.
  [[nodiscard]] std::vector<LoggedTransaction> unfinished() const;
  /// No lock word in any record has had a higher sequence number.
  [[nodiscard]] std::uint64_t last_sequence() const { return last_sequence_; }

 private:
  struct OnNode {
    std::deque<LoggedTransaction> records;
    std::size_t size = 0;
  };
  struct OfSlot {
    [[nodiscard]] std::size_t size() const;

    LoggedTransaction lock_ahead;
    LoggedTransaction call;
  };

  /// Returns the bytes after the record.
  std::span<const std::byte> apply_first(std::span<const std::byte> records);
  void apply_write_ahead(RecordReader& reader);
  void add_row(std::uint64_t lock, LoggedTransaction::Row row, bool starts_record);
  void remove_oldest(const FlushedRecords& flushed);
  void forget_writes_of(std::size_t slot);

  const Layout& layout_;
  std::vector<OnNode> nodes_;
  std::vector<OfSlot> slots_;
  OfSlot none_;
  std::size_t size_ = sizeof(LogRecordHeader);
  std::uint64_t last_sequence_ = 0;
};

}  // namespace hetbench::drtm
