#pragma once

#include <atomic>

#include <hetbench/clock.hpp>
#include <hetbench/units.hpp>

namespace hetbench {

/// For sections of some nanoseconds. It yields, since its holder may have lost its core.
class alignas(kCacheLine) SpinLock {
 public:
  void lock() {
    if (!try_lock()) [[unlikely]] {
      Waiter(Deadline::once_waiting(60), "a lock of", "another thread").until([this] {
        return !held_.load(std::memory_order_relaxed) && try_lock();
      });
    }
  }
  bool try_lock() { return !held_.exchange(true, std::memory_order_acquire); }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_{false};
};

}  // namespace hetbench
