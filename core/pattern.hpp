#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <hetbench/detail/mix.hpp>

namespace hetbench {

/// Fills the bytes with a pattern that depends on the seed and the position, and that has no zero
/// byte. Data that is missing, misplaced or somebody else's can then never pass for it.
void fill_pattern(std::span<std::byte> bytes, std::uint64_t seed);
bool holds_pattern(std::span<const std::byte> bytes, std::uint64_t seed);

}  // namespace hetbench
