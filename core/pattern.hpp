#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <hetbench/detail/mix.hpp>

namespace hetbench {

/// Fills with a payload that depends on the seed and on the position, and has no zero byte, so
/// that data which is missing, misplaced or somebody else's never passes for it.
void fill_pattern(std::span<std::byte> bytes, std::uint64_t seed);
bool holds_pattern(std::span<const std::byte> bytes, std::uint64_t seed);

}  // namespace hetbench
