#include "workloads/keys/ranking.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

namespace hetbench::keys {
namespace {

/// The buckets are few enough to fill at once, and each of them fits in a cache at 100M keys.
constexpr int kBucketBits = 11;
constexpr std::size_t kBuckets = std::size_t{1} << kBucketBits;

std::size_t bucket_of(std::uint64_t value) { return value >> (64 - kBucketBits); }

template <class Visitor>
void for_each_value(const ValueSource& source, std::uint64_t count, const Visitor& visit) {
  std::array<std::uint64_t, 512> buffer{};
  for (std::uint64_t first = 0; first < count; first += buffer.size()) {
    const std::span values(buffer.data(), std::min(buffer.size(), count - first));
    source(first, values);
    for (const std::uint64_t value : values) visit(value);
  }
}

class BucketSorter {
 public:
  /// Deals the values into more slots than there are values, which leaves few out of order.
  void sort(std::span<std::uint64_t> bucket) {
    if (bucket.size() < 2) return;
    const int bits = 64 - std::countl_zero(bucket.size());
    // NOLINTNEXTLINE(clang-analyzer-core.BitwiseShift): `bits` is at least 2
    const auto slot_of = [&](std::uint64_t value) { return (value << kBucketBits) >> (64 - bits); };
    copy_.assign(bucket.begin(), bucket.end());
    next_.assign(std::size_t{1} << bits, 0);
    for (const std::uint64_t value : copy_) ++next_[slot_of(value)];
    std::exclusive_scan(next_.begin(), next_.end(), next_.begin(), std::uint32_t{0});
    for (const std::uint64_t value : copy_) bucket[next_[slot_of(value)]++] = value;
    for (std::size_t i = 1; i < bucket.size(); ++i) {
      for (std::size_t j = i; j > 0 && bucket[j] < bucket[j - 1]; --j) {
        std::swap(bucket[j], bucket[j - 1]);
      }
    }
  }

 private:
  std::vector<std::uint64_t> copy_;
  std::vector<std::uint32_t> next_;
};

}  // namespace

Share rank_values(const ValueSource& source, std::uint64_t count, std::uint64_t begin,
                  std::uint64_t end, std::span<const std::uint64_t> marked_ranks) {
  std::vector<std::uint64_t> first_rank(kBuckets + 1);
  for_each_value(source, count, [&](std::uint64_t value) { ++first_rank[bucket_of(value) + 1]; });
  std::partial_sum(first_rank.begin(), first_rank.end(), first_rank.begin());
  const auto holder_of = [&](std::uint64_t rank) -> std::size_t {
    return std::ranges::upper_bound(first_rank, rank) - first_rank.begin() - 1;
  };

  std::array<bool, kBuckets> wanted{};
  std::fill(wanted.begin() + holder_of(begin), wanted.begin() + holder_of(end - 1) + 1, true);
  for (const std::uint64_t rank : marked_ranks) wanted[holder_of(rank)] = true;
  std::vector<std::uint64_t> start(kBuckets + 1);
  for (std::size_t bucket = 0; bucket < kBuckets; ++bucket) {
    const std::uint64_t size = first_rank[bucket + 1] - first_rank[bucket];
    start[bucket + 1] = start[bucket] + (wanted[bucket] ? size : 0);
  }

  std::vector<std::uint64_t> kept(start.back());
  std::vector<std::uint64_t> next = start;
  for_each_value(source, count, [&](std::uint64_t value) {
    if (wanted[bucket_of(value)]) kept[next[bucket_of(value)]++] = value;
  });
  BucketSorter sorter;
  for (std::size_t bucket = 0; bucket < kBuckets; ++bucket) {
    sorter.sort(std::span(kept).subspan(start[bucket], start[bucket + 1] - start[bucket]));
  }

  const auto place_of = [&](std::uint64_t rank) {
    const std::size_t bucket = holder_of(rank);
    return start[bucket] + rank - first_rank[bucket];
  };
  std::vector<std::uint64_t> marks(marked_ranks.size());
  for (std::size_t i = 0; i < marks.size(); ++i) marks[i] = kept[place_of(marked_ranks[i])];
  kept.erase(kept.begin(), kept.begin() + static_cast<std::ptrdiff_t>(place_of(begin)));
  kept.resize(end - begin);
  return {std::move(kept), std::move(marks)};
}

}  // namespace hetbench::keys
