#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include <hetbench/error.hpp>
#include <hetbench/pmem.hpp>
#include <hetbench/units.hpp>

#include "core/words.hpp"
#include "hardware/pmem/scattered.hpp"
#include "hardware/pmem/survey.hpp"

namespace hetbench::pmem {
namespace {

/// This limit is far beyond any machine, and low enough that no offset overflows.
constexpr std::uint64_t kMostBytes = std::uint64_t{1} << 56;

void require_addressable(std::size_t size, std::size_t slot) {
  if (size <= kMostBytes && slot < kMostBytes / size) return;
  throw InputError("slot {} of {} bytes lies beyond any file; ask for less", slot, size);
}

/// Checks for room beforehand. A reservation that fails fills the file system first, and leaves it
/// full if the file stays.
bool has_room(int fd, std::uint64_t length) {
  struct stat status{};
  struct statvfs system{};
  if (fstat(fd, &status) != 0 || fstatvfs(fd, &system) != 0 || system.f_blocks == 0) return true;
  return length <= system.f_bavail * system.f_frsize + status.st_blocks * std::uint64_t{512};
}

std::string size_text(std::uint64_t bytes) {
  return format_measured(static_cast<double>(bytes), Unit::kBytes);
}

/// Creates a file and unlinks it at once, so that no kind of exit leaves it behind.
FileDescriptor scratch_file_in(const std::string& directory) {
  std::string name = directory + "/hetbench-XXXXXX";
  FileDescriptor file(mkostemp(name.data(), O_CLOEXEC));
  if (!file || unlink(name.c_str()) != 0) {
    throw InputError("cannot make a scratch file in {}: {}; name a directory that you may write",
                     directory, last_error());
  }
  return file;
}

void fault_in(std::span<std::byte> bytes, std::size_t page) {
  // MADV_POPULATE_WRITE, of Linux 5.14, faults the pages in as writable without storing to them.
  constexpr int kPopulateWrite = 23;
  if (madvise(bytes.data(), bytes.size(), kPopulateWrite) == 0) return;
  const volatile std::byte* const memory = bytes.data();
  for (std::size_t offset = 0; offset < bytes.size(); offset += page) {
    [[maybe_unused]] const std::byte touched = memory[offset];
  }
}

/// libpmem2 looks up each DAX device that it maps among the NVDIMM namespaces, and dereferences a
/// null pointer if the device is in none. So it must not be given CXL or soft-reserved RAM.
bool is_volatile_device(const Medium& medium) {
  return medium.kind == Kind::kDeviceDax && medium.domain == Domain::kVolatile;
}

void sync_directory_of(const std::string& path) {
  const std::string parent = std::filesystem::absolute(path).parent_path();
  const FileDescriptor directory(::open(parent.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory || fsync(directory.get()) != 0)
    throw Error("cannot sync {}: {}", parent, last_error());
}

/// Syncs the changed pages of a file in the page cache, from the lowest range to the highest.
void sync_pages(Memory& memory, std::span<const std::span<const std::byte>> ranges) {
  const std::size_t page = memory.medium().alignment;
  std::byte* lowest = nullptr;
  std::byte* highest = nullptr;
  for (const std::span<const std::byte> range : ranges) {
    if (range.empty()) continue;
    std::byte* const start = memory.data() + (range.data() - memory.data());
    const std::size_t lead = reinterpret_cast<std::uintptr_t>(start) % page;
    // The kernel does not see an adapter's writes to a pinned page, and syncs only what it has
    // seen.
    for (std::size_t offset = 0; offset < range.size();
         offset = round_up(lead + offset + 1, page) - lead) {
      __atomic_fetch_or(reinterpret_cast<volatile unsigned char*>(start + offset), 0,
                        __ATOMIC_RELAXED);
    }
    if (lowest == nullptr || start - lead < lowest) lowest = start - lead;
    if (highest == nullptr || start + range.size() > highest) highest = start + range.size();
  }
  if (lowest != nullptr && msync(lowest, highest - lowest, MS_SYNC) != 0)
    throw Error("cannot sync {}: {}", memory.name(), last_error());
}

}  // namespace

Pool::Pool(FileDescriptor file, std::string name) : file_(std::move(file)) {
  name_ = std::move(name);
  fd_ = file_.get();
  medium_ = medium_of(fd_, name_);
}

Pool::Pool(const PoolOptions& options)
    : pages_(round_up(options.size, kHugePage), {.shareable = true, .node = options.node}) {
  name_ = "DRAM";
  fd_ = pages_.fd();
  medium_ = {.numa = options.node,
             .alignment = kHugePage,
             .nameless = true,
             .as_if_named = options.as_if_named};
  bytes_ = pages_.bytes().first(options.size);
  library_ = adopt_as_stand_in(fd_, pages_.bytes(), name_);
}

std::unique_ptr<Pool> Pool::create(const PoolOptions& options) {
  const std::string& path = options.path;
  if (options.size == 0) throw InputError("a new pool needs a size");
  require_addressable(options.size, options.slot);
  if (path.empty()) return std::unique_ptr<Pool>(new Pool(options));

  std::error_code error;
  const bool scratch = std::filesystem::is_directory(path, error);
  FileDescriptor file =
      scratch ? scratch_file_in(path)
              : FileDescriptor(::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  const bool made = file && !scratch;
  if (!file && errno == EEXIST) {
    if (!options.overwrite) {
      throw InputError(
          "{} exists, and its content would be lost; name a directory, or set overwrite=true",
          path);
    }
    file = FileDescriptor(::open(path.c_str(), O_RDWR | O_CLOEXEC));
  }
  if (!file) throw InputError("cannot write {}: {}", path, last_error());
  try {
    std::unique_ptr<Pool> pool(new Pool(std::move(file), path));
    // NFS keeps a link to a file that is removed while it is open.
    pool->medium_.nameless |= scratch;
    pool->medium_.as_if_named = options.as_if_named;
    const std::size_t length = pool->claim(options.size, scratch ? 0 : options.slot);
    pool->reserve(length);
    pool->map(options.size, length);
    if (made) sync_directory_of(path);
    return pool;
  } catch (const Error&) {
    if (made) unlink(path.c_str());
    throw;
  }
}

std::unique_ptr<Pool> Pool::open(const PoolOptions& options) {
  FileDescriptor file(::open(options.path.c_str(), O_RDWR | O_CLOEXEC));
  if (!file) throw InputError("cannot open {}: {}", options.path, last_error());
  std::unique_ptr<Pool> pool(new Pool(std::move(file), options.path));
  const std::size_t size = options.size > 0 ? options.size : pool->length_of_file();
  if (size == 0)
    throw InputError("{} is empty; name a pool that was created earlier", options.path);
  require_addressable(size, options.slot);
  const std::size_t length = pool->claim(size, options.slot);
  if (pool->offset_ + size > pool->length_of_file()) {
    throw InputError(
        "{} has {} bytes, and the pool would end at {}; give the size that it was created with",
        options.path, pool->length_of_file(), pool->offset_ + size);
  }
  pool->map(size, length);
  return pool;
}

std::uint64_t Pool::length_of_file() const {
  struct stat status{};
  if (fstat(fd_, &status) != 0) throw Error("cannot examine {}: {}", name_, last_error());
  if (medium_.kind != Kind::kDeviceDax) return status.st_size;
  const std::string size =
      fmt::format("/sys/dev/char/{}:{}/size", major(status.st_rdev), minor(status.st_rdev));
  return static_cast<std::uint64_t>(number_in(read_setting(size)).value_or(0));
}

std::size_t Pool::claim(std::size_t size, std::size_t slot) {
  const std::size_t length = round_up(size, medium_.alignment);
  offset_ = slot * length;
  struct flock lock{.l_type = F_WRLCK,
                    .l_whence = SEEK_SET,
                    .l_start = static_cast<off_t>(offset_),
                    .l_len = static_cast<off_t>(length)};
  if (fcntl(fd_, F_OFD_SETLK, &lock) == 0) return length;
  if (errno == EAGAIN || errno == EACCES) {
    throw InputError("{} is in use by another pool; end that program, or name another path", name_);
  }
  throw InputError("cannot lock {}: {}; use a local file system", name_, last_error());
}

/// Allocates the file's blocks. A sparse file would kill the process with SIGBUS once the file
/// system is full.
void Pool::reserve(std::size_t length) {
  if (medium_.kind == Kind::kDeviceDax) {
    if (offset_ + length <= length_of_file()) return;
    throw InputError("{} has {}, and {} are needed; ask for less", name_,
                     size_text(length_of_file()), size_text(offset_ + length));
  }
  errno = has_room(fd_, length)
              ? posix_fallocate(fd_, static_cast<off_t>(offset_), static_cast<off_t>(length))
              : ENOSPC;
  if (errno != 0 || fsync(fd_) != 0) {
    throw InputError("cannot reserve {} in {}: {}; ask for less, or name another path",
                     size_text(length), name_, last_error());
  }
}

void Pool::map(std::size_t size, std::size_t length) {
  if (!medium_.is_dax()) {
    pages_ = Pages::map_file(fd_, offset_, length);
    bytes_ = pages_.bytes().first(size);
    if (medium_.kind == Kind::kTmpfs) library_ = adopt_as_stand_in(fd_, pages_.bytes(), name_);
    return;
  }
  if (is_volatile_device(medium_)) {
    pages_ = Pages::map_file(fd_, offset_, length);
    library_ = adopt_volatile_dax(fd_, pages_.bytes(), name_);
  } else {
    library_ = map_dax(fd_, offset_, length, name_);
  }
  bytes_ = {library_.data, size};
  if (library_.needs_no_flush && medium_.domain != Domain::kCpuCache &&
      medium_.domain != Domain::kVolatile) {
    throw InputError(
        "libpmem2 would not flush the CPU's caches, which {} needs; unset PMEM2_FORCE_GRANULARITY",
        name_);
  }
  fault_in({library_.data, length}, medium_.alignment);
}

Pmem2Map map_again_plainly(const Memory& memory) {
  const Medium& medium = memory.medium();
  if (is_volatile_device(medium)) {
    throw Unavailable("libpmem2 alone cannot map {}, which is a DAX device of RAM; use store=auto",
                      memory.name());
  }
  const std::size_t length = round_up(memory.bytes().size(), medium.alignment);
  Pmem2Map map =
      map_plainly(memory.fd(), memory.offset(), length, medium.kind == Kind::kTmpfs, memory.name());
  // An ordinary file is not faulted in, since that would make every page of it dirty.
  if (medium.kind != Kind::kFile) fault_in({map.data, length}, medium.alignment);
  return map;
}

void Pool::flush(std::span<const std::byte> range) {
  if (library_.flush != nullptr) return library_.flush(range.data(), range.size());
  sync_pages(*this, {&range, 1});
}

void persist_scattered(Memory& memory, std::span<const std::span<const std::byte>> ranges) {
  if (memory.medium().kind == Kind::kFile) return sync_pages(memory, ranges);
  for (const std::span<const std::byte> range : ranges) memory.flush(range);
  memory.drain();
}

void Pool::copy(std::byte* to, std::span<const std::byte> from) {
  if (library_.copy != nullptr) {
    library_.copy(to, from.data(), from.size(), library_.without_drain);
  } else {
    std::copy(from.begin(), from.end(), to);
    flush({to, from.size()});
  }
}

void Pool::drain() {
  if (library_.drain != nullptr) library_.drain();
}

}  // namespace hetbench::pmem
