#include "microbench/pmem/layout.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include <hetbench/clock.hpp>

#include "core/pattern.hpp"

namespace hetbench::microbench {
namespace {

std::size_t slots_in(std::size_t bytes, const Layout& layout) {
  const std::size_t first_end = layout.offset + layout.length;
  return bytes < first_end ? 0 : (bytes - first_end) / layout.stride + 1;
}

std::size_t units_touched(std::size_t start, std::size_t end, std::size_t unit) {
  return (end - 1) / unit - start / unit + 1;
}

std::size_t units_left_partial(std::size_t start, std::size_t end, std::size_t unit) {
  const std::size_t first_whole = round_up(start, unit) / unit;
  return units_touched(start, end, unit) - (std::max(end / unit, first_whole) - first_whole);
}

}  // namespace

std::size_t Layout::slots_per_lane() const {
  if (modules == 1) return slots_in(footprint, *this) / lanes;
  return footprint / (modules * kInterleave) * slots_in(kInterleave, *this) / lanes;
}

Walk::Walk(const Layout& layout, std::size_t lane, std::uint64_t seed)
    : slots_(layout.slots_per_lane()),
      first_(lane * slots_),
      stride_(layout.stride),
      offset_(layout.offset),
      stripe_(layout.modules * kInterleave),
      per_stripe_(layout.modules == 1 ? 0 : slots_in(kInterleave, layout)) {
  if (!layout.random) return;
  // Steps of the golden section keep any few visits far apart, and need no table, whose own cache
  // misses would be timed.
  step_ = static_cast<std::size_t>(static_cast<double>(slots_) * 0.6180339887);
  while (std::gcd(step_, slots_) != 1) ++step_;
  position_ = mix(seed, lane) % slots_;
}

void Walk::skip(std::uint64_t visits) {
  position_ = static_cast<std::size_t>((position_ + __uint128_t{visits} * step_) % slots_);
}

void Touches::add(const Touches& other, std::uint64_t times) {
  partial_lines += times * other.partial_lines;
  xplines += times * other.xplines;
  partial_xplines += times * other.partial_xplines;
}

Touches count_touches(Walk walk, std::uint64_t writes, std::size_t length) {
  const std::uint64_t laps = writes / walk.slots();
  const std::uint64_t rest = writes % walk.slots();
  Touches all;
  for (std::uint64_t visit = 0; visit < (laps > 0 ? walk.slots() : rest); ++visit) {
    const std::size_t start = walk.next();
    const std::size_t end = start + length;
    all.add({units_left_partial(start, end, kCacheLine), units_touched(start, end, kXpLine),
             units_left_partial(start, end, kXpLine)},
            visit < rest ? laps + 1 : laps);
  }
  return all;
}

std::uint64_t fresh_source_seed(std::uint64_t seed) { return mix(seed, Clock::get().now()); }

bool holds_writes(std::span<const std::byte> pool, Walk walk, std::uint64_t writes,
                  std::span<const std::byte> source) {
  const std::size_t length = source.size() - kSourceSlack;
  for (std::uint64_t left = std::min<std::uint64_t>(writes, walk.slots()); left > 0; --left) {
    const std::size_t offset = walk.next();
    if (std::memcmp(&pool[offset], &source[window_for(offset)], length) != 0) return false;
  }
  return true;
}

}  // namespace hetbench::microbench
