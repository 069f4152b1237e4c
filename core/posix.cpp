#include <fcntl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include <hetbench/detail/posix.hpp>

#include "core/names.hpp"
#include "core/resource_limits.hpp"

namespace hetbench {

FileDescriptor::~FileDescriptor() {
  // Callers build their messages from errno after a descriptor has gone out of scope.
  const int saved = errno;
  if (fd_ >= 0) close(fd_);
  errno = saved;
}

std::string last_error() {
  const int error = errno;
  return std::generic_category().message(error) + limit_behind_error(error);
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(written);
  }
  return true;
}

std::optional<std::string> read_file(const std::string& path) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return std::nullopt;
  std::string content;
  std::array<char, 16384> chunk;
  while (true) {
    const ssize_t got = read(file.get(), chunk.data(), chunk.size());
    if (got == 0) return content;
    if (got > 0) content.append(chunk.data(), got);
    if (got < 0 && errno != EINTR) return std::nullopt;
  }
}

std::string read_setting(const std::string& path) {
  return std::string(trim(read_file(path).value_or("")));
}

std::string host_name() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

}  // namespace hetbench
