#include "hardware/fabric/ofi/progress.hpp"

#include <chrono>

namespace hetbench::fabric::ofi {
namespace {

constexpr std::chrono::milliseconds kLookEvery(2);
/// A stray poll, as on the way into a barrier, must not send the thread to sleep.
constexpr std::uint64_t kPollsOfABusyOwner = 8;

}  // namespace

ProgressThread::ProgressThread(Polling polling)
    : spin_(polling == Polling::kSpin),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

/// Takes the mutex from the progress thread. A mutex is not fair, so a spinning thread must be told
/// to let go.
std::unique_lock<std::mutex> ProgressThread::interrupt() {
  ++interrupting_;
  std::unique_lock lock(mutex_);
  --interrupting_;
  return lock;
}

void ProgressThread::add(Polled& polled) {
  const auto lock = interrupt();
  all_.push_back(&polled);
  wake_.notify_one();
}

void ProgressThread::remove(Polled& polled) {
  const auto lock = interrupt();
  std::erase(all_, &polled);
  std::erase(neglected_, &polled);
}

void ProgressThread::find_neglected() {
  neglected_.clear();
  for (Polled* polled : all_) {
    const std::uint64_t polls = polled->polls_.load(std::memory_order_relaxed);
    if (polls - polled->polls_seen_ < kPollsOfABusyOwner) neglected_.push_back(polled);
    polled->polls_seen_ = polls;
  }
}

void ProgressThread::run(const std::stop_token& stop) {
  auto next_look = std::chrono::steady_clock::now();
  while (!stop.stop_requested()) {
    std::unique_lock lock(mutex_);
    wake_.wait(lock, stop, [&] { return !all_.empty(); });
    if (const auto now = std::chrono::steady_clock::now(); now >= next_look) {
      find_neglected();
      next_look = now + kLookEvery;
    }
    for (Polled* polled : neglected_) polled->stand_in();
    const bool needed = spin_ && !neglected_.empty();
    lock.unlock();
    if (!needed) std::this_thread::sleep_until(next_look);
    do {
      std::this_thread::yield();
    } while (interrupting_ > 0);
  }
}

}  // namespace hetbench::fabric::ofi
