#include <algorithm>

#include "systems/drtm/engine/context.hpp"

namespace hetbench::drtm {

bool Context::lock_by_cpu(Table& table, EntryId id, OnLease on_lease) {
  const bool handshake = table.layout.hashed && node_.options.locking == Locking::kHandshake;
  std::uint64_t& word = handshake ? table.entry(id).handshake : table.state(id);
  std::uint64_t before = load(word);
  if (before == lock) return true;
  const auto lease_permits = [&](std::uint64_t state_word) {
    if (state_word == 0) [[likely]] {
      return true;
    }
    if (state::is_lock(state_word)) return false;
    if (!node_.clock.is_in_force(state::end_of(state_word))) return true;
    blocked_until = state::end_of(state_word);
    return on_lease == OnLease::kLockOver;
  };
  if (!lease_permits(before)) return false;
  if (sabotage::has(sabotage::Flaw::kInstallUnlocked)) return true;
  if (!std::atomic_ref(word).compare_exchange_strong(before, lock)) return false;
  // Dekker's handshake: the other side takes the state word and then reads this one, so at least
  // one of the two sees the other.
  if (handshake && !lease_permits(std::atomic_ref(table.state(id)).load())) {
    store(word, 0);
    return false;
  }
  locked_words_.push_back(&word);
  return true;
}

[[gnu::noinline]] bool Context::is_kept_out_by_gap_lock() const {
  return !holds_gap_lock && std::ranges::any_of(write_set, [&](const LocalRow& row) {
    return row.mode != LocalRow::Mode::kModify &&
           node_.gap_lock.covers(row.table_id, row.table->spec.partition_of(row.image->key));
  });
}

bool Context::lock_write_set() {
  if (node_.gap_lock.covers_any() && is_kept_out_by_gap_lock()) return false;
  for (const LocalRow& row : write_set) {
    if (locks_by_loopback(*row.table)) {
      if (load(*row.state) != lock) add_loopback_row(row.table_id, row.id);
    } else if (!lock_by_cpu(*row.table, row.id, OnLease::kGiveUp)) {
      return false;
    }
  }
  return true;
}

Verdict Context::link_inserts() {
  bool has_changed_a_leaf = false;
  for (LocalRow& row : write_set) {
    if (row.mode != LocalRow::Mode::kInsert) continue;
    const EntryId obstacle = row.table->link(row.image->key, row.id, index_versions_);
    if (obstacle == kIndexFull) return Verdict::kFull;
    if (obstacle != 0) {
      // Finding the key taken counts as a read of that row, which must be validated.
      take(row.table_id, obstacle, row.image->key, 0, Intent::kRead);
      return Verdict::kExists;
    }
    row.linked = true;
    has_changed_a_leaf |= !row.table->layout.hashed;
  }
  // A leaf's version is raised by a plain store, which even x86 lets the loads of validate() pass.
  // Two transactions could then each miss the key that the other has put in its range.
  if (has_changed_a_leaf) full_fence();
  return Verdict::kCommitted;
}

bool Context::validate() {
  // Of two transactions that each lock what the other has read, one must see the other's lock.
  // Acquiring loads do not promise that. This also covers the remote rows that occ validates next.
  fence_after_compare_swap();
  const auto is_unchanged = [&](const LocalRow& row) {
    return load(row.entry->image.version) == row.seen;
  };
  // The lock is checked first. In the other order, a writer could come and go between the two.
  const auto is_current = [&](const LocalRow& row) {
    const bool reversed = sabotage::has(sabotage::Flaw::kVersionBeforeState);
    if (!(reversed ? is_unchanged(row) : is_free_or_mine(row))) return false;
    reach(Step::kMidValidation);
    return reversed ? is_free_or_mine(row) : is_unchanged(row);
  };
  return !doomed && std::ranges::all_of(read_set, is_current) &&
         std::ranges::all_of(write_set, is_current) &&
         std::ranges::all_of(index_versions_, [](const IndexVersion& searched) {
           return load(*searched.word) == searched.seen ||
                  sabotage::has(sabotage::Flaw::kNoPhantomProtection);
         });
}

void Context::stamp_versions() {
  for (const LocalRow& row : write_set) {
    const TableLayout& layout = row.table->layout;
    Image& image = *row.image;
    if (row.mode == LocalRow::Mode::kInsert) {
      image.version = version::inserted(row.seen, layout.value_size / 8);
    } else if (row.mode == LocalRow::Mode::kErase) {
      image.version = version::erased(row.seen);
    } else if (in_place_) {
      image.version = version::updated(row.seen, layout.value_size / 8);
    } else {
      image.version = layout.next_version(row.seen, row.entry->image.value(), image);
    }
    layout.seal(image);
  }
  for (const RemoteRow& row : remote_rows) {
    if (!row.dirty) continue;
    const TableLayout& layout = store_.table(row.table).layout;
    row.image().version = layout.next_version(row.seen, &values_before_[row.before], row.image());
    layout.seal(row.image());
  }
}

void Context::install() {
  const WriteBack way = node_.options.write_back;
  for (const LocalRow& row : write_set) {
    const std::span target(reinterpret_cast<std::byte*>(&row.entry->image),
                           row.table->layout.image_size());
    if (way == WriteBack::kStreamed) [[unlikely]] {
      store_.memory()->copy(target.data(),
                            {reinterpret_cast<const std::byte*>(row.image), target.size()});
    } else if (way == WriteBack::kFlushed) [[unlikely]] {
      store_words(target.data(), row.image, target.size());
      store_.memory()->flush(target);
    } else {
      row.table->layout.copy_changes(row.entry->image, *row.image);
    }
    if (row.mode == LocalRow::Mode::kErase) row.table->unlink(row.image->key);
    reach(Step::kInstalledOne);
  }
  if (way != WriteBack::kPlain) store_.memory()->drain();
}

void Context::unlink_inserts() {
  for (LocalRow& row : write_set) {
    if (std::exchange(row.linked, false)) row.table->unlink(row.image->key);
  }
}

void Context::unlock_by_cpu() {
  for (std::uint64_t* word : locked_words_) store(*word, 0);
  locked_words_.clear();
}

void Context::recycle_entries(Decision decision) {
  const LocalRow::Mode freed =
      decision == Decision::kCommit ? LocalRow::Mode::kErase : LocalRow::Mode::kInsert;
  for (LocalRow& row : write_set) {
    if (row.mode != freed) continue;
    if (decision == Decision::kAbort && state::is_lock(load(*row.state))) {
      // A stale location has led another node to this free entry, and that node may be down. As
      // the worker's next spare, the entry would stop every insert.
      row.table->free_entries.add({&row.id, 1});
    } else {
      row.table->free_entries.give(worker_, row.id);
    }
    row.id = 0;
    row.mode = LocalRow::Mode::kModify;
  }
}

void Context::record(txn::HistoryRecorder& history) const {
  // Versions belong to entries, so an entry's number stands for the key.
  const auto add = [&](std::size_t node, TableId table, EntryId id, std::uint64_t seen,
                       bool wrote) {
    history.add(table, txn::key_on(node, id), version::writes(seen),
                wrote ? Intent::kModify : Intent::kRead);
  };
  history.begin_transaction();
  for (const LocalRow& row : read_set)
    add(node_.options.node, row.table_id, row.id, row.seen, false);
  for (const LocalRow& row : write_set) {
    add(node_.options.node, row.table_id, row.id, row.seen, true);
    if (row.mode == LocalRow::Mode::kInsert) history.mark_insert(row.table_id, row.image->key);
    if (row.mode == LocalRow::Mode::kErase) history.mark_erase(row.table_id, row.image->key);
  }
  for (const RemoteRow& row : remote_rows)
    add(row.node(), row.table, row.entry, row.seen, row.dirty);
  for (const txn::Gap& gap : gaps_) history.add_gap(gap);
}

}  // namespace hetbench::drtm
