#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include <hetbench/clock.hpp>
#include <hetbench/detail/posix.hpp>

namespace hetbench::perftest {

/// One end of perftest, on the CPU of the thread that starts it. It outlives neither this object
/// nor that thread, even if the rank is killed.
class Tool {
 public:
  /// Throws Unavailable unless command[0] is on PATH.
  explicit Tool(std::vector<std::string> command);
  Tool(const Tool&) = delete;
  Tool& operator=(const Tool&) = delete;
  ~Tool();

  /// Both throw, with the tool's last words, if it fails or the deadline passes.
  void await_listening(int port, Deadline deadline);
  /// Returns all that it printed.
  std::string await_output(Deadline deadline);

 private:
  bool has_ended();
  [[nodiscard]] std::string output() const;
  [[noreturn]] void fail(std::string_view what) const;

  std::string name_;
  FileDescriptor output_;
  pid_t pid_ = -1;
  std::optional<int> status_;
};

/// Its path. Throws Unavailable, with the remedy.
std::string find_tool(const std::string& name);

/// A TCP port that is free now, so that several runs can share a host.
int free_port();

}  // namespace hetbench::perftest
