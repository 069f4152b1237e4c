#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

namespace hetbench::fabric::ofi {

/// Something that serves its peers only while it is polled.
class Polled {
 public:
  Polled() = default;
  Polled(const Polled&) = delete;
  Polled& operator=(const Polled&) = delete;
  virtual ~Polled() = default;

  /// The progress thread calls this to poll in the owner's place. It must neither wait nor throw.
  virtual void stand_in() = 0;

 protected:
  /// Only the owner calls this, so it needs no locked instruction.
  void count_poll() {
    polls_.store(polls_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }

 private:
  friend class ProgressThread;

  std::atomic<std::uint64_t> polls_ = 0;
  std::uint64_t polls_seen_ = 0;
};

/// Polling now and then is enough for a provider that makes progress by itself.
enum class Polling { kSpin, kOccasional };

/// Polls whatever its owner does not, such as the endpoint of a target that sleeps in a barrier.
/// It inherits the CPU of the thread that makes it, and sleeps while the owners are polling.
class ProgressThread {
 public:
  explicit ProgressThread(Polling polling);

  void add(Polled& polled);
  /// Stops polling it. Once this returns, the thread is no longer inside it.
  void remove(Polled& polled);

 private:
  void run(const std::stop_token& stop);
  void find_neglected();
  std::unique_lock<std::mutex> interrupt();

  bool spin_;
  std::mutex mutex_;
  std::atomic<int> interrupting_ = 0;
  std::condition_variable_any wake_;
  std::vector<Polled*> all_;
  std::vector<Polled*> neglected_;
  std::jthread thread_;
};

}  // namespace hetbench::fabric::ofi
