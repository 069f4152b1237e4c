#pragma once

#include <string>

#include <hetbench/detail/posix.hpp>

namespace hetbench::ddio {

/// A process that notes a root port's bits, and puts them back when this object or its process
/// ends, even by SIGKILL. It first waits until nobody has a shared lock on the port's `config`.
class Guardian {
 public:
  /// `port` is a directory in sysfs. The guardian keeps `ownership`, a locked descriptor, open
  /// until it is done. Throws Unavailable if it cannot write to the port or cannot start.
  Guardian(const std::string& port, const FileDescriptor& ownership);
  Guardian(const Guardian&) = delete;
  Guardian& operator=(const Guardian&) = delete;
  /// Returns once the bits are back, or at once if others still hold the port.
  ~Guardian();

 private:
  FileDescriptor line_;
};

}  // namespace hetbench::ddio
