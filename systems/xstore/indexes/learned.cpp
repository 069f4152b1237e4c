#include <algorithm>
#include <vector>

#include "systems/xstore/indexes/segment.hpp"

namespace hetbench::xstore::indexes {
namespace {

/// Longer segments are cheaper to keep, and shorter ones to search and to replace.
constexpr std::size_t kLeavesInSegment = 64;
constexpr std::size_t kFewestInSegment = kLeavesInSegment / 4;
constexpr std::size_t kMostInSegment = 2 * kLeavesInSegment;

/// The directory says which segment has a key. A segment is replaced in it while others read, and
/// so a reader may pair one with the model of another. That only spoils a guess.
struct Directory {
  struct Part {
    const Segment* segment = nullptr;
    Segment::Model model;
  };
  struct SharedPart {
    void store(const Part& part) {
      model.store(part.model, std::memory_order_relaxed);
      segment.store(part.segment, std::memory_order_release);
    }
    [[nodiscard]] Part load() const {
      return {segment.load(), model.load(std::memory_order_relaxed)};
    }

    std::atomic<const Segment*> segment;
    std::atomic<Segment::Model> model;
  };
  struct Draft {
    std::vector<Key> starts;
    std::vector<Part> parts;
  };

  explicit Directory(Draft draft)
      : starts(std::move(draft.starts)), line(starts), parts(starts.size()) {
    for (std::size_t number = 0; number < parts.size(); ++number)
      parts[number].store(draft.parts[number]);
  }

  [[nodiscard]] std::size_t number_of(Key key) const { return line.search(starts.data(), key); }
  [[nodiscard]] std::size_t bytes() const {
    return sizeof(Directory) + parts.size() * (sizeof(Key) + sizeof(SharedPart));
  }

  /// No fence of a segment is below its start. The first may be above it, after a merge.
  std::vector<Key> starts;
  LineOverKeys line;
  std::vector<SharedPart> parts;
};

/// This says where a key's fence is, or how far the search for it has come.
struct FencePlace {
  std::size_t number;
  const Segment* segment;
  std::size_t place;
};

constexpr std::size_t kSearchedTogether = 16;

// These two take each step for all keys before the next, so that the misses in the cache overlap.

/// Finds the segments, and starts to fetch each around the guessed place.
[[gnu::always_inline]] inline void find_segments(const Directory& directory,
                                                 std::span<const Key> keys, FencePlace* found) {
  const Key* const starts = directory.starts.data();
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const std::size_t guess = directory.line.guess_for(keys[i]);
    prefetch_lines(&directory.parts[guess]);
    found[i].number = directory.line.window_around(guess);
  }
  for (std::size_t width = directory.line.width(); width > 1; width -= width / 2) {
    for (std::size_t i = 0; i < keys.size(); ++i)
      step_up(starts, keys[i], width / 2, found[i].number);
  }
  for (std::size_t i = 0; i < keys.size(); ++i) {
    auto& [number, segment, place] = found[i];
    const Directory::Part part = directory.parts[number].load();
    segment = part.segment;
    place = part.model.guess(keys[i] - starts[number]);
    segment->prefetch(part.model, place);
  }
}

/// There are at most kSearchedTogether keys.
[[gnu::always_inline]] inline void find_fences(const Directory& directory,
                                               std::span<const Key> keys, FencePlace* found) {
  find_segments(directory, keys, found);
  std::array<std::size_t, kSearchedTogether> missed;
  std::size_t misses = 0;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    missed[misses] = i;
    misses += found[i].segment->find_near(keys[i], found[i].place) ? 0 : 1;
  }
  for (const std::size_t i : std::span(missed).first(misses)) found[i].segment->prefetch_all();
  for (const std::size_t i : std::span(missed).first(misses)) {
    auto& [number, segment, place] = found[i];
    // The first segment always has the fence of key 0.
    while (!segment->reaches_down_to(keys[i])) segment = directory.parts[--number].segment.load();
    place = segment->place_of(keys[i]);
  }
}

/// Knows every leaf's fence, so a get reads in exactly one leaf and the size of the cache does not
/// depend on how the keys are spread. It learns of splits and merges by one-sided reads, and
/// replaces only the segments that they touch.
class LearnedIndex final : public Index {
 public:
  explicit LearnedIndex(Epochs& epochs) : Index(FirstRead::kNeighbourhood), epochs_(epochs) {
    replace_all(std::array{Fence{0, 0}});
  }
  ~LearnedIndex() override {
    const std::unique_ptr<Directory> directory(directory_);
    for (const auto& part : directory->parts) delete part.segment.load();
  }

  [[nodiscard]] std::optional<LeafId> predict(Key key) const override {
    LeafId leaf = 0;
    predict_all({&key, 1}, {&leaf, 1});
    return leaf;
  }

  void predict_all(std::span<const Key> keys, std::span<LeafId> leaves) const override {
    const Directory& directory = *directory_.load();
    std::array<FencePlace, kSearchedTogether> found;
    for (std::size_t first = 0; first < keys.size(); first += found.size()) {
      const std::size_t count = std::min(found.size(), keys.size() - first);
      find_fences(directory, keys.subspan(first, count), found.data());
      for (std::size_t i = 0; i < count; ++i)
        leaves[first + i] = found[i].segment->leaf_at(found[i].place);
    }
  }

  void prefetch(Key key) const override {
    FencePlace found{};
    find_segments(*directory_.load(), {&key, 1}, &found);
  }

  Task<std::size_t> locate(Remote& /*remote*/, Key key, std::span<LeafId> leaves) override {
    co_return leaves_from(key, leaves);
  }

  void heard_of_changes(std::uint32_t changes) override {
    if (reader_.is_behind(changes)) request_refresh();
  }

  Task<bool> refresh(Remote& remote) override {
    const FenceReader::News news = co_await reader_.read(remote);
    news.replaces_all ? replace_all(news.fences) : apply(news.fences);
    if (!replaced_.empty())
      epochs_.retire(std::make_shared<Segments>(std::exchange(replaced_, {})));
    co_return false;
  }

  [[nodiscard]] std::size_t cache_bytes() const override { return bytes_; }

 private:
  using Segments = std::vector<std::unique_ptr<const Segment>>;

  [[nodiscard]] std::size_t leaves_from(Key key, std::span<LeafId> leaves) const {
    const Directory& directory = *directory_.load();
    FencePlace at{};
    find_fences(directory, {&key, 1}, &at);
    for (std::size_t count = 0;; at.place = 0) {
      while (at.place < at.segment->size() && count < leaves.size())
        leaves[count++] = at.segment->leaf_at(at.place++);
      if (count == leaves.size() || ++at.number == directory.parts.size()) return count;
      at.segment = directory.parts[at.number].segment.load();
    }
  }

  /// Only the refreshing thread writes the count, so it needs no atomic addition.
  void count_bytes(std::size_t added, std::size_t removed) {
    bytes_.store(bytes_.load(std::memory_order_relaxed) + added - removed,
                 std::memory_order_relaxed);
  }

  Directory::Part make_part(std::span<const Fence> fences) {
    const Segment* const segment = Segment::make(fences).release();
    count_bytes(segment->bytes(), 0);
    return {segment, segment->model()};
  }

  /// The segment is retired at the end of the refresh, when no directory has it any more.
  void drop(const Segment* segment) {
    count_bytes(0, segment->bytes());
    replaced_.emplace_back(segment);
  }

  void cut_into_segments(std::span<const Fence> fences, Directory::Draft& draft) {
    const std::size_t parts = std::max<std::size_t>(fences.size() / kLeavesInSegment, 1);
    for (std::size_t part = 0; part < parts && !fences.empty(); ++part) {
      const std::size_t first = fences.size() * part / parts;
      draft.starts.push_back(fences[first].low);
      draft.parts.push_back(
          make_part(fences.subspan(first, fences.size() * (part + 1) / parts - first)));
    }
  }

  void install(Directory::Draft draft) {
    std::unique_ptr<const Directory> old(directory_.exchange(new Directory(std::move(draft))));
    count_bytes(directory_.load()->bytes(), old ? old->bytes() : 0);
    if (old) epochs_.retire(std::move(old));
    waste_ = 0;
  }

  void replace_all(std::span<const Fence> fences) {
    if (const Directory* const old = directory_.load()) {
      for (const auto& part : old->parts) drop(part.segment.load());
    }
    Directory::Draft draft;
    cut_into_segments(fences, draft);
    install(std::move(draft));
  }

  /// Returns a segment's fences after some changes. They last until the next call.
  std::span<const Fence> merged(const Segment& old, std::span<const Fence> changes) {
    scratch_.resize(std::max(scratch_.size(), old.size() + changes.size()));
    Fence* end = scratch_.data();
    std::size_t place = 0;
    for (const Fence& change : changes) {
      for (; place < old.size() && old.fence_at(place).low < change.low; ++place)
        *end++ = old.fence_at(place);
      if (place < old.size() && old.fence_at(place).low == change.low) ++place;
      if (change.leaf != kNoLeaf) *end++ = change;
    }
    for (; place < old.size(); ++place) *end++ = old.fence_at(place);
    return {scratch_.data(), end};
  }

  void apply(std::span<const Fence> changes) {
    Directory& directory = *directory_.load();
    while (!changes.empty()) {
      const std::size_t number = directory.number_of(changes.front().low);
      const auto end =
          number + 1 == directory.starts.size()
              ? changes.end()
              : std::ranges::lower_bound(changes, directory.starts[number + 1], {}, &Fence::low);
      const Directory::Part old = directory.parts[number].load();
      prefetch_lines(old.segment, std::min<std::size_t>(old.model.size, kMostInSegment) *
                                      (sizeof(Key) + old.model.lists_leaves * sizeof(LeafId)));
      const Directory::Part fresh = make_part(merged(*old.segment, {changes.begin(), end}));
      directory.parts[number].store(fresh);
      drop(old.segment);
      waste_ += waste_of(fresh.model.size);
      changes = {end, changes.end()};
    }
    // A new directory takes time for each segment, so it waits until as much has been wasted.
    constexpr std::size_t kCostOfASegment = 8;
    if (waste_ > kCostOfASegment * directory.parts.size()) even_out(directory);
  }

  /// Returns what a segment of this size costs beyond a good one, in about the time of one fence.
  static std::size_t waste_of(std::size_t size) {
    // Each search that meets an empty segment must step over it.
    if (size == 0) return kLeavesInSegment * kLeavesInSegment;
    return size < kFewestInSegment ? kLeavesInSegment : size - std::min(size, kMostInSegment);
  }

  /// Divides the long segments, and joins the short ones to their neighbours.
  void even_out(const Directory& old) {
    Directory::Draft draft;
    std::vector<Fence> loose;
    for (std::size_t number = 0; number < old.parts.size(); ++number) {
      const Directory::Part part = old.parts[number].load();
      if (loose.empty() && waste_of(part.model.size) == 0) {
        draft.starts.push_back(old.starts[number]);
        draft.parts.push_back(part);
        continue;
      }
      std::ranges::copy(merged(*part.segment, {}), std::back_inserter(loose));
      drop(part.segment);
      if (loose.size() >= kFewestInSegment) cut_into_segments(std::exchange(loose, {}), draft);
    }
    cut_into_segments(loose, draft);
    install(std::move(draft));
  }

  Epochs& epochs_;
  std::atomic<Directory*> directory_{nullptr};

  alignas(kCacheLine) FenceReader reader_;
  std::atomic<std::size_t> bytes_{0};
  std::size_t waste_ = 0;
  std::vector<Fence> scratch_;
  Segments replaced_;
};

}  // namespace
}  // namespace hetbench::xstore::indexes

namespace hetbench::xstore {

IndexFactory learned_index() {
  return [](const Layout& /*layout*/, Epochs& epochs) {
    return std::make_unique<indexes::LearnedIndex>(epochs);
  };
}

}  // namespace hetbench::xstore
