#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string_view>

#include <hetbench/detail/pages.hpp>
#include <hetbench/units.hpp>

/// These are the RTM regions of htm/capacity, and the memory that they touch.
namespace hetbench::microbench {

enum class RegionAccess { kWrite, kRead };
inline constexpr std::array<std::string_view, 2> kAccessNames = {"write", "read"};

/// A region finds its lines in the cache, or flushed from it, or finds the cache full of the lines
/// of earlier regions.
enum class CacheState { kWarm, kCold, kCrowded };
inline constexpr std::array<std::string_view, 3> kCacheStateNames = {"warm", "cold", "crowded"};

struct alignas(kCacheLine) StampedLine {
  std::uint64_t stamp = 0;   ///< A region that writes sets this.
  std::uint64_t number = 0;  ///< A region that reads adds these up.
};

/// These lines are a region's read set or write set.
struct LineSet {
  StampedLine* first = nullptr;
  std::size_t lines = 0;
  std::size_t step = 1;  ///< This is the stride, counted in lines.
};

/// This is the body of a region. It writes `word` to each stamp, or returns the sum of the numbers.
[[gnu::always_inline]] inline std::uint64_t touch(RegionAccess access, LineSet set,
                                                  std::uint64_t word) {
  volatile StampedLine* const lines = set.first;
  const std::size_t end = set.lines * set.step;
  std::uint64_t sum = 0;
  if (access == RegionAccess::kWrite) {
    for (std::size_t i = 0; i < end; i += set.step) lines[i].stamp = word;
  } else {
    for (std::size_t i = 0; i < end; i += set.step) sum += lines[i].number;
  }
  return sum;
}

struct RegionResult {
  unsigned status = 0;  ///< It is htm::kStarted if the region committed.
  std::uint64_t sum = 0;
};

/// Runs touch() as one region.
using RegionRunner = std::function<RegionResult(RegionAccess, LineSet, std::uint64_t word)>;
RegionResult run_rtm_region(RegionAccess access, LineSet set, std::uint64_t word);

/// This is memory for regions of any footprint. All of it is touched first, since a page fault
/// would abort a region.
class LineArena {
 public:
  LineArena(std::size_t bytes, RegionRunner run_region);

  [[nodiscard]] std::size_t max_lines(std::size_t stride) const {
    return pages_.bytes().size() / stride;
  }
  [[nodiscard]] const Pages& pages() const { return pages_; }

  /// Prepares the cache, runs one region and returns its status. Clears `sound` unless the region
  /// took effect wholly or not at all, as its status says.
  unsigned attempt(RegionAccess access, CacheState cache, std::size_t stride, std::size_t lines,
                   bool& sound);

 private:
  Pages pages_;
  std::span<StampedLine> lines_;
  RegionRunner run_region_;
  std::size_t after_last_set_ = 0;
  std::uint64_t last_stamp_ = 0;
};

}  // namespace hetbench::microbench
