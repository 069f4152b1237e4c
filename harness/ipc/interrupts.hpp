#pragma once

#include <poll.h>

#include <vector>

#include <hetbench/detail/posix.hpp>

namespace hetbench::harness::ipc {

/// This is not a std::exception, so that nothing takes it for the failure of a case.
struct Interrupted {
  int signal = 0;
};

/// Holds back Ctrl-C, SIGTERM and SIGHUP for the rest of the process, so that they strike only in
/// wait(), never in the middle of writing a record.
class Interrupts {
 public:
  Interrupts();

  /// Calls poll(2), and throws Interrupted if one of those signals has come.
  void wait(std::vector<pollfd>& descriptors, double seconds) const;

  /// Ends the process by that signal, as a calling shell expects.
  [[noreturn]] static void die_of(int signal);

 private:
  FileDescriptor signals_;
};

}  // namespace hetbench::harness::ipc
