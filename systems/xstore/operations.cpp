#include "systems/xstore/operations.hpp"

#include <cmath>

namespace hetbench::xstore {
namespace {

/// So many reads may come out torn or astray before the client asks the server, which always
/// answers.
constexpr int kMostAttempts = 6;

}  // namespace

Task<Status> Operation::get(Key key) {
  Index& index = turn_to(cache_.server_of(key));
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    const Lookup verdict = co_await index.get(remote, key);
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

Task<Status> Operation::write(Method method, Key key) {
  Index& index = turn_to(cache_.server_of(key));
  std::span<std::byte> start = message;
  put(start, Request{key, index.predict(key).value_or(kNoHint)});
  Bytes answer = co_await remote.call(method, message);
  const auto reply = take<Reply>(answer);
  index.heard_of(reply.count);
  co_return reply.status;
}

Task<Status> Operation::refresh(std::size_t server, bool& again) {
  again = co_await turn_to(server).refresh(remote);
  co_return Status::kOk;
}

void Operation::add_pair(Key key, Bytes value) {
  pairs.push_back({key, value});
  values_.insert(values_.end(), value.begin(), value.end());
}

std::size_t Operation::leaves_for(std::size_t wanted) const {
  // One more leaf makes up for the part of the first leaf that lies before the scan.
  return std::min(
      static_cast<std::size_t>(std::ceil(static_cast<double>(wanted - 1) / keys_in_leaf_)) + 1,
      Remote::kMaxReads);
}

Task<Status> Operation::scan(Key from, std::size_t count) {
  values_.clear();
  for (std::size_t server = cache_.server_of(from);
       server < cache_.servers() && pairs.size() < count; ++server) {
    Index& index = turn_to(server);
    Cursor cursor{std::max(from, remote.layout().first_key), count};
    for (int failures = 0; !cursor.at_end && pairs.size() < count;) {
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
  for (Pair& pair : pairs) value += (pair.value = Bytes(value, pair.value.size())).size();
  co_return Status::kOk;
}

Task<bool> Operation::scan_leaves(Index& index, Cursor& cursor, std::span<const LeafId> ids) {
  remote.rewind();
  const Leaf* first = nullptr;
  for (const LeafId id : ids) {
    const auto* leaf =
        remote.read<Leaf>(remote.layout().leaf_at(id < remote.layout().max_leaves ? id : 0));
    if (first == nullptr) first = leaf;
  }
  co_await remote.arrival();

  // Each leaf must begin where the last ended, so none is skipped whatever the index believes.
  Cursor reached = cursor;
  cells_.clear();
  for (const Leaf& leaf : std::span(first, ids.size())) {
    if (!leaf.is_whole() || reached.at_end || pairs.size() + cells_.size() == cursor.wanted) break;
    if (reached.from > leaf.high) {
      reached.next = leaf.next;
      continue;
    }
    if (reached.from < leaf.low) {
      index.missed(reached.from - (reached.from > cursor.from ? 1 : 0));
      break;
    }
    const auto slots = leaf.sorted_slots();
    for (const std::size_t slot : std::span(slots).first(leaf.count)) {
      if (leaf.keys[slot] >= reached.from && pairs.size() + cells_.size() < cursor.wanted)
        cells_.emplace_back(leaf.keys[slot], &leaf.cells[slot]);
    }
    reached = {leaf.high + 1, cursor.wanted, leaf.high >= remote.layout().last_key, leaf.next};
    keys_in_leaf_ = std::max(keys_in_leaf_ + (leaf.count - keys_in_leaf_) / 16, 1.0);
  }
  const bool advanced = reached.from != cursor.from || reached.at_end;
  if (!advanced && reached.next != cursor.next) index.missed(cursor.from);

  const std::size_t before = pairs.size();
  std::size_t done = 0;
  for (std::optional<Bytes> value;
       done < cells_.size() && (value = cells_[done].second->inline_value(cells_[done].first));
       ++done) {
    add_pair(cells_[done].first, *value);
  }
  bool whole = done == cells_.size();
  if (!whole) whole = co_await fetch_long_values(done);
  if (whole) {
    cursor = reached;
    co_return advanced;
  }
  // It goes on from the pair that was torn.
  if (pairs.size() == before) co_return false;
  cursor = {pairs.back().key + 1, cursor.wanted};
  co_return true;
}

Task<bool> Operation::fetch_long_values(std::size_t first) {
  const Layout& layout = remote.layout();
  const std::size_t leaves_end = remote.mark();
  while (first < cells_.size()) {
    remote.rewind(leaves_end);
    std::array<const std::byte*, Remote::kMaxReads> blocks;
    std::size_t reads = 0;
    std::size_t end = first;
    for (; end < cells_.size(); ++end) {
      const Cell& cell = *cells_[end].second;
      if (!heap_holds(layout, cell)) continue;
      if (!remote.can_read(cell.length())) break;
      blocks[reads++] = remote.read(layout.heap + cell.heap_offset(), cell.length());
    }
    if (reads > 0) co_await remote.arrival(phase::kReadValue);
    for (reads = 0; first < end; ++first) {
      const auto [key, cell] = cells_[first];
      std::optional<Bytes> value = cell->inline_value(key);
      if (heap_holds(layout, *cell)) value = Bytes(blocks[reads++], cell->length());
      if (!value || (cell->is_in_heap() && !cell->vouches_for(key, *value))) co_return false;
      add_pair(key, *value);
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
      reply.status == Status::kAbsent || pairs.back().key == remote.layout().last_key;
  cursor = {at_end ? 0 : pairs.back().key + 1, cursor.wanted, at_end};
  co_return true;
}

}  // namespace hetbench::xstore
