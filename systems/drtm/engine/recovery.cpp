#include <algorithm>

#include "systems/drtm/engine/engine.hpp"

// A crashed node's tables are still in its memory, with any transaction cut short at any point.
// One that has a write-ahead record is redone, and the locks of the others are released. Every
// step acts only on a row that still shows that transaction's lock, so recovery can be repeated.
namespace hetbench::drtm {

void Engine::recover(wal::Copies copies) {
  Replay replay(node.store.layout());
  log.recover(std::move(copies), replay);
  unfinished_ = replay.unfinished();
  sequence_ = replay.last_sequence;
  recovering_ = true;
  for (const LoggedTransaction& logged : unfinished_) {
    for (const LoggedTransaction::Row& row : logged.rows) {
      if (row.node != options.node) continue;
      const Table& table = node.store.table(row.table);
      Entry& entry = table.entry(row.entry);
      if (table.state(row.entry) != logged.lock && entry.handshake != logged.lock) continue;
      store_words(&entry.image, row.image.data(), 8 * row.image.size());
      scheduler.upkeep_slot().context.reach(Step::kRedoneOne);
    }
  }
}

/// Writes back or unlocks the rows on other nodes, and then runs the remaining pieces of calls.
Task<void> Engine::finish_recovery(Slot& slot) {
  auto* const buffer = reinterpret_cast<FetchBuffer*>(slot.arena.data());
  for (const LoggedTransaction& logged : unfinished_) {
    for (const LoggedTransaction::Row& row : logged.rows) {
      if (row.node == options.node) continue;
      std::ranges::copy(row.image, reinterpret_cast<Word*>(&buffer->image()));
      const RemoteRow remote_row = RemoteRow::at_entry(row.node, row.table, row.entry, buffer);
      const Decision decision = row.image.empty() ? Decision::kAbort : Decision::kCommit;
      const bool was_locked = co_await remote.resolve(slot, remote_row, logged.lock, decision);
      if (was_locked) slot.context.reach(Step::kResolvedOne);
    }
  }
  co_await release_unlogged_locks(slot);
  for (const LoggedTransaction& logged : unfinished_) {
    if (!logged.rest) continue;
    // The new records must supersede the one that says that the call has more pieces.
    slot.logged_as = state::slot_of(logged.lock);
    slot.job.result.call = *logged.rest;
    slot.has_written = true;
    co_await run_pieces(slot, slot.job.result.call);
  }
  slot.logged_as = slot.number;
  unfinished_.clear();
  log.truncate_all();
  recovering_ = false;
}

}  // namespace hetbench::drtm
