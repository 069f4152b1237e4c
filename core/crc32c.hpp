#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace hetbench {

/// Returns the CRC-32C of the bytes. To continue an earlier result, pass it as `so_far`.
std::uint32_t crc32c(std::span<const std::byte> bytes, std::uint32_t so_far = 0);
/// Computes the same CRC without the CPU's instruction for it.
std::uint32_t portable_crc32c(std::span<const std::byte> bytes, std::uint32_t so_far = 0);

}  // namespace hetbench
