#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <hetbench/detail/pages.hpp>
#include <hetbench/detail/pmem2.hpp>
#include <hetbench/detail/posix.hpp>
#include <hetbench/units.hpp>

/// Persistent memory, or a file in its place, and what data flushed to it survives. Link
/// hetbench::pmem, which hetbench::log brings.
namespace hetbench::pmem {

/// What is mapped: a DAX device, a file on a DAX file system, a file on a disk, or a file in
/// memory.
enum class Kind : std::uint8_t { kDeviceDax, kFileDax, kFile, kTmpfs };
/// The names of the kinds, in the order of the enum.
inline constexpr std::array<std::string_view, 4> kKindNames = {"devdax", "fsdax", "file", "tmpfs"};

/// How far a store must get to be as safe as the medium makes it.
enum class Domain : std::uint8_t {
  kVolatile,          ///< Nothing outlasts the machine, so a store need get nowhere.
  kDisk,              ///< It must go through the page cache, by msync.
  kUnknown,           ///< It is persistent memory whose firmware does not say.
  kMemoryController,  ///< It must reach the memory controller (ADR).
  kCpuCache,          ///< It is safe in the CPU's cache (eADR).
};
/// The names of the domains, in the order of the enum.
inline constexpr std::array<std::string_view, 5> kDomainNames = {"volatile", "disk", "unknown",
                                                                 "memory_controller", "cpu_cache"};

/// The worst failure that data outlives. Each level includes those before it.
enum class Survives : std::uint8_t { kNothing, kProcessCrash, kSystemCrash, kPowerLoss };
/// The levels in words, in the order of the enum.
inline constexpr std::array<std::string_view, 4> kSurvivesNames = {"nothing", "a process crash",
                                                                   "a system crash", "power loss"};

/// The kind's name in records.
inline std::string_view to_string(Kind kind) {
  return kKindNames.at(static_cast<std::size_t>(kind));
}
/// The domain's name in records.
inline std::string_view to_string(Domain domain) {
  return kDomainNames.at(static_cast<std::size_t>(domain));
}
/// The level in words.
inline std::string_view to_string(Survives level) {
  return kSurvivesNames.at(static_cast<std::size_t>(level));
}

/// What lies under a mapping.
struct Medium {
  /// Whether stores reach it without the page cache.
  [[nodiscard]] bool is_dax() const { return kind == Kind::kDeviceDax || kind == Kind::kFileDax; }
  /// It is hardware only for DAX that is not emulated.
  [[nodiscard]] Fidelity fidelity() const {
    return is_dax() && !emulated ? Fidelity::kHardware : Fidelity::kSoftware;
  }
  /// What data survives once the CPU has flushed it. That is kNothing for a file that no later
  /// process could open.
  [[nodiscard]] Survives survives() const;
  /// Describes the medium in one sentence.
  [[nodiscard]] std::string describe() const;

  Kind kind = Kind::kTmpfs;           ///< What is mapped.
  Domain domain = Domain::kVolatile;  ///< How far a store must get.
  /// True for a guest's NVDIMM, DRAM set aside with memmap=, a test driver, or DAX of unknown
  /// origin.
  bool emulated = false;
  std::optional<int> numa;       ///< Its NUMA node, if that is known.
  std::size_t modules = 0;       ///< The number of interleaved modules, or 0 if unknown.
  std::size_t alignment = 4096;  ///< It maps only in multiples of this.
  bool optane = false;           ///< Its modules are Intel's.
  /// It is a file whose storage cannot be seen from here, such as one in a container's overlay. It
  /// is synced like a file on a disk, and promises no more than one in memory.
  bool unverified = false;
  bool nameless = false;     ///< The file is in no directory, and goes with its last descriptor.
  bool as_if_named = false;  ///< See PoolOptions::as_if_named.
};

/// Mapped memory whose stores can be made durable. Only an aligned 8-byte word survives a failure
/// whole, and words that are not yet drained survive in any combination. Any thread may use it,
/// and drains what it has flushed itself.
class Memory {
 public:
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  virtual ~Memory() = default;

  /// Starts making a range durable, whoever stored to it.
  virtual void flush(std::span<const std::byte> range) = 0;
  /// Stores and flushes, in the fastest way for the length.
  virtual void copy(std::byte* to, std::span<const std::byte> from) = 0;
  /// Returns when all that this thread has flushed is durable. Throws Error if the medium fails.
  virtual void drain() = 0;
  /// Flushes a range, and drains.
  void persist(std::span<const std::byte> range) {
    flush(range);
    drain();
  }

  /// The mapped memory.
  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }
  /// Its first byte.
  [[nodiscard]] std::byte* data() const { return bytes_.data(); }
  /// What lies under it.
  [[nodiscard]] const Medium& medium() const { return medium_; }
  /// Its path, for messages.
  [[nodiscard]] const std::string& name() const { return name_; }
  /// The file that is mapped, for a fabric to share.
  [[nodiscard]] int fd() const { return fd_; }
  /// Where the memory starts in that file.
  [[nodiscard]] std::uint64_t offset() const { return offset_; }

 protected:
  Memory() = default;

  std::span<std::byte> bytes_;
  Medium medium_;
  std::string name_;
  int fd_ = -1;
  std::uint64_t offset_ = 0;
};

/// Where a pool is, and how large.
struct PoolOptions {
  /// A file or a DAX device. Pool::create() also takes a directory, in which it makes a nameless
  /// scratch file, or an empty path, for such a file in DRAM. A nameless pool cannot be opened
  /// again, so it survives nothing.
  std::string path;
  std::size_t size = 0;  ///< The pool's bytes. For Pool::open(), 0 means the whole file or device.
  bool overwrite = false;   ///< Lets create() take a file that exists, or a DAX device.
  std::size_t slot = 0;     ///< Pools of one size can share a file or device, each in its own slot.
  std::optional<int> node;  ///< The NUMA node of a pool in DRAM.
  /// Makes a nameless pool, and all that is built on it, report what a named file on the same
  /// medium would survive. It is for a benchmark, which times the flushes and keeps no data.
  bool as_if_named = false;
};

/// A mapped and pre-faulted file or DAX device, or part of one. It is locked while it is open, so
/// that no second pool writes the same bytes.
class Pool final : public Memory {
 public:
  /// Makes a pool, whose content is zero unless something is overwritten. Throws InputError if the
  /// path is taken, locked or too small.
  static std::unique_ptr<Pool> create(const PoolOptions& options);
  /// Opens what an earlier create() made. Throws InputError if it is missing or locked.
  static std::unique_ptr<Pool> open(const PoolOptions& options);

  void flush(std::span<const std::byte> range) override;
  void copy(std::byte* to, std::span<const std::byte> from) override;
  void drain() override;

 private:
  Pool(FileDescriptor file, std::string name);
  /// Makes a pool in DRAM.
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

}  // namespace hetbench::pmem
