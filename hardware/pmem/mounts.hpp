#pragma once

#include <cstdint>
#include <string>
#include <vector>

/// These functions find the mounted file systems, and where each keeps its files. A `root` is put
/// before each path under /proc and /sys, so that a test can supply its own files.
namespace hetbench::pmem {

struct Mount {
  std::string source;
  std::string directory;
  std::string type;
  std::vector<std::string> options;
};

/// Returns the mounts in the order of mounting, so a later one hides an earlier one in the same
/// place.
std::vector<Mount> read_mounts(const std::string& root = "");

/// Where a file's data is once it has been synced, from the weakest place to the strongest.
enum class Backing : std::uint8_t {
  kMemory,   ///< The data is on a RAM disk, or on a layer over one.
  kUnknown,  ///< The file system passes it on to something that cannot be seen from here.
  kDisk,
};

/// Follows overlays, loop devices and the device mapper down to what holds the data. `path` must be
/// absolute and have no symbolic links.
Backing backing_of(const std::string& path, const std::string& root = "");

}  // namespace hetbench::pmem
