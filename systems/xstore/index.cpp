#include "systems/xstore/operations.hpp"

namespace hetbench::xstore {
namespace {

/// Further off than this, one call is cheaper than walking on.
constexpr int kMaxStepsRight = 2;

class RpcIndex final : public Index {
 public:
  [[nodiscard]] std::optional<LeafId> predict(Key /*key*/) const override { return std::nullopt; }
  Task<bool> refresh(Remote& /*remote*/) override { co_return false; }
  [[nodiscard]] std::size_t cache_bytes() const override { return 0; }
  Task<Lookup> get(Remote& /*remote*/, Key /*key*/) override { co_return Lookup::kAskServer; }
};

}  // namespace

Task<std::size_t> Index::locate(Remote& /*remote*/, Key key, std::span<LeafId> leaves) {
  const std::optional<LeafId> leaf = predict(key);
  leaves[0] = leaf.value_or(0);
  co_return leaf ? 1 : 0;
}

void Index::predict_all(std::span<const Key> keys, std::span<LeafId> leaves) const {
  // All keys are prefetched first, so that their misses in the cache overlap.
  if (keys.size() > 1) {
    for (const Key key : keys) prefetch(key);
  }
  for (std::size_t i = 0; i < keys.size(); ++i) leaves[i] = predict(keys[i]).value_or(kNoLeaf);
}

Task<Lookup> fetch_value(Remote& remote, Key key, Cell cell) {
  if (cell.holds_value_of(key)) {
    remote.found(cell.inline_value());
    co_return Lookup::kFound;
  }
  if (!heap_holds(remote.layout(), cell)) co_return Lookup::kTorn;
  const Bytes value(remote.read(remote.layout().heap + cell.heap_offset(), cell.length()),
                    cell.length());
  co_await remote.arrival(phase::kReadValue);
  remote.found(value);
  co_return cell.vouches_for(key, value) ? Lookup::kFound : Lookup::kTorn;
}

Task<Lookup> Index::get(Remote& remote, Key key) {
  LeafId id = predict(key).value_or(kNoHint);
  if (id == kNoHint) {
    const std::size_t located = co_await locate(remote, key, {&id, 1});
    if (located == 0) co_return Lookup::kAskServer;
  }
  for (int steps = 0; steps <= kMaxStepsRight && id < remote.layout().max_leaves; ++steps) {
    remote.rewind();
    const Leaf& leaf = *remote.read<Leaf>(remote.layout().leaf_at(id));
    co_await remote.arrival();
    // A cell vouches for itself, so only absence needs the rest of the leaf to be whole.
    if (const std::optional<std::size_t> slot = leaf.slot_of(key)) {
      const Cell& cell = leaf.entries[*slot].cell;
      if (!cell.holds_value_of(key)) co_return co_await fetch_value(remote, key, cell);
      remote.found(cell.inline_value());
      co_return Lookup::kFound;
    }
    if (!leaf.is_whole()) co_return Lookup::kTorn;
    if (leaf.owns(key)) co_return Lookup::kAbsent;
    if (steps == 0) missed(key);
    if (!leaf.leads_to(key)) break;
    id = leaf.next;
  }
  co_return Lookup::kAskServer;
}

IndexFactory rpc_index() {
  return [](const Layout& /*layout*/, Epochs& /*epochs*/) { return std::make_unique<RpcIndex>(); };
}

}  // namespace hetbench::xstore
