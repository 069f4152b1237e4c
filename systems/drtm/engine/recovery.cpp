#include "systems/drtm/engine/engine.hpp"

// A crash may cut any transaction short at any point. One that has a write-ahead record is redone,
// and the locks of the others are released. The log redoes this node's own rows at once. The rows
// of other nodes become unsettled, and the remaining pieces of calls are parked, so that a crash of
// the process makes recovery wait for no node that is down. Every step can be repeated.
namespace hetbench::drtm {

void Engine::recover(wal::Copies copies, const wal::Failover& failover) {
  recovering_ = true;
  if (!logs_lock_ahead_) unsettled.suspect_all_nodes();
  for (const LoggedTransaction& logged : log.recover(std::move(copies), failover)) {
    unsettled.restore(logged);
    if (logged.rest) parked.restore(logged);
  }
  sequence_ = log.open_records().last_sequence();
}

}  // namespace hetbench::drtm
