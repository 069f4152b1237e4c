#pragma once

#include <functional>

#include "hardware/fabric/ofi/deferred.hpp"

namespace hetbench::gicc {

/// What a test may change about the runtimes that it makes. Only Runtime's constructor reads these,
/// so they cost a run nothing.
struct TestHooks {
  /// Epochs, signals and ring indices start at this value, so that a short test can cross a wrap.
  std::uint64_t origin = 0;
  /// If this is true, the host device takes the routes of a GPU with no adapter or GPU-aware MPI.
  bool copy_like_a_gpu = false;
  /// Mode triggered opens its deferred work queue with this.
  std::function<std::unique_ptr<fabric::ofi::DeferredQueue>(const fabric::Options&)> open_deferred =
      fabric::ofi::open_deferred;
};

/// Returns the hooks of this process. Change them only while no runtime is being constructed.
inline TestHooks& test_hooks() {
  static TestHooks hooks;
  return hooks;
}

}  // namespace hetbench::gicc
