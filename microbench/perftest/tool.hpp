#pragma once

#include <string>
#include <vector>

#include <hetbench/clock.hpp>
#include <hetbench/detail/posix.hpp>

#include "core/process.hpp"

namespace hetbench::perftest {

/// This runs one end of perftest, on the CPU of the thread that starts it. It outlives neither this
/// object nor that thread, even if the rank is killed.
class Tool {
 public:
  /// Throws Unavailable unless command[0] is on PATH.
  explicit Tool(const std::vector<std::string>& command);

  /// This and await_output() throw Error, with the end of the tool's output, if the tool fails or
  /// the deadline passes.
  void await_listening(int port, Deadline deadline);
  /// Returns all that it printed.
  std::string await_output(Deadline deadline);

 private:
  [[nodiscard]] std::string output() const;
  [[noreturn]] void fail(std::string_view what) const;

  std::string name_;
  FileDescriptor output_;
  ChildProcess process_;
};

/// Returns the tool's path. Throws Unavailable, with the remedy, if it is not on PATH.
std::string find_tool(const std::string& name);

/// Returns a TCP port that is free now, so that several runs can share a host.
int free_port();

}  // namespace hetbench::perftest
