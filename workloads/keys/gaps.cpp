#include "workloads/keys/gaps.hpp"

#include <array>
#include <bit>

#include <hetbench/detail/key_arithmetic.hpp>

#include "core/pattern.hpp"

namespace hetbench::keys {
namespace {

int floor_log2(std::uint64_t value) { return 63 - std::countl_zero(value); }

}  // namespace

std::uint64_t key_in_gap(std::uint64_t low, std::uint64_t width, std::uint64_t turn) {
  // An odd factor permutes the turns, and takes none of them to zero.
  // NOLINTNEXTLINE(clang-analyzer-core.BitwiseShift): a gap with room is at least 2 wide
  const std::uint64_t fraction = (turn * (mix(low) | 1)) << (64 - floor_log2(width));
  return low + scale(fraction, width);
}

Gaps::Gaps(std::span<const std::uint64_t> keys) {
  const auto class_of = [&](std::size_t rank) { return floor_log2(keys[rank + 1] - keys[rank]); };
  std::array<std::uint64_t, 64> counts{};
  for (std::size_t rank = 0; rank + 1 < keys.size(); ++rank) ++counts[class_of(rank)];

  std::array<std::uint64_t, 64> next{};
  open_gaps_.resize(63);
  std::uint64_t wider = 0;
  for (std::size_t size_class = 63; size_class > 0; --size_class) {
    next[size_class] = wider;
    wider += counts[size_class];
    open_gaps_[size_class - 1] = wider;
  }
  std::erase(open_gaps_, 0);

  widest_first_.resize(wider);
  for (std::size_t rank = 0; rank + 1 < keys.size(); ++rank) {
    const int size_class = class_of(rank);
    if (size_class > 0) widest_first_[next[size_class]++] = static_cast<std::uint32_t>(rank);
  }
}

std::uint64_t Gaps::absent_key(std::span<const std::uint64_t> keys, std::uint64_t number) const {
  std::uint64_t first_turn = 1;
  for (const std::uint64_t gaps : open_gaps_) {
    if (number < gaps * first_turn) {
      const std::size_t rank = widest_first_[shuffle_below(number % gaps, gaps)];
      return key_in_gap(keys[rank], keys[rank + 1] - keys[rank], first_turn + number / gaps);
    }
    number -= gaps * first_turn;
    first_turn *= 2;
  }
  const std::uint64_t room_above = ~keys.back();
  return number < room_above ? keys.back() + 1 + number : keys.front() - 1 - (number - room_above);
}

}  // namespace hetbench::keys
