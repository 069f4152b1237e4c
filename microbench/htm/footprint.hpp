#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string_view>

#include <hetbench/detail/pages.hpp>
#include <hetbench/units.hpp>

/// The parts of the HTM benchmarks.
namespace hetbench::microbench::txn {

enum class Access { kWrite, kRead };
inline constexpr std::array<std::string_view, 2> kAccessNames = {"write", "read"};

/// Where a region finds its lines: in the cache, flushed, or behind those of earlier regions.
enum class CacheState { kWarm, kCold, kCrowded };
inline constexpr std::array<std::string_view, 3> kCacheStateNames = {"warm", "cold", "crowded"};

struct alignas(kCacheLine) Line {
  std::uint64_t stamp = 0;   ///< What writes set.
  std::uint64_t number = 0;  ///< What reads add up.
};

struct Window {
  Line* first = nullptr;
  std::size_t lines = 0;
  std::size_t step = 1;  ///< The stride, in lines.
};

/// The body of a region. Writes `word` to each stamp, or returns the sum of the numbers.
[[gnu::always_inline]] inline std::uint64_t touch(Access access, Window window,
                                                  std::uint64_t word) {
  volatile Line* const lines = window.first;
  const std::size_t end = window.lines * window.step;
  std::uint64_t sum = 0;
  if (access == Access::kWrite) {
    for (std::size_t i = 0; i < end; i += window.step) lines[i].stamp = word;
  } else {
    for (std::size_t i = 0; i < end; i += window.step) sum += lines[i].number;
  }
  return sum;
}

struct RegionResult {
  unsigned status = 0;  ///< htm::kStarted if it committed.
  std::uint64_t sum = 0;
};

/// Runs touch() as one region.
using RegionRunner = std::function<RegionResult(Access, Window, std::uint64_t word)>;
RegionResult run_rtm_region(Access access, Window window, std::uint64_t word);

/// Memory for regions of any footprint, all of it touched, since a page fault would abort them.
class Arena {
 public:
  Arena(std::size_t bytes, RegionRunner run_region);

  [[nodiscard]] std::size_t max_lines(std::size_t stride) const {
    return pages_.bytes().size() / stride;
  }
  [[nodiscard]] const Pages& pages() const { return pages_; }

  /// Prepares the cache, runs one region and returns its status. Clears `sound` unless the region
  /// took effect wholly or not at all, as its status says.
  unsigned attempt(Access access, CacheState cache, std::size_t stride, std::size_t lines,
                   bool& sound);

 private:
  Pages pages_;
  std::span<Line> lines_;
  RegionRunner run_region_;
  std::size_t after_last_window_ = 0;
  std::uint64_t last_stamp_ = 0;
};

}  // namespace hetbench::microbench::txn
