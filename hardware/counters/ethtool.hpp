#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace hetbench::counters {

/// Returns what `ethtool -S` prints, or nothing if the interface has no statistics. It needs no
/// privilege.
std::map<std::string, std::uint64_t> interface_statistics(const std::string& interface);

}  // namespace hetbench::counters
