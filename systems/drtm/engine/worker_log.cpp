#include "systems/drtm/engine/worker_log.hpp"

#include <algorithm>
#include <cstring>

namespace hetbench::drtm {
namespace {

/// The rows of the largest transaction fit in a record of this length, with their names.
constexpr std::size_t kLongestCommit = 256 * kKiB;
/// A checkpoint is one record. The least log holds two of this length, and the pad between them.
constexpr std::size_t kLongestCheckpoint = 334 * kKiB;
/// Lock-ahead records may take the open records up to the first limit, and commits to the second.
constexpr std::size_t kMostOpen = 320 * kKiB;
constexpr std::size_t kMostOpenByCommits = kMostOpen - 8 * kKiB;
/// All other nodes together may usually keep this many bytes open.
constexpr std::size_t kUsuallyOpen = 96 * kKiB;
/// This allows for the log's own headers and padding, and for its records of recoveries.
constexpr std::size_t kLogOverhead = 8 * kKiB;
static_assert(3 * kLongestCheckpoint + kLogOverhead < kLeastLog - 8 * kKiB);

Word& length_in(std::span<std::byte> htm_record) {
  return *reinterpret_cast<Word*>(htm_record.data());
}

}  // namespace

WorkerLog::WorkerLog(NodeState& node, Scheduler& scheduler, std::size_t worker)
    : node_(node),
      scheduler_(scheduler),
      worker_(worker),
      open_(node.store.layout(), node.options.nodes) {
  const std::size_t equal_share = kUsuallyOpen / std::max<std::size_t>(node.options.nodes - 1, 1);
  share_of_node_ = std::max<std::size_t>(equal_share, 16 * kKiB);
  flush_threshold_ = sabotage::checkpoint_interval(std::min(share_of_node_ / 4, equal_share));
}

wal::Options WorkerLog::writer_options(const wal::Failover& failover) const {
  // A silent copy is dropped while the calls that wait for it still have time to finish.
  wal::Options chosen{.max_payload = kLongestCheckpoint,
                      .overwrite = node_.options.overwrite,
                      .failover = failover,
                      .copy_timeout = node_.options.timeout / 2};
  if (node_.options.serve) chosen.while_waiting = [this] { node_.options.serve(worker_); };
  return chosen;
}

void WorkerLog::adopt(std::unique_ptr<wal::Writer> writer) {
  writer_ = std::move(writer);
  commit_record_.resize(kLongestCommit);
  checkpoint_interval_ = sabotage::checkpoint_interval(writer_->capacity() / 2);
}

void WorkerLog::create(wal::Copies copies, const wal::Failover& failover) {
  adopt(wal::Writer::create(std::move(copies), writer_options(failover), deadline()));
}

std::vector<LoggedTransaction> WorkerLog::recover(wal::Copies copies,
                                                  const wal::Failover& failover) {
  // A record may be visible and not yet durable until the log is open, so no row changes before.
  std::vector<std::vector<std::byte>> records;
  std::optional<wal::Position> last_checkpoint;
  const auto visit = [&](const wal::Record& record) {
    open_.apply(record.payload);
    records.emplace_back(record.payload.begin(), record.payload.end());
    if (RecordReader(node_.store.layout(), record.payload).header.type ==
        LogRecordHeader::Type::kCheckpoint)
      last_checkpoint = record.start;
  };
  adopt(wal::Writer::recover(std::move(copies), writer_options(failover), visit, deadline()));
  if (!staged().empty()) {
    records.emplace_back(staged().begin(), staged().end());
    writer_->append(staged(), deadline());
    writer_->commit(deadline());
    open_.apply(staged());
    node_.store.persist_word(length_in(node_.store.htm_record(worker_)), 0);
  }
  for (const std::vector<std::byte>& record : records) redo(record);
  // A crash may have come between a checkpoint and its truncation, and left no room for another.
  flush_rows(writer_->tail());
  if (last_checkpoint) writer_->truncate(*last_checkpoint, deadline());
  checkpoint();
  std::vector<LoggedTransaction> unfinished = open_.unfinished();
  for (std::size_t slot = 0; slot < std::size_t{1} << state::kSlotBits; ++slot)
    keep_lock_ahead(slot);
  return unfinished;
}

void WorkerLog::redo(std::span<const std::byte> record) {
  RecordReader reader(node_.store.layout(), record);
  if (reader.header.type != LogRecordHeader::Type::kWriteAhead) return;
  while (const auto row = reader.next_row()) {
    if (row->node != node_.options.node) continue;
    node_.store.redo(row->table, row->entry, row->image);
    const Table& table = node_.store.table(row->table);
    changed_.add({reinterpret_cast<const std::byte*>(&table.entry(row->entry).image),
                  table.layout.image_size()});
    scheduler_.upkeep_slot().context.reach(Step::kRedoneOne);
  }
}

void WorkerLog::flush_rows(wal::Position position) {
  for (const std::span<const std::byte> range : node_.store.mark_checkpoint(worker_, position.lsn))
    changed_.add(range);
  changed_.persist(*node_.store.memory());
}

void WorkerLog::checkpoint() {
  logged_since_checkpoint_ = 0;
  // Only a log of format 1 can leave so much open. It admits no commit until that has shrunk.
  if (open_.size() > kLongestCheckpoint) return;
  writer_->commit(deadline());
  for (const Slot* slot : committing_) {
    for (const LocalRow& row : slot->context.write_set)
      row.table->layout.copy_changes(row.entry->image, *row.image);
  }
  const wal::Position start = writer_->tail();
  flush_rows(start);
  writer_->append(open_.checkpoint(own_lock()), deadline());
  writer_->truncate(start, deadline());
  ++scheduler_.stats.checkpoints;
}

// The next checkpoint must fit behind the record, and the end of the ring may be lost to a pad.
std::size_t WorkerLog::room_for(std::size_t length, std::size_t growth) const {
  const std::size_t next_checkpoint = open_.size() + growth;
  return length + next_checkpoint + std::max(length, next_checkpoint) + kLogOverhead;
}

bool WorkerLog::admits(std::size_t length, std::size_t growth, std::size_t most_open) {
  const bool fits = open_.size() + growth <= (growth > 0 ? most_open : kLongestCheckpoint) &&
                    open_.size() + room_for(length, growth) <= writer_->capacity();
  is_short_of_room_ |= !fits;
  return fits;
}

std::size_t WorkerLog::growth_by_commit(const Slot& slot) const {
  std::size_t growth = slot.has_more_pieces ? sizeof(LogRecordHeader) + sizeof(txn::Call) : 0;
  for (const RemoteRow& row : slot.context.remote_rows) {
    if (!row.modifies) continue;
    growth += sizeof(LogRecordHeader) + sizeof(LogRecordRow) +
              node_.store.layout().tables[row.table].image_size();
  }
  return growth;
}

// A node that goes down keeps its records open, so none may take all the room.
bool WorkerLog::admits_commit(const Slot& slot, std::size_t length) {
  return std::ranges::none_of(slot.context.remote_rows,
                              [&](const RemoteRow& row) {
                                return row.modifies &&
                                       open_.size_on(row.node()) > share_of_node_ * 4 / 3;
                              }) &&
         admits(length, growth_by_commit(slot), kMostOpenByCommits);
}

bool WorkerLog::must_wait(const Slot& slot) const {
  return std::ranges::any_of(slot.context.remote_rows, [&](const RemoteRow& row) {
    return row.modifies && open_.size_on(row.node()) > share_of_node_ &&
           scheduler_.network().is_up(row.node());
  });
}

Task<void> WorkerLog::make_room(Slot& slot) {
  while (must_wait(slot) && !scheduler_.is_overdue(slot)) co_await scheduler_.pause(slot);
}

wal::Lsn WorkerLog::append(std::span<const std::byte> record, std::size_t growth) {
  const std::size_t used = writer_->tail().lsn - writer_->head().lsn;
  if (used + room_for(record.size(), growth) > writer_->capacity()) [[unlikely]] {
    checkpoint();
  }
  const wal::Lsn start = writer_->tail().lsn;
  const wal::Lsn end = writer_->append(record, deadline()).lsn;
  logged_since_checkpoint_ += end - start;
  scheduler_.stats.logged_bytes += record.size();
  return end;
}

wal::Lsn WorkerLog::append_and_apply(std::span<const std::byte> record, std::size_t growth) {
  const wal::Lsn end = append(record, growth);
  open_.apply(record);
  return end;
}

wal::Lsn WorkerLog::append_commit(const Slot& slot, std::span<const std::byte> record) {
  const bool stays_open =
      !slot.context.remote_rows.empty() || slot.has_more_pieces || slot.has_written;
  const wal::Lsn end =
      stays_open ? append_and_apply(record, growth_by_commit(slot)) : append(record, 0);
  for (const LocalRow& row : slot.context.write_set)
    changed_.add(row.table->layout, row.entry->image, row.image->version);
  writer_->submit(deadline());
  return end;
}

// The log gives up on a silent copy by itself.
Task<void> WorkerLog::await(Slot& slot, wal::Lsn end) {
  writer_->submit(deadline());
  while (writer_->poll() < end) co_await scheduler_.pause(slot);
}

void WorkerLog::note_flushed(const FlushedRecords& flushed) {
  if (flushed.count == 0) return;
  is_short_of_room_ = false;
  short_record_.clear();
  append_bytes(short_record_,
               LogRecordHeader{.type = LogRecordHeader::Type::kFlushed, .lock = own_lock()});
  append_bytes(short_record_, flushed);
  append_and_apply(short_record_);
}

bool WorkerLog::needs_lock_ahead(const Slot& slot) const {
  const Context& context = slot.context;
  const LoggedTransaction& last = open_.lock_ahead_of(slot.logged_as);
  return is_open() && !context.remote_rows.empty() &&
         (last.lock != context.lock ||
          !std::ranges::equal(context.remote_rows, last.rows, {}, &RemoteRow::entry,
                              &LogRecordRow::entry));
}

Task<Progress> WorkerLog::lock_ahead(Slot& slot) {
  const Context& context = slot.context;
  const LoggedTransaction& last = open_.lock_ahead_of(slot.logged_as);
  short_record_.clear();
  append_bytes(short_record_,
               LogRecordHeader{.rows = static_cast<std::uint32_t>(context.remote_rows.size()),
                               .lock = context.lock});
  for (const RemoteRow& row : context.remote_rows)
    append_bytes(short_record_,
                 LogRecordRow{static_cast<std::uint16_t>(row.node()), row.table, row.entry});
  const std::size_t length = short_record_.size();
  const std::size_t growth = last.rows.size() < context.remote_rows.size() ? length : 0;
  if (!admits(length, growth, kMostOpen)) co_return Progress::kConflict;
  co_await await(slot, append_and_apply(short_record_, growth));
  context.reach(Step::kLockAheadLogged);
  co_return Progress::kDone;
}

// It need not be durable before the record that would supersede the lock-ahead record is.
void WorkerLog::keep_lock_ahead(std::size_t logged_as) {
  const std::size_t rows = open_.lock_ahead_of(logged_as).rows.size();
  if (rows == 0) return;
  const LogRecordHeader kept{.type = LogRecordHeader::Type::kLocksKept,
                             .lock = own_lock(logged_as)};
  append_and_apply(std::as_bytes(std::span(&kept, 1)), rows * 2 * sizeof kept);
}

Task<Progress> WorkerLog::write_ahead(Slot& slot) {
  slot.enter(phase::kLogging);
  const std::size_t length = encode_commit(slot, commit_record_);
  if (!admits_commit(slot, length)) {
    slot.enter(phase::kAbort);
    const auto is_away = [&](const RemoteRow& row) {
      return !scheduler_.network().is_up(row.node());
    };
    co_return std::ranges::any_of(slot.context.remote_rows, is_away) ? Progress::kNodeDown
                                                                     : Progress::kConflict;
  }
  const wal::Lsn end = append_commit(slot, std::span(commit_record_).first(length));
  if (writer_->poll() < end) {
    committing_.push_back(&slot);
    co_await await(slot, end);
    std::erase(committing_, &slot);
  }
  slot.context.reach(Step::kLogged);
  slot.enter(phase::kCommit);
  co_return Progress::kDone;
}

Task<void> WorkerLog::give_up(Slot& slot) {
  const LogRecordHeader empty{.type = LogRecordHeader::Type::kWriteAhead,
                              .lock = slot.context.lock};
  co_await await(slot, append_and_apply(std::as_bytes(std::span(&empty, 1))));
}

std::size_t WorkerLog::encode_commit(const Slot& slot, std::span<std::byte> room) const {
  const txn::Call& call = slot.context.call();
  std::optional<txn::Call> rest;
  if (slot.has_more_pieces) ++rest.emplace(call).piece;
  const std::size_t length = encode_write_ahead(slot.context, node_.store.layout(),
                                                node_.options.node, rest ? &*rest : nullptr, room);
  // Only the room of an HTM region can be too small, and a throw aborts the region.
  if (length == 0)
    throw Error("the writes of {} exceed the {} bytes of a log record; split it",
                node_.procedure_of(call).name, room.size());
  return length;
}

void WorkerLog::stage_in_htm(const Slot& slot, std::span<std::byte> htm_record) const {
  if (needs_write_ahead(slot)) length_in(htm_record) = encode_commit(slot, htm_record.subspan(8));
}

std::span<const std::byte> WorkerLog::staged() const {
  const std::span<std::byte> room = node_.store.htm_record(worker_);
  return room.subspan(8, std::min<std::size_t>(length_in(room), room.size() - 8));
}

std::size_t WorkerLog::log_staged(const Slot& slot) {
  if (staged().empty()) return 0;
  append_commit(slot, staged());
  writer_->commit(deadline());
  return std::exchange(length_in(node_.store.htm_record(worker_)), 0);
}

}  // namespace hetbench::drtm
