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
  /// Returns when all that was flushed is durable.
  virtual void drain() = 0;
  void persist(std::span<const std::byte> range) {
    flush(range);
    drain();
  }

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }
  [[nodiscard]] std::byte* data() const { return bytes_.data(); }
  [[nodiscard]] const Medium& medium() const { return medium_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  /// The file that is mapped, and where in it, for a fabric to share.
  [[nodiscard]] int fd() const { return fd_; }
  [[nodiscard]] std::uint64_t offset() const { return offset_; }

 protected:
  Memory() = default;

  std::span<std::byte> bytes_;
  Medium medium_;
  std::string name_;
  int fd_ = -1;
  std::uint64_t offset_ = 0;
};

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
