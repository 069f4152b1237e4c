#pragma once

#include <string>
#include <thread>

namespace hetbench::microbench {

/// Returns another hardware thread of the CPU's core. Throws Unavailable if it has none.
int sibling_of(int cpu, const std::string& root = "");

/// While it lives, a thread on `cpu` keeps writing more than a first-level cache holds.
class BusySibling {
 public:
  /// Returns once the thread is there. Throws Unavailable if that CPU may not be used.
  explicit BusySibling(int cpu);

 private:
  std::jthread thread_;
};

}  // namespace hetbench::microbench
