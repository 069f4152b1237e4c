#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/fidelity.hpp"

/// What lies under a mapping, and what data flushed to it survives. `root` is for tests.
namespace hetbench::pmem {

enum class Kind : std::uint8_t { kDeviceDax, kFileDax, kFile, kTmpfs };
inline constexpr std::array<std::string_view, 4> kKindNames = {"devdax", "fsdax", "file", "tmpfs"};

/// How far a store must get to be as safe as the medium makes it.
enum class Domain : std::uint8_t {
  kVolatile,          ///< No further than any memory.
  kDisk,              ///< Through the page cache, by msync.
  kUnknown,           ///< Persistent memory whose firmware does not say.
  kMemoryController,  ///< ADR.
  kCpuCache,          ///< eADR.
};
inline constexpr std::array<std::string_view, 5> kDomainNames = {"volatile", "disk", "unknown",
                                                                 "memory_controller", "cpu_cache"};

/// Each includes those before it.
enum class Survives : std::uint8_t { kNothing, kProcessCrash, kSystemCrash, kPowerLoss };
inline constexpr std::array<std::string_view, 4> kSurvivesNames = {"nothing", "a process crash",
                                                                   "a system crash", "power loss"};

inline std::string_view to_string(Kind kind) {
  return kKindNames.at(static_cast<std::size_t>(kind));
}
inline std::string_view to_string(Domain domain) {
  return kDomainNames.at(static_cast<std::size_t>(domain));
}
inline std::string_view to_string(Survives level) {
  return kSurvivesNames.at(static_cast<std::size_t>(level));
}

struct Medium {
  [[nodiscard]] bool is_dax() const { return kind == Kind::kDeviceDax || kind == Kind::kFileDax; }
  [[nodiscard]] Fidelity fidelity() const {
    return is_dax() && !emulated ? Fidelity::kHardware : Fidelity::kSoftware;
  }
  /// After the CPU has flushed. It is kNothing for a file that no later process could open.
  [[nodiscard]] Survives survives() const;
  /// One sentence.
  [[nodiscard]] std::string describe() const;

  Kind kind = Kind::kTmpfs;
  Domain domain = Domain::kVolatile;
  /// A guest's NVDIMM, DRAM set aside with memmap=, a test driver, or DAX of unknown origin.
  bool emulated = false;
  std::optional<int> numa;
  std::size_t modules = 0;       ///< That are interleaved; 0 if unknown.
  std::size_t alignment = 4096;  ///< It maps only in multiples of this.
  bool optane = false;           ///< Its modules are Intel's.
  /// It is a file whose storage cannot be seen from here, such as one in a container's overlay. It
  /// is synced like a file on a disk, and promises no more than one in memory.
  bool unverified = false;
  bool nameless = false;     ///< The file is in no directory, and goes with its last descriptor.
  bool as_if_named = false;  ///< As in PoolOptions.
};

/// Of an open file or device. Throws InputError for what cannot be mapped as memory.
Medium medium_of(int fd, const std::string& name, const std::string& root = "");

/// Of a DAX or block device, by its directory in sysfs.
Medium medium_of_device(Kind kind, const std::string& directory, bool in_guest);

/// Where the machine has persistent or CXL memory to offer.
struct Place {
  std::string path;  ///< A DAX device, or the mount point of a DAX file system.
  Medium medium;
  bool writable = false;
};
std::vector<Place> find_places(const std::string& root = "");

}  // namespace hetbench::pmem
