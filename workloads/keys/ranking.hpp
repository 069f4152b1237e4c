#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include <hetbench/ycsb.hpp>

namespace hetbench::keys {

/// Writes the values of the records from `first` on. They must be spread evenly over 64 bits.
using ValueSource = std::function<void(std::uint64_t first, std::span<std::uint64_t> values)>;

/// Finds parts of the sorted order of `count` values, in linear time and little more memory than
/// the result: the values are computed twice rather than stored. The share has the values of the
/// ranks from `begin` up to `end` as its keys, and that of each marked rank as its lower bounds.
Share rank_values(const ValueSource& source, std::uint64_t count, std::uint64_t begin,
                  std::uint64_t end, std::span<const std::uint64_t> marked_ranks);

}  // namespace hetbench::keys
