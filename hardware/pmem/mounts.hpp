#pragma once

#include <cstdint>
#include <string>
#include <vector>

/// The mounted file systems, and where each keeps its files. `root` is for tests.
namespace hetbench::pmem {

struct Mount {
  std::string source;
  std::string directory;
  std::string type;
  std::vector<std::string> options;
};

/// In the order of mounting, so a later one hides an earlier one in the same place.
std::vector<Mount> read_mounts(const std::string& root = "");

/// Where a file's data is once it has been synced, from the weakest place to the strongest.
enum class Backing : std::uint8_t {
  kMemory,   ///< A RAM disk, or a layer over one.
  kUnknown,  ///< The file system passes it on to something that cannot be seen from here.
  kDisk,
};

/// Follows overlays, loop devices and the device mapper down. `path` is absolute and has no links.
Backing backing_of(const std::string& path, const std::string& root = "");

}  // namespace hetbench::pmem
