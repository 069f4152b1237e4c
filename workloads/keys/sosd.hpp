#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

/// A SOSD key file holds a count of 64 bits, then that many ascending keys, all little-endian.
namespace hetbench::keys {

/// Returns the number of keys, duplicates included. It looks only at the header and the size of the
/// file. Throws InputError.
std::uint64_t sosd_count(const std::string& path);

struct SosdKeys {
  std::vector<std::uint64_t> keys;  ///< They are strictly ascending.
  std::uint64_t duplicates = 0;     ///< This counts those of the whole file.
};

/// Reads all distinct keys, or `sample` of them at even steps from the first to the last.
/// Throws InputError.
SosdKeys read_sosd(const std::string& path, std::optional<std::uint64_t> sample = std::nullopt);

}  // namespace hetbench::keys
