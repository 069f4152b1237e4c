#pragma once

#include <array>
#include <deque>
#include <vector>

#include "systems/drtm/calvin/sequenced.hpp"

namespace hetbench::drtm::calvin {

/// The holders of one lock, and the requests that wait for it.
struct LockQueue {
  std::uint64_t name = 0;
  LockQueue* chained = nullptr;
  LockRequest* first = nullptr;
  LockRequest* last = nullptr;
  std::array<std::uint32_t, 4> holders{};  ///< Each mode has a count.
  std::uint8_t held = 0;                   ///< This has a bit for each mode that has a holder.
};

/// Locks that are granted strictly in the order of asking. It has only those that are held, so it
/// stays in the CPU's cache. Only the lock manager's thread uses it.
class LockTable {
 public:
  LockTable() : chains_(kLeastChains) {}

  /// Asks for all of a call's locks, and adds those that it must wait for to `call.awaited`.
  void acquire(Sequenced& call);
  /// Releases a call's locks, and withdraws its other requests. Adds each call that then awaits
  /// nothing more to `granted`.
  void release(Sequenced& call, std::vector<Sequenced*>& granted);
  /// Adds each call that waits for a lock which conflicts with one of this holder's to `waiters`.
  static void list_waiters_for(Sequenced& holder, std::vector<Sequenced*>& waiters);
  /// Returns whether any lock that the call asks for conflicts with one of this holder's.
  static bool are_in_conflict(Sequenced& holder, const Sequenced& call);
  /// Counts the locks that are held.
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  static constexpr std::size_t kLeastChains = 2048;

  LockQueue& open(std::uint64_t name);
  void close(LockQueue& queue);
  void chain(LockQueue& queue);
  [[nodiscard]] std::size_t chain_of(std::uint64_t name) const {
    return name & (chains_.size() - 1);
  }

  std::vector<LockQueue*> chains_;
  std::deque<LockQueue> queues_;
  LockQueue* free_ = nullptr;
  std::size_t size_ = 0;
};

/// Counts one thing that a call awaits as done, and adds the call to `granted` if it was the last.
inline void count_down(Sequenced& call, std::vector<Sequenced*>& granted) {
  if (--call.awaited > 0) return;
  call.stage = Sequenced::Stage::kGranted;
  granted.push_back(&call);
}

}  // namespace hetbench::drtm::calvin
