#include <algorithm>

#include "systems/drtm/engine/engine.hpp"

// A crashed node's tables are still in its memory, with any transaction cut short at any point.
// One that has a write-ahead record is redone, and the locks of the others are released. Every
// step acts only on a row that still shows that transaction's lock, so recovery can be repeated.
// The rows of other nodes become unsettled, and the remaining pieces of calls are parked, so that
// recovery waits for no node that is down.
namespace hetbench::drtm {

void Engine::recover(wal::Copies copies) {
  Replay replay(node.store.layout());
  log.recover(std::move(copies), replay);
  sequence_ = replay.last_sequence;
  recovering_ = true;
  if (!logs_lock_ahead_) unsettled.suspect_all_nodes();
  for (const LoggedTransaction& logged : replay.unfinished()) {
    unsettled.restore(logged);
    if (logged.rest) parked.restore(logged);
    for (const LoggedTransaction::Row& row : logged.rows) {
      if (row.node != options.node) continue;
      const Table& table = node.store.table(row.table);
      Entry& entry = table.entry(row.entry);
      if (table.state(row.entry) != logged.lock && entry.handshake != logged.lock) continue;
      store_words(&entry.image, row.image.data(), 8 * row.image.size());
      scheduler.upkeep_slot().context.reach(Step::kRedoneOne);
    }
  }
  log.truncate_all();
}

}  // namespace hetbench::drtm
