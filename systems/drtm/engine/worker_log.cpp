#include "systems/drtm/engine/worker_log.hpp"

#include <algorithm>
#include <cstring>

namespace hetbench::drtm {
namespace {

Word& length_in(std::span<std::byte> htm_record) {
  return *reinterpret_cast<Word*>(htm_record.data());
}

}  // namespace

wal::Options WorkerLog::writer_options() const {
  wal::Options chosen{.max_payload = kMaxLogRecord, .overwrite = node_.options.overwrite};
  if (node_.options.serve) chosen.while_waiting = [this] { node_.options.serve(worker_); };
  return chosen;
}

void WorkerLog::create(wal::Copies copies) {
  writer_ = wal::Writer::create(std::move(copies), writer_options(), deadline());
  record_.resize(kMaxLogRecord);
}

void WorkerLog::recover(wal::Copies copies, Replay& replay) {
  writer_ = wal::Writer::recover(
      std::move(copies), writer_options(),
      [&](const wal::Record& record) { replay.add(record.payload); }, deadline());
  record_.resize(kMaxLogRecord);
  if (!staged().empty()) replay.add(staged());
  log_staged();
}

Task<void> WorkerLog::make_room(Slot& slot) {
  while (true) {
    wal::Position oldest = writer_->tail();
    for (const auto& other : scheduler_.slots()) {
      if (other->first_logged && other->first_logged->lsn < oldest.lsn)
        oldest = *other->first_logged;
    }
    truncate(oldest);
    if (has_room()) co_return;
    scheduler_.check_timeout(slot, "room in its log");
    co_await scheduler_.pause(slot);
  }
}

void WorkerLog::truncate(wal::Position head) {
  if (head.lsn <= writer_->head().lsn) return;
  before_truncating();
  writer_->truncate(head, deadline());
}

void WorkerLog::keep(const LoggedTransaction& kept) {
  if (is_open()) submit(encode_kept(kept, record_));
}

void WorkerLog::pin(Slot& slot) {
  if (!is_open() || slot.first_logged) return;
  slot.first_logged = writer_->tail();
  ++pinning_calls_;
}

void WorkerLog::unpin(Slot& slot) {
  if (std::exchange(slot.first_logged, std::nullopt)) --pinning_calls_;
}

wal::Lsn WorkerLog::submit(std::size_t length) {
  const Deadline limit = deadline();
  longest_record_ = std::max(longest_record_, length);
  const wal::Lsn end = writer_->append(std::span(record_).first(length), limit).lsn;
  scheduler_.stats.logged_bytes += length;
  writer_->submit(limit);
  return end;
}

bool WorkerLog::is_durable(const Slot& slot, wal::Lsn end) {
  if (writer_->poll() >= end) return true;
  scheduler_.check_timeout(slot, "a replica of its log");
  return false;
}

Task<void> WorkerLog::lock_ahead(Slot& slot) {
  const wal::Lsn end = submit(encode_lock_ahead(slot.context, record_));
  while (!is_durable(slot, end)) co_await scheduler_.pause(slot);
  slot.context.reach(Step::kLockAheadLogged);
}

Task<void> WorkerLog::write_ahead(Slot& slot) {
  const wal::Lsn end = submit(encode_commit(slot, record_));
  while (!is_durable(slot, end)) co_await scheduler_.pause(slot);
  slot.context.reach(Step::kLogged);
}

Task<void> WorkerLog::give_up(Slot& slot) {
  const LogRecordHeader empty{.type = LogRecordHeader::Type::kWriteAhead,
                              .lock = slot.context.lock};
  std::memcpy(record_.data(), &empty, sizeof empty);
  const wal::Lsn end = submit(sizeof empty);
  while (!is_durable(slot, end)) co_await scheduler_.pause(slot);
}

std::size_t WorkerLog::encode_commit(const Slot& slot, std::span<std::byte> room) const {
  const txn::Call& call = slot.context.call();
  txn::Call rest;
  if (slot.has_more_pieces) {
    rest = call;
    ++rest.piece;
  }
  const std::size_t length =
      encode_write_ahead(slot.context, node_.store.layout(), node_.options.node,
                         slot.has_more_pieces ? &rest : nullptr, room);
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

std::size_t WorkerLog::log_staged() {
  if (staged().empty()) return 0;
  writer_->append(staged(), deadline());
  writer_->commit(deadline());
  return std::exchange(length_in(node_.store.htm_record(worker_)), 0);
}

}  // namespace hetbench::drtm
