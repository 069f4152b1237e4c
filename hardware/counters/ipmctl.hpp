#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "hardware/counters/host_counts.hpp"

namespace hetbench::counters {

/// Each persistent-memory module's lifetime counts, by its name, all in units of 64 bytes.
using ModuleTotals = std::map<std::string, std::map<std::string, std::uint64_t>>;

/// Reads what `ipmctl show -dimm -performance` prints. Throws InputError.
ModuleTotals read_ipmctl(std::string_view text);

/// Returns the rates between two readings that are `seconds` apart. Its `media_reads` leave out the
/// reads that come with media writes.
Sample sample_between(const ModuleTotals& before, const ModuleTotals& after, double seconds);

}  // namespace hetbench::counters
