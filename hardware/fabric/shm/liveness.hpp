#pragma once

#include <linux/futex.h>

#include <atomic>
#include <cstdint>
#include <future>
#include <thread>

namespace hetbench::fabric::shm {

/// A word in shared memory that the kernel marks when its owner dies. A dead process's memory
/// stays readable to those who mapped it, so without this a peer would never notice.
class LifeSign {
 public:
  [[nodiscard]] bool alive() const {
    return (word_.load(std::memory_order_acquire) & FUTEX_OWNER_DIED) == 0;
  }

 private:
  friend class LifeKeeper;

  std::atomic<std::uint32_t> word_;
};

/// Keeps a LifeSign alive until it is destroyed or the process dies. The word is a robust futex,
/// and those belong to threads, so a sleeping thread holds it.
class LifeKeeper {
 public:
  explicit LifeKeeper(LifeSign& sign);
  LifeKeeper(const LifeKeeper&) = delete;
  LifeKeeper& operator=(const LifeKeeper&) = delete;
  ~LifeKeeper();

 private:
  robust_list_head head_{};
  robust_list entry_{};
  std::promise<int> started_;
  std::promise<void> release_;
  std::thread thread_;
};

}  // namespace hetbench::fabric::shm
