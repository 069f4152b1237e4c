#pragma once

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <functional>
#include <string>

#include <hetbench/detail/posix.hpp>
#include <hetbench/error.hpp>

#include "core/log.hpp"

namespace hetbench::test {

/// Messages between a test and its other process.
class Line {
 public:
  explicit Line(int fd) : fd_(fd) {
    const timeval limit{.tv_sec = 60};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
  }

  void say(std::string_view message) const {
    send(fd_.get(), message.data(), message.size(), MSG_NOSIGNAL);
  }
  template <class T>
  void say_value(const T& value) const {
    say({reinterpret_cast<const char*>(&value), sizeof value});
  }

  std::string hear() const {
    std::array<char, 4096> message{};
    const ssize_t length = TEMP_FAILURE_RETRY(recv(fd_.get(), message.data(), message.size(), 0));
    if (length <= 0) throw Error("the other process is silent");
    return {message.data(), static_cast<std::size_t>(length)};
  }
  template <class T>
  T hear_value() const {
    T value;
    std::memcpy(&value, hear().data(), sizeof value);
    return value;
  }

 private:
  FileDescriptor fd_;
};

/// Runs `body` in a child. Make it before opening a fabric, so that it inherits no thread's state.
class OtherProcess : public Line {
 public:
  explicit OtherProcess(const std::function<void(const Line&)>& body)
      : OtherProcess(body, sockets()) {}
  OtherProcess(const OtherProcess&) = delete;
  OtherProcess& operator=(const OtherProcess&) = delete;
  ~OtherProcess() { kill_and_wait(); }

  [[nodiscard]] pid_t pid() const { return pid_; }
  void kill_and_wait() {
    if (pid_ <= 0) return;
    kill(pid_, SIGKILL);
    waitpid(std::exchange(pid_, 0), nullptr, 0);
  }
  void stop() const {
    kill(pid_, SIGSTOP);
    waitpid(pid_, nullptr, WUNTRACED);
  }
  void resume() const { kill(pid_, SIGCONT); }

 private:
  static std::array<int, 2> sockets() {
    std::array<int, 2> ends{};
    socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data());
    return ends;
  }

  OtherProcess(const std::function<void(const Line&)>& body, std::array<int, 2> ends)
      : Line(ends[0]), pid_(fork()) {
    const Line far_end(ends[1]);
    if (pid_ != 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
      body(far_end);
    } catch (const std::exception& error) {
      warn("in the other process: {}", error.what());
    }
    _exit(0);
  }

  pid_t pid_;
};

}  // namespace hetbench::test
