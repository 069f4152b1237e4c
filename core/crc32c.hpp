#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace hetbench {

/// CRC-32C. Pass an earlier result as `so_far` to continue it.
std::uint32_t crc32c(std::span<const std::byte> bytes, std::uint32_t so_far = 0);
/// The same without the CPU's instruction.
std::uint32_t portable_crc32c(std::span<const std::byte> bytes, std::uint32_t so_far = 0);

}  // namespace hetbench
