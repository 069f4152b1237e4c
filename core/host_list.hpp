#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

/// These functions read and write Slurm's hostlist notation, such as "node[01-03,07],login".
namespace hetbench {

inline constexpr std::size_t kMaxHosts = 20000;

/// Returns the hosts in the order in which they are written. Throws InputError.
std::vector<std::string> expand_hosts(std::string_view list);

/// Returns a hostlist that is sorted and has no repeats.
std::string compress_hosts(std::span<const std::string> hosts);

}  // namespace hetbench
