#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

namespace hetbench {

/// Wakes a thread that sleeps because it has no core of its own. That thread reads rings(), looks
/// for work, and then sleeps on what it read, so that no ring in between is lost.
class Bell {
 public:
  [[nodiscard]] std::uint64_t rings() const { return rings_; }

  void ring() {
    const std::scoped_lock lock(mutex_);
    ++rings_;
    rung_.notify_all();
  }

  void sleep(std::uint64_t seen, double seconds) {
    std::unique_lock lock(mutex_);
    rung_.wait_for(lock, std::chrono::duration<double>(seconds), [&] { return rings_ != seen; });
  }

 private:
  std::atomic<std::uint64_t> rings_{0};
  std::mutex mutex_;
  std::condition_variable rung_;
};

}  // namespace hetbench
