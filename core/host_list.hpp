#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

/// Slurm's notation for many hosts: "node[01-03,07],login".
namespace hetbench {

inline constexpr std::size_t kMaxHosts = 20000;

/// In the order written. Throws InputError.
std::vector<std::string> expand_hosts(std::string_view list);

/// Sorted, and without repeats.
std::string compress_hosts(std::span<const std::string> hosts);

}  // namespace hetbench
