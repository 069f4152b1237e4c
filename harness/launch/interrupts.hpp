#pragma once

#include <poll.h>

#include <vector>

#include <hetbench/detail/posix.hpp>

namespace hetbench::harness {

/// Not a std::exception, so that nothing takes it for the failure of a case.
struct Interrupted {
  int signal = 0;
};

/// Holds back Ctrl-C, SIGTERM and SIGHUP for the rest of the process, so that they strike only in
/// wait(), never in the middle of writing a record.
class Interrupts {
 public:
  Interrupts();

  /// poll(2). Throws Interrupted.
  void wait(std::vector<pollfd>& descriptors, double seconds) const;

  /// Ends the process by that signal, as a calling shell expects.
  [[noreturn]] static void die_of(int signal);

 private:
  FileDescriptor signals_;
};

}  // namespace hetbench::harness
