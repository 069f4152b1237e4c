#include "hardware/fabric/shm/sharing.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <map>
#include <mutex>
#include <tuple>

#include <hetbench/error.hpp>

#include "core/pattern.hpp"

namespace hetbench::fabric::shm {
namespace {

FileDescriptor open_shared(const SharedFile& file) {
  // O_PATH has no side effects, in case the number now stands for a device or a pipe.
  const FileDescriptor handle(
      ::open(fmt::format("/proc/{}/fd/{}", file.pid, file.fd).c_str(), O_PATH | O_CLOEXEC));
  if (!handle && errno != ENOENT) {
    throw Error("cannot open the memory of process {} ({}); shm needs both ends to run as one user",
                file.pid, last_error());
  }
  struct stat status{};
  if (!handle || fstat(handle.get(), &status) != 0 || status.st_dev != file.device ||
      status.st_ino != file.inode) {
    throw Error("process {} has exited or released its memory", file.pid);
  }
  FileDescriptor opened(
      ::open(fmt::format("/proc/self/fd/{}", handle.get()).c_str(), O_RDWR | O_CLOEXEC));
  if (!opened) throw Error("cannot open the memory of process {}: {}", file.pid, last_error());
  return opened;
}

}  // namespace

SharedFile SharedFile::describe(int fd) {
  struct stat status{};
  if (fstat(fd, &status) != 0) throw Error("cannot share descriptor {}: {}", fd, last_error());
  return {getpid(), fd, status.st_dev, status.st_ino};
}

std::shared_ptr<Pages> attach(const SharedFile& file, std::uint64_t offset, std::size_t bytes) {
  // A mapping for each endpoint would multiply TLB misses by the number of queue pairs.
  using Window = std::tuple<std::uint64_t, std::uint64_t, std::uint64_t, std::size_t>;
  static std::mutex mutex;
  static std::map<Window, std::weak_ptr<Pages>> mapped;
  static std::size_t sweep_at = 64;

  const std::scoped_lock lock(mutex);
  if (mapped.size() >= sweep_at) {
    std::erase_if(mapped, [](const auto& entry) { return entry.second.expired(); });
    sweep_at = 2 * mapped.size() + 64;
  }
  std::weak_ptr<Pages>& known = mapped[{file.device, file.inode, offset, bytes}];
  std::shared_ptr<Pages> pages = known.lock();
  if (!pages) {
    pages = std::make_shared<Pages>(Pages::map_file(open_shared(file).get(), offset, bytes));
    known = pages;
  }
  return pages;
}

std::uint64_t process_namespace() {
  struct stat status{};
  stat("/proc/self/ns/pid", &status);
  std::uint64_t identity = status.st_ino;
  for (const char c : read_setting("/proc/sys/kernel/random/boot_id")) identity = mix(identity, c);
  return identity;
}

}  // namespace hetbench::fabric::shm
