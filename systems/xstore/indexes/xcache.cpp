#include <utility>

#include "systems/xstore/indexes/cached_xmodel.hpp"
#include "systems/xstore/operations.hpp"

namespace hetbench::xstore::indexes {
namespace {

/// Queues a read of a leaf's keys. A server without rows of keys can give only the whole leaf.
const std::byte* read_keys(Remote& remote, LeafId leaf) {
  const Layout& layout = remote.layout();
  return has_key_rows(layout) ? remote.read(key_row_at(layout, leaf), sizeof(LeafKeys))
                              : remote.read(layout.leaf_at(leaf), sizeof(Leaf));
}

LeafKeys keys_in(const Remote& remote, const std::byte* arrived) {
  return has_key_rows(remote.layout()) ? *reinterpret_cast<const LeafKeys*>(arrived)
                                       : reinterpret_cast<const Leaf*>(arrived)->key_row();
}

/// This is the paper's client cache, the XModel with its translation tables (sections 5.1 and 5.2).
/// It trusts a leaf by its incarnation. It asks for the leaf's range only before it reports
/// absence, since the incarnation of a leaf that is reused again and again wraps around.
class XCache final : public Index {
 public:
  XCache(Epochs& epochs, std::size_t max_window)
      : epochs_(epochs), max_window_(max_window), cache_(new CachedXModel({})) {}
  ~XCache() override { delete cache_.load(); }

  [[nodiscard]] std::optional<LeafId> predict(Key key) const override {
    CachedSubModel* const model = cache_.load()->model_of(key);
    if (model == nullptr) return std::nullopt;
    const LeafWindow window = model->window_of(key);
    return window.size() <= max_window_ ? std::optional(model->entry(window.first).leaf())
                                        : std::nullopt;
  }

  void prefetch(Key key) const override {
    if (const CachedSubModel* model = cache_.load()->model_of(key))
      prefetch_lines(model, 3 * kCacheLine);
  }

  Task<Lookup> get(Remote& remote, Key key) override {
    Sighting seen = co_await search_window(remote, key);
    if (seen.too_wide) {
      // Now and then the call also fetches the sub-model, which may have become better.
      thread_local std::size_t too_wide = 0;
      if (++too_wide % 256 != 0) co_return Lookup::kAskServer;
      co_return co_await fall_back(remote, key);
    }
    if (seen.torn) co_return Lookup::kTorn;
    if (!seen.slot && !seen.stale) co_return Lookup::kAbsent;
    if (!seen.slot && seen.sibling) {
      // This is speculative execution (section 5.3): the key may be in the split leaf's sibling.
      // A hit is good, but a miss proves nothing, as the leaf may have split again.
      remote.rewind();
      const std::byte* const sibling = read_keys(remote, *seen.sibling);
      co_await remote.arrival();
      seen.leaf = *seen.sibling;
      seen.slot = keys_in(remote, sibling).slot_of(key);
    }
    if (!seen.slot) co_return co_await fall_back(remote, key);
    remote.rewind();
    const Cell& cell = *remote.read<Cell>(cell_at(remote.layout(), seen.leaf, *seen.slot));
    co_await remote.arrival(phase::kReadValue);
    co_return co_await fetch_value(remote, key, cell);
  }

  Task<std::size_t> locate(Remote& remote, Key key, std::span<LeafId> leaves) override {
    const Sighting seen = co_await search_window(remote, key);
    if (seen.too_wide || seen.torn) co_return 0;
    if (seen.stale) {
      static_cast<void>(co_await fall_back(remote, key));
      co_return 0;
    }
    const CachedXModel& cache = *cache_.load();
    std::size_t number = cache.top.sub_model_of(key);
    CachedSubModel* model = cache.model_of(key);
    leaves[0] = seen.leaf;
    std::size_t count = 1;
    if (model == nullptr || model->version != seen.version) co_return count;
    for (std::size_t place = seen.place + 1; model != nullptr && count < leaves.size(); place = 0) {
      for (; place < model->leaves && count < leaves.size(); ++place) {
        // Neighbouring sub-models share the leaf between them.
        if (model->entry(place).leaf() != leaves[count - 1])
          leaves[count++] = model->entry(place).leaf();
      }
      model = ++number < cache.models.size() ? cache.models[number].load() : nullptr;
    }
    co_return count;
  }

  void missed(Key /*key*/) override {}

  /// Fetches a whole generation. The old one serves until it is there.
  Task<bool> refresh(Remote& remote) override {
    std::unique_ptr<CachedXModel> fresh;
    PageReader reader;
    reader.next.sub_models = UINT32_MAX;
    do {
      Bytes page = co_await remote.call(kModel, bytes_of(reader.next));
      const auto top = take<TopModel>(page);
      if (top.sub_models == 0)
        throw Error("the server has no model for the paper's index; train() it first");
      if (top.generation == cache_.load()->top.generation) co_return false;
      if (!fresh) fresh = std::make_unique<CachedXModel>(top);
      if (top.generation != fresh->top.generation) co_return true;
      reader.read(page, [&](std::size_t number, CachedSubModel::Owner model) {
        fresh->install(number, std::move(model));
      });
    } while (reader.next.sub_model < fresh->models.size());
    epochs_.retire(std::unique_ptr<CachedXModel>(cache_.exchange(fresh.release())));
    co_return false;
  }

  [[nodiscard]] std::size_t cache_bytes() const override { return cache_.load()->bytes; }

 private:
  struct Sighting {
    bool too_wide = false;
    bool torn = false;
    bool stale = false;
    bool has_owner = false;
    /// This is the leaf with the key, or else the last with a lower key, or else the window's
    /// first.
    LeafId leaf = 0;
    std::size_t place = 0;
    std::uint32_t version = 0;
    std::optional<std::size_t> slot;
    std::optional<LeafId> sibling;
  };

  /// Makes the first round trip of a get, which reads the keys of every leaf in the window (section
  /// 5.2.1).
  Task<Sighting> search_window(Remote& remote, Key key) {
    CachedSubModel* model = cache_.load()->model_of(key);
    if (model == nullptr) co_return {.stale = true};
    const LeafWindow window = model->window_of(key);
    if (window.size() > max_window_) co_return {.too_wide = true};
    Sighting seen{.leaf = model->entry(window.first).leaf(),
                  .place = window.first,
                  .version = model->version};
    std::array<TranslationEntry, Remote::kMaxReads> entries;
    std::array<const std::byte*, Remote::kMaxReads> leaves;
    for (std::size_t first = window.first; first <= window.last; first += entries.size()) {
      const std::size_t count = std::min(entries.size(), window.last + 1 - first);
      if (model == nullptr) co_return {.torn = true};
      for (std::size_t i = 0; i < count; ++i) {
        entries[i] = model->entry(first + i);
        if (!entries[i].valid()) co_return {.stale = true};
      }
      remote.rewind();
      for (std::size_t i = 0; i < count; ++i) leaves[i] = read_keys(remote, entries[i].leaf());
      co_await remote.arrival();
      model = cache_.load()->model_of(key);
      if (model != nullptr && model->version != seen.version) model = nullptr;
      for (std::size_t i = 0; i < count; ++i)
        examine(keys_in(remote, leaves[i]), entries[i], first + i, key, model, seen);
      if (seen.slot) break;
    }
    seen.torn &= !seen.slot;
    seen.stale |= !seen.slot && !seen.has_owner;
    co_return seen;
  }

  static void examine(const LeafKeys& leaf, TranslationEntry entry, std::size_t place, Key key,
                      CachedSubModel* model, Sighting& seen) {
    if (!leaf.is_whole()) {
      seen.torn = true;
      return;
    }
    const bool has_split = leaf.incarnation() != entry.incarnation();
    seen.stale |= has_split;
    seen.has_owner |= leaf.owns(key);
    if (has_split && model != nullptr) model->invalidate(place);
    if (seen.slot || leaf.count == 0 || key < leaf.key_at(0)) return;
    seen.slot = leaf.slot_of(key);
    seen.leaf = entry.leaf();
    seen.place = place;
    seen.sibling = has_split ? std::optional(leaf.next) : std::nullopt;
  }

  /// The fallback (section 5.3) does the get and brings the sub-model in one call. Only a very long
  /// translation table takes more.
  Task<Lookup> fall_back(Remote& remote, Key key) {
    const Request request{key};
    Bytes page = co_await remote.call(kGetWithModel, bytes_of(request));
    const auto reply = take<Reply>(page);
    remote.found(take_bytes(page, reply.count));
    for (PageReader reader;;) {
      CachedXModel& cache = *cache_.load();
      if (take<TopModel>(page).generation != cache.top.generation) {
        request_refresh();
        break;
      }
      reader.read(page, [&](std::size_t number, CachedSubModel::Owner model) {
        if (CachedSubModel::Owner old = cache.install(number, std::move(model)))
          epochs_.retire(std::move(old));
      });
      if (!reader.in_mid_table()) break;
      const std::uint32_t generation = cache.top.generation;
      page = co_await remote.call(kModel, bytes_of(reader.next));
      if (cache_.load()->top.generation != generation) break;
    }
    co_return reply.status == Status::kOk ? Lookup::kFound : Lookup::kAbsent;
  }

  Epochs& epochs_;
  std::size_t max_window_;
  std::atomic<CachedXModel*> cache_;
};

}  // namespace
}  // namespace hetbench::xstore::indexes

namespace hetbench::xstore {

IndexFactory paper_index(std::size_t max_window) {
  return [max_window](const Layout& /*layout*/, Epochs& epochs) {
    return std::make_unique<indexes::XCache>(epochs, max_window);
  };
}

}  // namespace hetbench::xstore
