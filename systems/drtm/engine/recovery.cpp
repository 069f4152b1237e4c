#include <algorithm>
#include <cstring>

#include "systems/drtm/engine/engine.hpp"

/// A crashed node's tables are still in its memory, with any transaction cut short at any point.
/// One that has a write-ahead record is redone, and the locks of the others are released. Every
/// step acts only on a row that still shows that transaction's lock, so recovery can be repeated.
namespace hetbench::drtm {

wal::Options Engine::log_options() const {
  wal::Options chosen{.max_payload = kMaxJournalRecord, .overwrite = options_.overwrite};
  if (options_.serve) chosen.while_waiting = [this] { options_.serve(worker_); };
  return chosen;
}

std::uint64_t Engine::create_log(wal::Copies copies) {
  log_ = wal::Writer::create(std::move(copies), log_options(),
                             Deadline::once_waiting(options_.timeout));
  record_.resize(kMaxJournalRecord);
  return log_->id();
}

void Engine::recover_log(wal::Copies copies) {
  Replay replay(shared_.store.layout());
  log_ = wal::Writer::recover(
      std::move(copies), log_options(),
      [&](const wal::Record& record) { replay.add(record.payload); },
      Deadline::once_waiting(options_.timeout));
  record_.resize(kMaxJournalRecord);
  const std::span<std::byte> kept = shared_.store.region_record(worker_);
  if (Word& length = *reinterpret_cast<Word*>(kept.data()); length != 0) {
    const std::span<const std::byte> record =
        kept.subspan(8, std::min<std::size_t>(length, kept.size() - 8));
    replay.add(record);
    log_->append(record, Deadline::once_waiting(options_.timeout));
    log_->commit(Deadline::once_waiting(options_.timeout));
    length = 0;
  }
  unfinished_ = replay.unfinished();
  sequence_ = replay.last_sequence;
  recovering_ = true;
  for (const Unfinished& one : unfinished_) {
    for (const Unfinished::Row& row : one.rows) {
      if (row.node != options_.node) continue;
      const Table& table = shared_.store.table(row.table);
      Entry& entry = table.entry(row.entry);
      if (table.state(row.entry) != one.lock && entry.handshake != one.lock) continue;
      store_words(&entry.image, row.image.data(), 8 * row.image.size());
      slots_.back()->context.note(Step::kRedoneOne);
    }
  }
}

/// occ writes no lock-ahead record, so the other nodes must search their tables.
Task<bool> Engine::free_orphaned_locks(Slot& slot, std::size_t node) {
  constexpr std::size_t kAtOnce = 256;
  std::array<std::uint64_t, 2 * kAtOnce> found{};
  while (true) {
    network_.queue(slot, node, Via::kRpc,
                   {.kind = Op::Kind::kLocksOf,
                    .length = sizeof found,
                    .expected = state::lock(options_.node, worker_, 0, 0)},
                   found.data());
    const bool answered = co_await round_trip(slot);
    if (answered && found[0] == 0) co_return true;
    for (std::size_t i = 0; answered && i < found.size() && found[i] != 0; i += 2) {
      const Claim claim{static_cast<TableId>(found[i] >> 32), txn::key_on(node, 0), true,
                        static_cast<EntryId>(found[i]),
                        reinterpret_cast<Answers*>(slot.arena.data())};
      co_await settle(slot, claim, found[i + 1], false);
      slot.context.note(Step::kSettledOne);
    }
    require_patience(slot, "a node to come back");
    co_await pause(slot);
  }
}

Task<bool> Engine::finish_recovery(Slot& slot) {
  auto* const answers = reinterpret_cast<Answers*>(slot.arena.data());
  for (const Unfinished& one : unfinished_) {
    for (const Unfinished::Row& row : one.rows) {
      if (row.node == options_.node) continue;
      std::ranges::copy(row.image, reinterpret_cast<Word*>(&answers->image()));
      const Claim claim{row.table, txn::key_on(row.node, 0), true, row.entry, answers};
      const bool was_locked = co_await settle(slot, claim, one.lock, !row.image.empty());
      if (was_locked) slot.context.note(Step::kSettledOne);
    }
  }
  for (std::size_t node = 0; node < options_.nodes && options_.protocol == Protocol::kOcc; ++node) {
    if (node != options_.node) co_await free_orphaned_locks(slot, node);
  }
  for (Unfinished& one : unfinished_) {
    if (!one.rest) continue;
    // Its records must supersede those that say it has more to do.
    slot.logged_as = state::slot_of(one.lock);
    slot.job.result.call = *one.rest;
    slot.has_written = true;
    co_await run_pieces(slot, slot.job.result.call);
  }
  slot.logged_as = slot.number;
  unfinished_.clear();
  log_->truncate(log_->tail(), Deadline::once_waiting(options_.timeout));
  recovering_ = false;
  co_return true;
}

}  // namespace hetbench::drtm
