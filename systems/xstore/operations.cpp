#include "systems/xstore/operations.hpp"

#include <cmath>

namespace hetbench::xstore {
namespace {

/// So many reads may come out torn or astray before the client asks the server, which always
/// answers.
constexpr int kMostAttempts = 6;

}  // namespace

Task<Status> Operation::get(Key key, Cell seen) {
  Index& index = turn_to(cache_.server_of(key));
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    Task<Lookup> lookup =
        attempt == 0 && seen.is_in_heap() ? fetch_value(remote, key, seen) : index.get(remote, key);
    const Lookup verdict = co_await lookup;
    note_absence(verdict == Lookup::kAbsent);
    if (verdict == Lookup::kFound) co_return Status::kOk;
    if (verdict == Lookup::kAbsent) co_return Status::kAbsent;
    if (verdict == Lookup::kAskServer) break;
    remote.rewind();
  }
  const Request request{key, index.predict(key).value_or(kNoHint)};
  Bytes answer = co_await remote.call(kGet, bytes_of(request));
  const auto reply = take<Reply>(answer);
  remote.found(take_bytes(answer, reply.count));
  co_return reply.status;
}

Task<Status> Operation::refresh(std::size_t server, bool& again) {
  again = co_await turn_to(server).refresh(remote);
  co_return Status::kOk;
}

void Operation::add_pair(Key key, Bytes value) {
  *pairs.room_for(1) = {key, value};
  pairs.add(1);
  keep_values();
}

void Operation::keep_values() {
  for (const Pair& pair : pairs.all().subspan(kept_))
    values_.insert(values_.end(), pair.value.begin(), pair.value.end());
  kept_ = pairs.size();
}

std::size_t Operation::leaves_for(std::size_t wanted) const {
  // One more leaf makes up for the part of the first leaf that lies before the scan.
  return std::min(
      static_cast<std::size_t>(std::ceil(static_cast<double>(wanted - 1) / keys_in_leaf_)) + 1,
      Remote::kMaxReads);
}

Task<Status> Operation::scan(Key from, std::size_t count) {
  values_.clear();
  kept_ = 0;
  for (std::size_t server = cache_.server_of(from);
       server < cache_.servers() && pairs.size() < count; ++server) {
    Index& index = turn_to(server);
    Cursor cursor{std::max(from, remote.layout().first_key), count};
    for (int failures = 0; !cursor.at_end && pairs.size() < count;) {
      keep_values();
      if (cursor.is_astray) failures = kMostAttempts;
      std::array<LeafId, Remote::kMaxReads> ids;
      const std::span<LeafId> wanted = std::span(ids).first(leaves_for(count - pairs.size()));
      std::size_t known = 0;
      // A short way on, or after a wrong guess, the sibling link is better than the index.
      if (cursor.next && (wanted.size() <= 2 || failures > 0)) {
        known = 1;
      } else if (failures < kMostAttempts) {
        known = co_await index.locate(remote, cursor.from, wanted);
      }
      if (known > 0 && cursor.next) ids[0] = *cursor.next;
      bool advanced = false;
      if (known > 0 && failures < kMostAttempts) {
        advanced = co_await scan_leaves(index, cursor, wanted.first(known));
      } else {
        advanced = co_await scan_by_call(index, cursor);
      }
      failures = advanced ? 0 : failures + 1;
    }
  }
  const std::byte* value = values_.data();
  for (Pair& pair : pairs.all().first(kept_))
    value += (pair.value = Bytes(value, pair.value.size())).size();
  co_return Status::kOk;
}

void Operation::take_pairs(const Leaf& leaf, const Cursor& cursor) {
  const std::size_t first = cursor.from > leaf.low ? leaf.rank_of(cursor.from) : 0;
  const std::size_t missing = cursor.wanted - pairs.size() - unfetched_.size();
  const std::size_t end = first + std::min(leaf.count - first, missing);
  std::size_t rank = first;
  if (unfetched_.empty()) {
    Pair* pair = pairs.room_for(end - first);
    for (std::uint64_t slots = leaf.order >> 4 * (rank % kSlots); rank < end; ++rank) {
      const auto& [key, cell] = leaf.entries[std::exchange(slots, slots / kSlots) % kSlots];
      if (!cell.holds_value_of(key)) break;
      *pair++ = {key, cell.inline_value()};
    }
    pairs.add(rank - first);
  }
  for (; rank < end; ++rank) unfetched_.push_back(&leaf.entries[leaf.slot_at(rank)]);
}

// Each leaf must own the key at which the last one ended, so none is skipped or misread, whatever
// the index believes.
Operation::Cursor Operation::walk(Index& index, Cursor cursor,
                                  std::span<const Leaf* const> leaves) {
  const Cursor start = cursor;
  const auto has_advanced = [&] { return cursor.from != start.from || cursor.at_end; };
  bool is_stale = false;
  for (const Leaf* leaf : leaves) {
    if (cursor.at_end || pairs.size() + unfetched_.size() == cursor.wanted) break;
    if (!leaf->owns(cursor.from)) {
      is_stale = true;
      if (!has_advanced() && leaf->leads_to(cursor.from)) cursor.next = leaf->next;
      continue;
    }
    if (!leaf->is_whole()) break;
    take_pairs(*leaf, cursor);
    cursor = {leaf->high + 1, cursor.wanted, leaf->high >= remote.layout().last_key, leaf->next};
    keys_in_leaf_ = std::max(keys_in_leaf_ + (leaf->count - keys_in_leaf_) / 16, 1.0);
  }
  if (is_stale) {
    index.missed(cursor.from - (has_advanced() ? 1 : 0));
    cursor.is_astray = !has_advanced() && cursor.next == start.next;
  }
  return cursor;
}

Task<bool> Operation::scan_leaves(Index& index, Cursor& cursor, std::span<const LeafId> ids) {
  remote.rewind();
  const Layout& layout = remote.layout();
  std::array<const Leaf*, Remote::kMaxReads> leaves;
  for (std::size_t i = 0; i < ids.size(); ++i)
    leaves[i] = remote.read<Leaf>(layout.leaf_at(ids[i] < layout.max_leaves ? ids[i] : 0));
  co_await remote.arrival();

  const std::size_t before = pairs.size();
  unfetched_.clear();
  const Cursor reached = walk(index, cursor, std::span(leaves).first(ids.size()));
  const bool advanced = reached.from != cursor.from || reached.at_end;
  bool whole = unfetched_.empty();
  if (!whole) whole = co_await fetch_long_values();
  if (whole) {
    cursor = reached;
    co_return advanced;
  }
  // It goes on from the pair that was torn.
  if (pairs.size() == before) co_return false;
  cursor = {pairs.all().back().key + 1, cursor.wanted};
  co_return true;
}

Task<bool> Operation::fetch_long_values() {
  const Layout& layout = remote.layout();
  const std::size_t leaves_end = remote.mark();
  for (std::size_t first = 0; first < unfetched_.size();) {
    remote.rewind(leaves_end);
    std::array<const std::byte*, Remote::kMaxReads> blocks;
    std::size_t reads = 0;
    std::size_t end = first;
    for (; end < unfetched_.size(); ++end) {
      const Cell& cell = unfetched_[end]->cell;
      if (!heap_holds(layout, cell)) continue;
      if (!remote.can_read(cell.length())) break;
      blocks[reads++] = remote.read(layout.heap + cell.heap_offset(), cell.length());
    }
    if (reads > 0) co_await remote.arrival(phase::kReadValue);
    for (reads = 0; first < end; ++first) {
      const auto& [key, cell] = *unfetched_[first];
      const bool was_read = heap_holds(layout, cell);
      if (!was_read && !cell.holds_value_of(key)) co_return false;
      const Bytes value = was_read ? Bytes(blocks[reads++], cell.length()) : cell.inline_value();
      if (was_read && !cell.vouches_for(key, value)) co_return false;
      add_pair(key, value);
    }
  }
  co_return true;
}

Task<bool> Operation::scan_by_call(Index& index, Cursor& cursor) {
  const Request request{
      cursor.from, cursor.next.value_or(index.predict(cursor.from).value_or(kNoHint)),
      static_cast<std::uint32_t>(std::min<std::size_t>(cursor.wanted - pairs.size(), UINT32_MAX))};
  Bytes answer = co_await remote.call(kScan, bytes_of(request));
  const auto reply = take<Reply>(answer);
  for (std::size_t i = 0; i < reply.count; ++i) {
    const auto key = take<Key>(answer);
    add_pair(key, take_bytes(answer, take<std::uint32_t>(answer)));
  }
  const bool at_end =
      reply.status == Status::kAbsent || pairs.all().back().key == remote.layout().last_key;
  cursor = {at_end ? 0 : pairs.all().back().key + 1, cursor.wanted, at_end};
  co_return true;
}

}  // namespace hetbench::xstore
