#include "systems/xstore/fences.hpp"

#include <tuple>

namespace hetbench::xstore {
namespace {

/// Sorts by key, and keeps only the last of those with the same key.
void keep_latest_fences(std::vector<Fence>& fences) {
  if (!std::ranges::is_sorted(fences, {}, &Fence::low))
    std::ranges::stable_sort(fences, {}, &Fence::low);
  const auto same_key = [](const Fence& left, const Fence& right) { return left.low == right.low; };
  fences.erase(fences.begin(), std::unique(fences.rbegin(), fences.rend(), same_key).base());
}

/// Returns false if the ring no longer has all of these changes.
Task<bool> read_changes(Remote& remote, std::uint64_t first, std::uint64_t end,
                        std::vector<Fence>& fences) {
  const Layout& layout = remote.layout();
  if (end - first > layout.max_changes) co_return false;
  while (first < end) {
    const std::size_t count =
        std::min({end - first, layout.max_changes - first % layout.max_changes,
                  Remote::kLeafRoom / sizeof(FenceChange)});
    remote.rewind();
    const std::byte* const part =
        remote.read(change_at(layout, first), count * sizeof(FenceChange));
    co_await remote.arrival();
    for (const FenceChange& change : std::span(reinterpret_cast<const FenceChange*>(part), count)) {
      if (change.check != change.expected_check(first++)) co_return false;
      fences.push_back({change.low, change.leaf});
    }
  }
  co_return true;
}

Task<void> read_table(Remote& remote, std::vector<Fence>& fences) {
  remote.rewind();
  const auto* const made = remote.read<std::uint64_t>(Layout::kLeafCountAt);
  co_await remote.arrival();
  const std::size_t leaves = std::min(*made, remote.layout().max_leaves);
  fences.assign(1, {0, 0});
  fences.reserve(leaves);
  for (LeafId leaf = 1; leaf < leaves;) {
    const std::size_t count = std::min(leaves - leaf, 2 * Remote::kLeafRoom / sizeof(Key));
    remote.rewind();
    const std::byte* const part = remote.read(Layout::low_key_at(leaf), count * sizeof(Key));
    co_await remote.arrival();
    for (const Key low : std::span(reinterpret_cast<const Key*>(part), count)) {
      if (low != 0) fences.push_back({low, leaf});
      ++leaf;
    }
  }
}

}  // namespace

// The count is read before the table. Whatever changes while the table is read is therefore among
// the next call's changes, and applying a change a second time does no harm.
Task<FenceReader::News> FenceReader::read(Remote& remote) {
  remote.rewind();
  const auto* const in_buffer = remote.read<std::uint64_t>(kChangeCountAt);
  co_await remote.arrival();
  const std::uint64_t count = *in_buffer;
  News news{.replaces_all = true};
  if (has_table_) {
    const bool has_all = co_await read_changes(remote, known_, count, news.fences);
    news.replaces_all = !has_all;
  }
  if (news.replaces_all) co_await read_table(remote, news.fences);
  keep_latest_fences(news.fences);
  has_table_ = true;
  known_.store(count, std::memory_order_relaxed);
  co_return news;
}

void FenceTable::load(const Fence& fence) {
  publish(word_at(Layout::low_key_at(fence.leaf)), fence.low);
  if (fence.leaf >= leaves_made())
    publish(word_at(Layout::kLeafCountAt), std::uint64_t{fence.leaf} + 1);
}

void FenceTable::add(const Fence& fence) {
  load(fence);
  record(fence);
}

void FenceTable::remove(LeafId leaf) {
  const Key low = low_of(leaf);
  publish(word_at(Layout::low_key_at(leaf)), Key{0});
  record({low, kNoLeaf});
}

void FenceTable::record(const Fence& fence) {
  const std::uint64_t number = changes();
  FenceChange draft{fence.low, fence.leaf};
  draft.check = draft.expected_check(number);
  publish(change(number), draft);
  publish(word_at(kChangeCountAt), number + 1);
}

std::optional<Key> FenceTable::changed_key(std::uint64_t number) const {
  const FenceChange seen = current(change(number));
  return seen.check == seen.expected_check(number) ? std::optional(seen.low) : std::nullopt;
}

}  // namespace hetbench::xstore
