#include <algorithm>

#include "systems/drtm/engine/context.hpp"

namespace hetbench::drtm {

bool Context::lock_by_cpu(Table& table, EntryId id, bool outwaits) {
  const bool handshake = table.layout.hashed && shared_.options.locking == Locking::kHandshake;
  std::uint64_t& word = handshake ? table.entry(id).handshake : table.state(id);
  std::uint64_t before = load(word);
  if (before == lock) return true;
  const auto lease_permits = [&](std::uint64_t state_word) {
    if (state_word == 0) [[likely]] {
      return true;
    }
    if (state::is_lock(state_word)) return false;
    if (shared_.has_expired(state::end_of(state_word), shared_.now())) return true;
    blocked_until = state::end_of(state_word);
    return outwaits;
  };
  if (!lease_permits(before)) return false;
  if (shared_.options.hooks.flaw == Flaw::kInstallUnlocked) return true;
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

bool Context::lock_writes() {
  for (const Access& access : writes) {
    if (locks_by_adapter(*access.table)) {
      if (load(*access.state) != lock) add_own_claim(access.table_id, access.id);
    } else if (!lock_by_cpu(*access.table, access.id, false)) {
      return false;
    }
  }
  return true;
}

Verdict Context::link_inserts() {
  bool has_changed_a_leaf = false;
  for (Access& access : writes) {
    if (access.mode != Access::Mode::kInsert) continue;
    const EntryId obstacle = access.table->link(access.image->key, access.id, witnesses_);
    if (obstacle == kIndexFull) return Verdict::kFull;
    if (obstacle != 0) {
      // That it is there counts as a read, which must be validated.
      take(access.table_id, obstacle, access.image->key, 0, false);
      return Verdict::kExists;
    }
    access.linked = true;
    has_changed_a_leaf |= !access.table->layout.hashed;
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
  const TestHooks& hooks = shared_.options.hooks;
  const bool plain = !hooks.at_step && hooks.flaw == Flaw::kNone;
  const auto is_unchanged = [&](const Access& access) {
    return load(access.entry->image.version) == access.seen;
  };
  // The lock first. In the other order, a writer could come and go between the two.
  const auto is_current = [&](const Access& access) {
    if (plain) [[likely]] {
      return is_free_or_mine(access) && is_unchanged(access);
    }
    const bool reversed = hooks.flaw == Flaw::kVersionBeforeState;
    if (!(reversed ? is_unchanged(access) : is_free_or_mine(access))) return false;
    note(Step::kMidValidation);
    return reversed ? is_free_or_mine(access) : is_unchanged(access);
  };
  return !doomed && std::ranges::all_of(reads, is_current) &&
         std::ranges::all_of(writes, is_current) &&
         std::ranges::all_of(witnesses_, [](const Witness& witness) {
           return load(*witness.word) == witness.seen;
         });
}

void Context::seal() {
  const auto stamp = [](Image& image, std::uint64_t next, const TableLayout& layout) {
    image.version = next;
    if (layout.checksummed) image.word_at(layout.value_size) = image.checksum(layout.value_size);
  };
  for (const Access& access : writes) {
    stamp(*access.image,
          access.mode == Access::Mode::kModify ? version::updated(access.seen)
                                               : version::reincarnated(access.seen),
          access.table->layout);
  }
  for (const Claim& claim : remotes) {
    if (claim.dirty)
      stamp(claim.image(), version::updated(claim.seen), store_.table(claim.table).layout);
  }
}

void Context::install() {
  const WriteBack way = shared_.options.write_back;
  for (const Access& access : writes) {
    const std::span target(reinterpret_cast<std::byte*>(&access.entry->image),
                           access.table->layout.image_size());
    if (way == WriteBack::kStreamed) [[unlikely]] {
      store_.memory()->copy(target.data(),
                            {reinterpret_cast<const std::byte*>(access.image), target.size()});
    } else {
      store_words(target.data(), access.image, target.size());
    }
    if (way == WriteBack::kFlushed) store_.memory()->flush(target);
    if (access.mode == Access::Mode::kErase) access.table->unlink(access.image->key);
    note(Step::kInstalledOne);
  }
  if (way != WriteBack::kPlain) store_.memory()->drain();
}

void Context::abandon() {
  for (Access& access : writes) {
    if (std::exchange(access.linked, false)) access.table->unlink(access.image->key);
  }
}

void Context::unlock_by_cpu() {
  for (std::uint64_t* word : locked_words_) store(*word, 0);
  locked_words_.clear();
}

void Context::recycle_entries(bool committed) {
  for (Access& access : writes) {
    if (access.mode != (committed ? Access::Mode::kErase : Access::Mode::kInsert)) continue;
    spares_.give(*access.table, access.table_id, access.id);
    access.id = 0;
    access.mode = Access::Mode::kModify;
  }
}

void Context::record(txn::History& history) const {
  const std::size_t first = history.size();
  const auto add = [&](std::size_t node, TableId table, EntryId id, std::uint64_t seen,
                       bool wrote) {
    history.push_back({node << 48 | std::uint64_t{table} << 32 | id,
                       version::writes(seen) % (std::uint64_t{1} << 62), wrote,
                       history.size() == first});
  };
  for (const Access& access : reads)
    add(shared_.options.node, access.table_id, access.id, access.seen, false);
  for (const Access& access : writes)
    add(shared_.options.node, access.table_id, access.id, access.seen, true);
  for (const Claim& claim : remotes)
    add(claim.node(), claim.table, claim.entry, claim.seen, claim.dirty);
}

}  // namespace hetbench::drtm
