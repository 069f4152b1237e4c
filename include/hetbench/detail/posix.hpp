#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace hetbench {

class FileDescriptor {
 public:
  FileDescriptor() = default;
  explicit FileDescriptor(int fd) : fd_(fd) {}
  FileDescriptor(FileDescriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~FileDescriptor();

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

/// The text of the current errno, with the resource limit that may have caused it.
std::string last_error();

/// False, with errno set, unless every byte was written.
[[nodiscard]] bool write_all(int fd, std::string_view bytes);

/// Absent, with errno set, if the file cannot be read.
std::optional<std::string> read_file(const std::string& path);

/// The trimmed content of a file under /proc or /sys; empty if there is none.
std::string read_setting(const std::string& path);

std::string host_name();

}  // namespace hetbench
