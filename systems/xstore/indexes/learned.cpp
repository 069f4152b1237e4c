#include <algorithm>
#include <vector>

#include "systems/xstore/indexes/learned_keys.hpp"
#include "systems/xstore/operations.hpp"

namespace hetbench::xstore::indexes {
namespace {

struct Fence {
  Key low = 0;
  LeafId leaf = 0;
};

/// A segment stands for neighbouring leaves. It never changes; a split replaces it. Their lowest
/// keys lie right behind it, so that both can be fetched at once, and then their numbers, unless
/// those follow each other as they do after loading.
class Segment {
 public:
  static const Segment* make(std::span<const Fence> fences) {
    const auto breaks_run = [](const Fence& left, const Fence& right) {
      return right.leaf != left.leaf + 1;
    };
    const bool listed = std::ranges::adjacent_find(fences, breaks_run) != fences.end();
    auto* segment =
        new (::operator new(bytes_for(fences.size(), listed ? fences.size() : 0))) Segment;
    const std::span lows(reinterpret_cast<Key*>(segment + 1), fences.size());
    std::ranges::transform(fences, lows.begin(), &Fence::low);
    if (listed)
      std::ranges::transform(fences, reinterpret_cast<LeafId*>(lows.data() + lows.size()),
                             &Fence::leaf);
    segment->line_ = LineOverKeys(lows);
    segment->first_leaf_ = listed ? kNoHint : fences.front().leaf;
    return segment;
  }
  // NOLINTNEXTLINE(misc-new-delete-overloads): the sized form would be told the wrong size.
  static void operator delete(void* segment) { ::operator delete(segment); }

  [[nodiscard]] std::size_t size() const { return line_.size(); }
  [[nodiscard]] const Key* lows() const { return reinterpret_cast<const Key*>(this + 1); }
  [[nodiscard]] std::size_t place_of(Key key) const { return line_.search(lows(), key); }
  [[nodiscard]] LeafId leaf_at(std::size_t place) const {
    return first_leaf_ != kNoHint ? first_leaf_ + static_cast<LeafId>(place)
                                  : reinterpret_cast<const LeafId*>(lows() + size())[place];
  }
  [[nodiscard]] std::size_t bytes() const {
    return bytes_for(size(), first_leaf_ == kNoHint ? size() : 0);
  }

 private:
  static std::size_t bytes_for(std::size_t leaves, std::size_t listed) {
    return sizeof(Segment) + leaves * sizeof(Key) + listed * sizeof(LeafId);
  }

  LineOverKeys line_;
  LeafId first_leaf_ = 0;
};

/// The directory of segments is replaced whenever the number of segments changes.
struct Directory {
  explicit Directory(const std::vector<const Segment*>& all)
      : segments(all.size()), sizes(all.size()) {
    lows.reserve(all.size());
    for (const Segment* segment : all) {
      segments[lows.size()].store(segment, std::memory_order_relaxed);
      note_size(lows.size(), *segment);
      lows.push_back(segment->lows()[0]);
    }
    line = LineOverKeys(lows);
  }

  void note_size(std::size_t place, const Segment& segment) {
    sizes[place].store(static_cast<std::uint8_t>(segment.size()), std::memory_order_relaxed);
  }
  [[nodiscard]] std::size_t place_of(Key key) const { return line.search(lows.data(), key); }
  [[nodiscard]] std::size_t bytes() const {
    return sizeof(Directory) + lows.size() * (sizeof(Key) + sizeof(void*) + 1);
  }

  LineOverKeys line;
  std::vector<Key> lows;
  std::vector<std::atomic<const Segment*>> segments;
  std::vector<std::atomic<std::uint8_t>> sizes;  ///< prefetch() uses these, not the segments.
};

/// Knows every leaf's lowest key, so a get reads exactly one leaf and the size of the cache does
/// not depend on how the keys are spread. It learns of splits from the server's list of lowest
/// keys, by one-sided reads, and retrains only the segments that they touch.
class LearnedIndex final : public Index {
 public:
  explicit LearnedIndex(Epochs& epochs) : epochs_(epochs) {
    const Fence first;
    const auto* segment = Segment::make({&first, 1});
    directory_ = new Directory({segment});
    bytes_ = segment->bytes() + directory_.load()->bytes();
  }
  ~LearnedIndex() override {
    const std::unique_ptr<Directory> directory(directory_);
    for (const auto& segment : directory->segments) delete segment.load();
  }

  [[nodiscard]] std::optional<LeafId> predict(Key key) const override {
    const Segment& segment = segment_of(key);
    return segment.leaf_at(segment.place_of(key));
  }

  void prefetch(Key key) const override {
    const Directory& directory = *directory_.load();
    const std::size_t place = directory.place_of(key);
    const Segment* const segment = directory.segments[place].load();
    const Key low = directory.lows[place];
    const Key width =
        (place + 1 < directory.lows.size() ? directory.lows[place + 1] : kMaxKey) - low;
    const auto halved = [](Key distance) {
      return static_cast<float>(static_cast<std::int64_t>(distance / 2));
    };
    const std::uint8_t size = directory.sizes[place].load(std::memory_order_relaxed);
    const auto guess = static_cast<std::ptrdiff_t>(halved(key - low) / (halved(width) + 1) *
                                                   static_cast<float>(size));
    prefetch_lines(segment);
    for (const std::ptrdiff_t off : {-6, 0, 6})
      prefetch_lines(segment->lows() + std::clamp<std::ptrdiff_t>(guess + off, 0, size - 1));
  }

  Task<std::size_t> locate(Remote& /*remote*/, Key key, std::span<LeafId> leaves) override {
    const Directory& directory = *directory_.load();
    std::size_t count = 0;
    for (std::size_t number = directory.place_of(key);
         number < directory.lows.size() && count < leaves.size(); ++number) {
      const Segment& segment = *directory.segments[number].load();
      std::size_t place = count == 0 ? segment.place_of(key) : 0;
      while (place < segment.size() && count < leaves.size())
        leaves[count++] = segment.leaf_at(place++);
    }
    co_return count;
  }

  void heard_of(std::size_t leaves) override {
    if (leaves <= known_.load(std::memory_order_relaxed)) return;
    heard_.store(leaves, std::memory_order_relaxed);
    request_refresh();
  }

  void missed(Key /*key*/) override {
    if (!has_missed_.load(std::memory_order_relaxed)) has_missed_ = true;
    request_refresh();
  }

  Task<bool> refresh(Remote& remote) override {
    std::size_t count = heard_.load(std::memory_order_relaxed);
    if (count <= known_) {
      if (!has_missed_.exchange(false)) co_return false;
      const std::uint64_t& current = *remote.read<std::uint64_t>(Layout::kLeafCountAt);
      co_await remote.arrival();
      count = current;
    }
    std::vector<Fence> fresh;
    fresh.reserve(count - known_);
    for (std::size_t next = known_; next < count;) {
      const std::size_t part = std::min(count - next, 2 * Remote::kLeafRoom / sizeof(Key));
      remote.rewind();
      const std::byte* const lows = remote.read(Layout::low_key_at(next), part * sizeof(Key));
      co_await remote.arrival();
      for (const Key low : std::span(reinterpret_cast<const Key*>(lows), part))
        fresh.push_back({low, static_cast<LeafId>(next++)});
    }
    if (!std::ranges::is_sorted(fresh, {}, &Fence::low)) std::ranges::sort(fresh, {}, &Fence::low);
    install(fresh);
    known_ = count;
    co_return false;
  }

  [[nodiscard]] std::size_t cache_bytes() const override { return bytes_; }

 private:
  /// Longer segments are cheaper to keep, and shorter ones to search and to replace.
  static constexpr std::size_t kLeavesInSegment = 128;

  [[nodiscard]] const Segment& segment_of(Key key) const {
    const Directory& directory = *directory_.load();
    return *directory.segments[directory.place_of(key)].load();
  }

  /// Returns what takes the place of a segment that has gained some leaves.
  std::vector<const Segment*> grow(const Segment& old, std::span<const Fence> gained) {
    std::vector<Fence> all;
    all.reserve(old.size() + gained.size());
    for (std::size_t place = 0; place < old.size(); ++place) {
      for (; !gained.empty() && gained.front().low < old.lows()[place]; gained = gained.subspan(1))
        all.push_back(gained.front());
      all.push_back({old.lows()[place], old.leaf_at(place)});
    }
    all.insert(all.end(), gained.begin(), gained.end());
    const std::size_t parts = std::max<std::size_t>(all.size() / kLeavesInSegment, 1);
    std::vector<const Segment*> segments;
    for (std::size_t part = 0; part < parts; ++part) {
      const std::size_t first = all.size() * part / parts;
      segments.push_back(
          Segment::make(std::span(all).subspan(first, all.size() * (part + 1) / parts - first)));
      bytes_ += segments.back()->bytes();
    }
    return segments;
  }

  template <class Part>
  void retire(const Part* part) {
    bytes_ -= part->bytes();
    epochs_.retire(std::unique_ptr<const Part>(part));
  }

  void install(std::span<const Fence> fresh) {
    Directory* const directory = directory_;
    std::vector<std::pair<std::size_t, std::vector<const Segment*>>> divided;
    while (!fresh.empty()) {
      const std::size_t place = directory->place_of(fresh.front().low);
      const auto end =
          place + 1 == directory->lows.size()
              ? fresh.end()
              : std::ranges::lower_bound(fresh, directory->lows[place + 1], {}, &Fence::low);
      std::vector<const Segment*> parts =
          grow(*directory->segments[place].load(), {fresh.begin(), end});
      fresh = {end, fresh.end()};
      if (parts.size() == 1) {
        directory->note_size(place, *parts.front());
        retire(directory->segments[place].exchange(parts.front()));
      } else {
        divided.emplace_back(place, std::move(parts));
      }
    }
    if (divided.empty()) return;

    std::vector<const Segment*> all;
    std::vector<const Segment*> replaced;
    for (std::size_t place = 0; place < directory->lows.size(); ++place) {
      const bool is_divided =
          replaced.size() < divided.size() && divided[replaced.size()].first == place;
      if (is_divided) std::ranges::copy(divided[replaced.size()].second, std::back_inserter(all));
      (is_divided ? replaced : all)
          .push_back(directory->segments[place].load(std::memory_order_relaxed));
    }
    directory_ = new Directory(all);
    bytes_ += directory_.load()->bytes();
    retire(directory);
    for (const Segment* segment : replaced) retire(segment);
  }

  Epochs& epochs_;
  std::atomic<Directory*> directory_;
  alignas(kCacheLine) std::atomic<std::size_t> known_{1};
  std::atomic<std::size_t> heard_{0};
  std::atomic<bool> has_missed_{true};
  std::atomic<std::size_t> bytes_;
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
