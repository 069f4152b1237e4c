#include <algorithm>

#include "systems/drtm/engine/remote_access.hpp"

// A worker settles with a node that has come back, whichever of the two was away. Every step acts
// only on a row that still shows the transaction's lock, so it can be cut short and repeated.
namespace hetbench::drtm {

Task<void> RemoteAccess::settle(Slot& slot, std::size_t node) {
  while (const LoggedTransaction* const next = unsettled_.next_on(node)) {
    for (const LoggedTransaction::Row& row : next->rows) {
      const bool is_settled = co_await settle_row(slot, row, next->lock);
      if (!is_settled) co_return;
    }
    unsettled_.remove(*next);
  }
  if (!unsettled_.is_suspect(node)) co_return;
  const bool is_clear = co_await release_unlogged_locks(slot, node);
  if (is_clear) unsettled_.clear_suspicion(node);
}

Task<bool> RemoteAccess::settle_row(Slot& slot, const LoggedTransaction::Row& logged,
                                    std::uint64_t lock) {
  const RemoteRow row = RemoteRow::at_entry(logged.node, logged.table, logged.entry,
                                            reinterpret_cast<FetchBuffer*>(slot.arena.data()));
  network_.queue(slot, row.node(), phases_.lock,
                 {.in_locks = true, .offset = layout_of(row).state_at(row.entry)},
                 &row.fetched->state);
  bool answered = co_await scheduler_.round_trip(slot);
  if (!answered || row.fetched->state != lock) co_return answered;
  if (!logged.image.empty()) {
    std::ranges::copy(logged.image, reinterpret_cast<Word*>(&row.image()));
    queue_write_back(slot, row, phases_.lock);
  }
  queue_unlock(slot, row, lock, phases_.lock);
  answered = co_await scheduler_.round_trip(slot);
  if (answered) slot.context.reach(Step::kResolvedOne);
  co_return answered;
}

/// Asks the node to search its tables for this worker's locks, and releases them.
Task<bool> RemoteAccess::release_unlogged_locks(Slot& slot, std::size_t node) {
  std::vector<std::uint64_t> found((network_.message_size() - sizeof(Op)) / 16 * 2);
  const Op search{.kind = Op::Kind::kLocksOf,
                  .length = static_cast<std::uint32_t>(8 * found.size()),
                  .expected = state::lock(node_.options.node, worker_, 0, 0)};
  do {
    network_.queue(slot, node, Via::kRpc, search, found.data());
    bool answered = co_await scheduler_.round_trip(slot);
    for (std::size_t i = 0; answered && i < found.size() && found[i] != 0; i += 2) {
      const LoggedTransaction::Row row{{static_cast<std::uint16_t>(node),
                                        static_cast<TableId>(found[i] >> 32),
                                        static_cast<EntryId>(found[i])}};
      answered = co_await settle_row(slot, row, found[i + 1]);
    }
    if (!answered) co_return false;
  } while (found[found.size() - 2] != 0);
  co_return true;
}

}  // namespace hetbench::drtm
