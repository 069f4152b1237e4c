#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace hetbench::pcie {

/// Returns the sysfs directories of the PCI functions from the root port down to an adapter. The
/// adapter is named by NAME[:PORT[:GID]], a libfabric domain or a bus address. The list is empty if
/// the adapter is absent, is software, or is on another bus. `root` is put before /sys, so that a
/// test can supply its own.
std::vector<std::filesystem::path> route_to(const std::string& adapter, const std::string& root);

}  // namespace hetbench::pcie
