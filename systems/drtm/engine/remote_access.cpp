#include "systems/drtm/engine/remote_access.hpp"

#include <algorithm>
#include <tuple>

namespace hetbench::drtm {
namespace {

using Hold = RemoteRow::Hold;

Op read_at(std::uint64_t offset, std::size_t length) {
  return {.length = static_cast<std::uint32_t>(length), .offset = offset};
}

Op swap_state(const TableLayout& layout, EntryId entry, std::uint64_t expected,
              std::uint64_t desired) {
  return {.kind = Op::Kind::kSwap,
          .in_locks = true,
          .offset = layout.state_at(entry),
          .expected = expected,
          .desired = desired};
}

std::uint64_t to_microseconds(double seconds) { return static_cast<std::uint64_t>(seconds * 1e6); }

/// Lists the local rows that the fallback handler is to lock. An attempt that was doomed did not
/// come to all of its rows, so those of the attempts before it are kept too.
void collect_fallback_rows(Slot& slot) {
  Context& context = slot.context;
  if (!context.doomed) slot.fallback_rows.clear();
  for (const std::vector<LocalRow>* set : {&context.read_set, &context.write_set}) {
    for (const LocalRow& row : *set) {
      if (row.id != 0) slot.fallback_rows.emplace_back(row.table_id, row.id);
    }
  }
  std::ranges::sort(slot.fallback_rows);
  slot.fallback_rows.erase(std::ranges::unique(slot.fallback_rows).begin(),
                           slot.fallback_rows.end());
  context.forget_local_rows();
}

}  // namespace

Task<Progress> RemoteAccess::locate(Slot& slot, Via via) {
  std::vector<RemoteRow>& rows = slot.context.remote_rows;
  for (RemoteRow& row : rows) {
    while (unsettled_.is_suspect(row.node())) {
      if (!network_.is_up(row.node())) co_return Progress::kNodeDown;
      co_await scheduler_.pause(slot);
    }
    if (!network_.is_reachable(row.node())) co_return Progress::kNodeDown;
    if (row.entry != 0) continue;
    ++scheduler_.stats.lookups;
    row.miss = {};
    row.next_bucket = HashIndex::bucket_of(row.key, layout_of(row).main_buckets);
    if (!std::exchange(row.is_stale, false))
      row.entry = node_.locations.find(row.table, row.key, row.next_bucket);
    if (row.entry > layout_of(row).capacity) row.entry = 0;
  }
  while (via == Via::kOneSided && std::ranges::count(rows, 0, &RemoteRow::entry) > 0) {
    for (RemoteRow& row : rows) {
      if (row.entry != 0) continue;
      ++scheduler_.stats.bucket_reads;
      network_.queue(
          slot, row.node(), Via::kOneSided,
          read_at(layout_of(row).buckets + row.next_bucket * sizeof(Bucket), sizeof(Bucket)),
          row.bucket);
    }
    const bool answered = co_await scheduler_.round_trip(slot);
    if (!answered) co_return Progress::kNodeDown;
    for (RemoteRow& row : rows) {
      if (row.entry != 0) continue;
      node_.locations.keep(row.table, row.key, row.next_bucket, *row.bucket);
      const std::uint32_t main = HashIndex::bucket_of(row.key, layout_of(row).main_buckets);
      if (row.next_bucket == main) row.miss.note(*row.bucket);
      row.entry = row.bucket->find(row.key);
      row.next_bucket = row.bucket->next;
      if (row.entry == 0 && row.next_bucket == 0) {
        if (row.miss.chain_has_changed()) co_return Progress::kConflict;
        if (row.miss.is_proved()) co_return Progress::kRowMissing;
        row.next_bucket = main;
      }
      if (row.entry <= layout_of(row).capacity && row.next_bucket < layout_of(row).all_buckets)
        continue;
      // The bucket was torn.
      row.entry = 0;
      co_return Progress::kConflict;
    }
  }
  co_return Progress::kDone;
}

Task<Progress> RemoteAccess::acquire(Slot& slot, std::span<RemoteRow> rows, Request request) {
  // A row takes another round if its state word was not as expected, or its handshake word was set.
  constexpr int kMostRounds = 6;
  const auto is_wanted = [&](const RemoteRow& row) {
    return !row.is_acquired && (request.fetch == Fetch::kImage || row.dirty || is_local(row));
  };
  for (int round = 0; std::ranges::any_of(rows, is_wanted); ++round) {
    if (round == kMostRounds) co_return Progress::kConflict;
    for (RemoteRow& row : rows) {
      if (!is_wanted(row)) continue;
      row.desired = 0;
      if (row.hold == Hold::kNone) queue_swap(slot, row, request);
      if (!is_local(row)) queue_fetch(slot, row, request.fetch);
    }
    const bool answered = co_await scheduler_.round_trip(slot);
    // Any of the locks may have been taken, so the rows stay marked as locked.
    if (!answered) co_return Progress::kNodeDown;
    Progress progress = Progress::kDone;
    for (RemoteRow& row : rows) {
      if (!is_wanted(row)) continue;
      if (row.desired != 0) progress = std::max(progress, examine_swap(slot, row, request));
      row.is_acquired = row.hold != Hold::kNone && (is_local(row) || row.fetched->handshake == 0);
      if (!row.is_acquired || is_local(row)) continue;
      if (request.fetch == Fetch::kImage ? !row.accept_image() : row.fetched->version != row.seen)
        progress = Progress::kConflict;
    }
    if (progress != Progress::kDone) co_return progress;
  }
  co_return Progress::kDone;
}

void RemoteAccess::queue_swap(Slot& slot, RemoteRow& row, const Request& request) {
  if (request.lease > 0 && !row.modifies) {
    const LeaseClock& clock = node_.clock;
    std::uint64_t end =
        clock.to_shared(LeaseClock::now()) + clock.allowance + to_microseconds(request.lease) + 1;
    // A lease must not cut short the one that it replaces, unless no reader can be relying on that.
    if (const std::uint64_t replaced = state::end_of(row.expected);
        replaced >= end && !clock.is_beyond_reach(replaced))
      end = replaced + 1;
    row.desired = state::lease(end);
  } else {
    row.desired = slot.context.lock;
    row.hold = Hold::kLock;
  }
  network_.queue(slot, row.node(), phases_.lock,
                 swap_state(layout_of(row), row.entry, row.expected, row.desired),
                 &row.fetched->state);
}

void RemoteAccess::queue_fetch(Slot& slot, RemoteRow& row, Fetch fetch) {
  const TableLayout& layout = layout_of(row);
  const Fence fence = node_.options.locking == Locking::kHandshake ? Fence::kYes : Fence::kNo;
  const auto read = [&](std::uint64_t offset, std::size_t length, void* into) {
    network_.queue(slot, row.node(), phases_.lock, read_at(offset, length), into, fence);
  };
  row.fetched->handshake = 0;
  if (fence == Fence::kYes && !sabotage::has(sabotage::Flaw::kNoHandshakeWait))
    read(layout.handshake_at(row.entry), 8, &row.fetched->handshake);
  if (fetch == Fetch::kImage) {
    read(layout.image_at(row.entry), layout.image_size(), &row.image());
  } else {
    read(layout.version_at(row.entry), 8, &row.fetched->version);
  }
}

/// Sets the row's hold from the word that its swap found. If it returns kDone and the row has no
/// hold, the swap is to be tried again with that word.
Progress RemoteAccess::examine_swap(Slot& slot, RemoteRow& row, const Request& request) const {
  const std::uint64_t found = row.fetched->state;
  const bool wants_lease = !state::is_lock(row.desired);
  const LeaseClock& clock = node_.clock;
  const auto rely_on = [&](std::uint64_t lease) {
    row.hold = Hold::kLease;
    slot.lease_end = std::min(slot.lease_end, clock.to_steady(state::end_of(lease)));
    if (request.trusted_until != UINT64_MAX)
      slot.lease_end = std::min(slot.lease_end, request.trusted_until + clock.allowance);
  };
  if (found == row.expected) {
    if (wants_lease) rely_on(row.desired);
    return Progress::kDone;
  }
  row.hold = Hold::kNone;
  row.expected = state::is_lock(found) ? 0 : found;
  if (state::is_lock(found)) return Progress::kConflict;
  const std::uint64_t end = state::end_of(found);
  if (wants_lease && clock.is_beyond_reach(end)) {
    if (clock.is_in_force(end)) return Progress::kConflict;
  } else if (wants_lease) {
    const std::uint64_t needed = LeaseClock::now() + to_microseconds(request.least_to_share);
    if (clock.to_shared(needed) + clock.allowance < end) rely_on(found);
  } else if (found != 0 && clock.is_in_force(end)) {
    slot.context.blocked_until = end;
    if (request.on_lease == OnLease::kGiveUp) return Progress::kConflict;
  }
  return Progress::kDone;
}

// Only here does a transaction wait while it holds a lock, and all take their locks in one order,
// so there is no deadlock. It takes no lease, because leases that kept lapsing could starve it.
Task<Progress> RemoteAccess::lock_in_global_order(Slot& slot) {
  Context& context = slot.context;
  collect_fallback_rows(slot);
  std::vector<std::tuple<std::size_t, TableId, EntryId, RemoteRow*>> order;
  order.reserve(slot.fallback_rows.size() + context.remote_rows.size());
  for (const auto& [table, entry] : slot.fallback_rows)
    order.emplace_back(node_.options.node, table, entry, nullptr);
  for (RemoteRow& row : context.remote_rows)
    order.emplace_back(row.node(), row.table, row.entry, &row);
  std::ranges::sort(order);

  const Request over_leases{.on_lease = OnLease::kLockOver};
  Progress progress = Progress::kDone;
  std::vector<std::uint64_t> lease_ends;
  // It locks one row at a time, so all can share a buffer, which leaves the arena to the body.
  FetchBuffer* buffer = nullptr;
  for (auto [node, table, entry, row] : order) {
    if (row == nullptr && context.locks_by_loopback(node_.store.table(table))) {
      row = &context.add_loopback_row(table, entry, buffer);
      buffer = row->fetched;
    }
    for (std::size_t tries = 0;; ++tries) {
      context.blocked_until = 0;
      if (row != nullptr) {
        progress = co_await acquire(slot, {row, 1}, over_leases);
        context.blocked_until = row->hold == Hold::kLock ? state::end_of(row->expected) : 0;
        // Two stale locations may name one entry, and it would then wait for its own lock.
        row->is_stale |= row->hold == Hold::kNone && row->fetched->state == context.lock;
      } else {
        progress = context.lock_by_cpu(node_.store.table(table), entry, OnLease::kLockOver)
                       ? Progress::kDone
                       : Progress::kConflict;
      }
      if (context.blocked_until != 0) lease_ends.push_back(std::exchange(context.blocked_until, 0));
      if (progress != Progress::kConflict || (row != nullptr && row->is_stale)) break;
      const std::uint64_t holder = row == nullptr ? load(node_.store.table(table).state(entry))
                                   : row->hold == Hold::kNone ? row->fetched->state
                                                              : row->fetched->handshake;
      if (!is_worth_waiting(slot, node, holder)) {
        progress = Progress::kNodeDown;
        break;
      }
      co_await scheduler_.back_off(slot, std::min<std::size_t>(tries, 7));
    }
    if (progress != Progress::kDone) break;
  }
  // Before any row is written or unlocked, all the leases that it has locked over must have ended.
  for (const std::uint64_t end : lease_ends) co_await scheduler_.wait_for_expiry(slot, end);
  if (progress == Progress::kDone) context.reach(Step::kRemoteRowsLocked);
  co_return progress;
}

/// `holder` is the word that keeps the slot from locking a row of `node`.
bool RemoteAccess::is_worth_waiting(const Slot& slot, std::size_t node, std::uint64_t holder) {
  const std::size_t owner = state::is_lock(holder) ? state::node_of(holder) : node;
  // This node's own lock on a row of a silent node is likely to be an unsettled one.
  const std::size_t awaited = owner == node_.options.node ? node : owner;
  if (awaited != node_.options.node && awaited < node_.options.nodes) {
    if (!network_.is_up(awaited)) return false;
    network_.ask_after(awaited);
  }
  return !scheduler_.is_overdue(slot);
}

/// The key is left out, since it never changes under a lock.
void RemoteAccess::queue_write_back(Slot& slot, const RemoteRow& row, Via via) {
  const TableLayout& layout = layout_of(row);
  network_.queue(slot, row.node(), via,
                 {.kind = Op::Kind::kWrite,
                  .length = static_cast<std::uint32_t>(layout.image_size() - sizeof(Key)),
                  .offset = layout.version_at(row.entry)},
                 &row.image().version);
}

void RemoteAccess::queue_unlock(Slot& slot, const RemoteRow& row, std::uint64_t lock, Via via) {
  network_.queue(slot, row.node(), via, swap_state(layout_of(row), row.entry, lock, 0),
                 &row.fetched->state);
}

Task<void> RemoteAccess::write_back_and_unlock(Slot& slot, Decision decision) {
  Context& context = slot.context;
  const bool commits = decision == Decision::kCommit;
  const Via write_via = commits ? phases_.commit : phases_.lock;
  // Unless the adapter's atomics and the CPU's exclude each other, whichever of them has locked a
  // row must also unlock it.
  const Via unlock_via = node_.fabric.capabilities().atomicity == fabric::Atomicity::kGlobal
                             ? write_via
                             : phases_.lock;
  for (const RemoteRow& row : context.remote_rows) {
    if (commits && row.dirty) queue_write_back(slot, row, write_via);
    if (row.hold == Hold::kLock && unlock_via == write_via)
      queue_unlock(slot, row, context.lock, unlock_via);
  }
  for (const RemoteRow& row : context.loopback_rows) {
    if (row.hold == Hold::kLock) queue_unlock(slot, row, context.lock, Via::kOneSided);
  }
  bool written = true;
  if (unlock_via != write_via) {
    // The two ways keep no order between them, so the unlocks wait for the writes. The completion
    // of a one-sided write does not show that the other node's CPU can see it, but a read does.
    for (const RemoteRow& row : context.remote_rows) {
      if (row.dirty && write_via == Via::kOneSided)
        network_.queue(slot, row.node(), write_via, read_at(layout_of(row).entry_at(row.entry), 8),
                       &row.fetched->state);
    }
    written = co_await scheduler_.round_trip(slot);
    for (const RemoteRow& row : context.remote_rows) {
      if (written && row.hold == Hold::kLock) queue_unlock(slot, row, context.lock, unlock_via);
    }
  }
  const bool unlocked = co_await scheduler_.round_trip(slot);
  if (!written || !unlocked) {
    unsettled_.add_locked_rows(context, decision);
    slot.has_unsettled = true;
  }
  context.loopback_rows.clear();
  for (RemoteRow& row : context.remote_rows) {
    if (row.is_stale) row.entry = 0;
    row.hold = Hold::kNone;
    row.is_acquired = false;
    row.expected = 0;
  }
}

}  // namespace hetbench::drtm
