#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/posix.hpp"
#include "hardware/memory/pages.hpp"
#include "hardware/pmem/memory.hpp"
#include "hardware/pmem/pmem2.hpp"

namespace hetbench::pmem {

struct PoolOptions {
  /// A file or a DAX device. To create(), also a directory, which gets a nameless scratch file, or
  /// nothing, for such a file in DRAM. A nameless pool cannot be opened again, so it survives
  /// nothing.
  std::string path;
  std::size_t size = 0;     ///< To open(), 0 is the whole file or device.
  bool overwrite = false;   ///< Lets create() take a file that exists, or a DAX device.
  std::size_t slot = 0;     ///< Pools of one size can share a file or device, each in its own slot.
  std::optional<int> node;  ///< Of a pool in DRAM.
  /// For a benchmark, which times the flushes and keeps no data: a nameless pool, and all that is
  /// built on it, reports what a named file on the same medium would survive.
  bool as_if_named = false;
};

/// A mapped and pre-faulted file or DAX device, or part of one. It is locked while it is open, so
/// that no second pool writes the same bytes.
class Pool final : public Memory {
 public:
  /// The content is zero, unless something is overwritten. Throws InputError.
  static std::unique_ptr<Pool> create(const PoolOptions& options);
  /// What an earlier create() made. Throws InputError.
  static std::unique_ptr<Pool> open(const PoolOptions& options);

  void flush(std::span<const std::byte> range) override;
  void copy(std::byte* to, std::span<const std::byte> from) override;
  void drain() override;

 private:
  Pool(FileDescriptor file, std::string name);
  /// In DRAM.
  explicit Pool(const PoolOptions& options);

  [[nodiscard]] std::uint64_t length_of_file() const;
  /// Locks a slot, and returns its length.
  std::size_t claim(std::size_t size, std::size_t slot);
  void reserve(std::size_t length);
  void map(std::size_t size, std::size_t length);

  FileDescriptor file_;
  Pages pages_;
  Pmem2Map library_;  ///< Empty for a file in the page cache.
};

/// The same bytes as a program would have them that used libpmem2 alone: the baseline for a pool's
/// speed. Throws Unavailable in a build without the library.
Pmem2Map map_again_plainly(const Memory& memory);

}  // namespace hetbench::pmem
