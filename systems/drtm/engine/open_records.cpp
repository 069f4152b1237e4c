#include "systems/drtm/engine/open_records.hpp"

#include <algorithm>

namespace hetbench::drtm {
namespace {

using RecordType = LogRecordHeader::Type;

bool names_only_locks(const LoggedTransaction& logged) { return logged.rows.front().image.empty(); }

/// In a checkpoint, locks are a lock-ahead record and a record that keeps them.
std::size_t size_in_checkpoint(const LoggedTransaction& logged) {
  return record_size(logged) + (names_only_locks(logged) ? sizeof(LogRecordHeader) : 0);
}

/// Format 1 did not count the words that have changed, so any may have.
void count_all_words_as_changed(LoggedTransaction::Row& row, const TableLayout& table) {
  Image& image = *reinterpret_cast<Image*>(row.image.data());
  image.version = version::with_changed_words(image.version, table.value_size / 8);
  table.seal(image);
}

}  // namespace

std::size_t OpenRecords::OfSlot::size() const {
  return (lock_ahead.rows.empty() ? 0 : record_size(lock_ahead)) +
         (call.rest ? record_size(call) : 0);
}

void OpenRecords::apply(std::span<const std::byte> record) {
  RecordReader reader(layout_, record);
  if (reader.header.type != RecordType::kCheckpoint) {
    if (!apply_first(record).empty()) refuse_foreign_log();
    return;
  }
  std::ranges::fill(nodes_, OnNode());
  slots_.clear();
  size_ = sizeof(LogRecordHeader);
  last_sequence_ = std::max(last_sequence_, state::sequence_of(reader.header.lock));
  for (std::span<const std::byte> open = reader.unread(); !open.empty();) open = apply_first(open);
}

std::span<const std::byte> OpenRecords::apply_first(std::span<const std::byte> records) {
  RecordReader reader(layout_, records);
  const LogRecordHeader& header = reader.header;
  last_sequence_ = std::max(last_sequence_, state::sequence_of(header.lock));
  slots_.resize(std::max(slots_.size(), state::slot_of(header.lock) + 1));
  OfSlot& slot = slots_[state::slot_of(header.lock)];
  size_ -= slot.size();
  if (header.type == RecordType::kLockAhead) {
    slot.lock_ahead.lock = header.lock;
    slot.lock_ahead.rows.clear();
    while (const auto row = reader.next_row())
      slot.lock_ahead.rows.push_back({{row->node, row->table, row->entry}, {}});
  } else if (header.type == RecordType::kWriteAhead) {
    slot.call.lock = header.lock;
    slot.call.rest = reader.rest;
    apply_write_ahead(reader);
  } else if (header.type == RecordType::kLocksKept) {
    std::size_t previous = SIZE_MAX;
    for (const LoggedTransaction::Row& row : std::exchange(slot.lock_ahead.rows, {}))
      add_row(slot.lock_ahead.lock, row, std::exchange(previous, row.node) != row.node);
  } else if (header.type == RecordType::kFlushed) {
    remove_oldest(reader.take<FlushedRecords>());
  } else {
    refuse_foreign_log();
  }
  size_ += slot.size();
  return reader.unread();
}

void OpenRecords::apply_write_ahead(RecordReader& reader) {
  const LogRecordHeader& header = reader.header;
  // In format 1 a slot wrote all its rows back before it went on, and a node flushes all its rows
  // when it leaves that format.
  if (header.format == 1) forget_writes_of(state::slot_of(header.lock));
  std::size_t previous = SIZE_MAX;
  while (const auto row = reader.next_row()) {
    if (row->node == state::node_of(header.lock)) continue;
    LoggedTransaction::Row copy{{row->node, row->table, row->entry},
                                std::vector<std::uint64_t>(row->image.size() / 8)};
    std::memcpy(copy.image.data(), row->image.data(), row->image.size());
    if (header.format == 1) count_all_words_as_changed(copy, layout_.tables[row->table]);
    add_row(header.lock, std::move(copy), std::exchange(previous, row->node) != row->node);
  }
}

void OpenRecords::add_row(std::uint64_t lock, LoggedTransaction::Row row, bool starts_record) {
  if (row.node >= nodes_.size()) refuse_foreign_log();
  OnNode& node = nodes_[row.node];
  LoggedTransaction& record =
      starts_record ? node.records.emplace_back(LoggedTransaction{lock}) : node.records.back();
  const std::size_t row_size = sizeof(LogRecordRow) + 8 * row.image.size();
  record.rows.push_back(std::move(row));
  const std::size_t growth = starts_record ? size_in_checkpoint(record) : row_size;
  node.size += growth;
  size_ += growth;
}

void OpenRecords::remove_oldest(const FlushedRecords& flushed) {
  if (flushed.node >= nodes_.size() || flushed.count > on(flushed.node).size())
    refuse_foreign_log();
  OnNode& node = nodes_[flushed.node];
  for (std::size_t i = 0; i < flushed.count; ++i, node.records.pop_front()) {
    const std::size_t size = size_in_checkpoint(node.records.front());
    node.size -= size;
    size_ -= size;
  }
}

void OpenRecords::forget_writes_of(std::size_t slot) {
  const auto is_of_slot = [&](const LoggedTransaction& logged) {
    return state::slot_of(logged.lock) == slot;
  };
  for (OnNode& node : nodes_) {
    const auto found = std::ranges::find_if(node.records, is_of_slot);
    if (found == node.records.end()) continue;
    node.size -= size_in_checkpoint(*found);
    size_ -= size_in_checkpoint(*found);
    node.records.erase(found);
  }
}

// The slots' own records come last, since any record of a slot supersedes the one before it.
std::vector<std::byte> OpenRecords::checkpoint(std::uint64_t lock) const {
  std::vector<std::byte> bytes;
  bytes.reserve(size_);
  append_bytes(bytes, LogRecordHeader{.type = RecordType::kCheckpoint, .lock = lock});
  for (const OnNode& node : nodes_) {
    for (const LoggedTransaction& logged : node.records) {
      append_record(bytes, logged);
      if (names_only_locks(logged))
        append_bytes(bytes, LogRecordHeader{.type = RecordType::kLocksKept, .lock = logged.lock});
    }
  }
  for (const OfSlot& slot : slots_) {
    if (!slot.lock_ahead.rows.empty()) append_record(bytes, slot.lock_ahead);
    if (slot.call.rest) append_record(bytes, slot.call);
  }
  return bytes;
}

std::vector<LoggedTransaction> OpenRecords::unfinished() const {
  std::vector<LoggedTransaction> all;
  // Of two lock-ahead records of one transaction, only the later can name rows that are locked.
  for (const OfSlot& slot : slots_) {
    if (!slot.lock_ahead.rows.empty()) all.push_back(slot.lock_ahead);
    if (slot.call.rest) all.push_back(slot.call);
  }
  for (const OnNode& node : nodes_)
    all.insert(all.end(), node.records.rbegin(), node.records.rend());
  return all;
}

}  // namespace hetbench::drtm
