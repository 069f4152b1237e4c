#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace hetbench {

/// What `ethtool -S` prints, which needs no privilege. Empty if the interface has no statistics.
std::map<std::string, std::uint64_t> interface_statistics(const std::string& interface);

}  // namespace hetbench
