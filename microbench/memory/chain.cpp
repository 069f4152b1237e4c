#include "microbench/memory/chain.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include <hetbench/units.hpp>

namespace hetbench::microbench {

Chain::Chain(std::span<std::byte> memory, std::uint64_t seed)
    : memory_(memory.data()), order_(memory.size() / kCacheLine) {
  std::iota(order_.begin(), order_.end(), 0U);
  std::shuffle(order_.begin(), order_.end(), std::mt19937_64(seed));
  // The pointers are written in the order of the chase, which leaves the caches as a first lap
  // would.
  for (std::size_t i = 0; i + 1 < lines(); ++i) *line(i) = static_cast<void*>(line(i + 1));
  position_ = line(0);
  *line(lines() - 1) = static_cast<void*>(position_);
}

void** Chain::line(std::size_t position) const {
  return reinterpret_cast<void**>(memory_ + order_[position] * kCacheLine);
}

void Chain::chase(std::size_t loads) {
  void** at = position_;
  for (std::size_t done = 0; done < loads; done += 8) {
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) at = static_cast<void**>(*at);
  }
  position_ = at;
  loads_ += loads;
}

bool Chain::is_on_course() const { return position_ == line(loads_ % lines()); }

}  // namespace hetbench::microbench
