#pragma once

#include <cstdint>
#include <memory>

#include <hetbench/detail/pages.hpp>

namespace hetbench::fabric::shm {

/// A file that one process holds open. Others open it through /proc, which the kernel allows only
/// to the same user, so it needs no name, and nothing is left behind by a crash.
struct SharedFile {
  std::int32_t pid = 0;
  std::int32_t fd = -1;
  /// The device and the inode tell the file from a later one with the same descriptor.
  std::uint64_t device = 0;
  std::uint64_t inode = 0;

  static SharedFile describe(int fd);
};

/// Maps part of the file, once for each process. Throws if its owner no longer holds it.
std::shared_ptr<Pages> attach(const SharedFile& file, std::uint64_t offset, std::size_t bytes);

/// Returns a number that is equal in two processes exactly if they can see each other's /proc
/// entries.
std::uint64_t process_namespace();

}  // namespace hetbench::fabric::shm
