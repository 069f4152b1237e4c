#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <string_view>

namespace hetbench::harness::import {

/// Returns the CRC-64 as 16 hexadecimal digits. With 32 bits, two of a fleet's logs would sometimes
/// agree.
std::string checksum_of(std::string_view text);

/// Returns the checksums of the first bytes of `text`, for each of `lengths` that it has, in one
/// pass.
std::map<std::size_t, std::string> checksums_of_starts(std::string_view text,
                                                       const std::set<std::size_t>& lengths);

}  // namespace hetbench::harness::import
