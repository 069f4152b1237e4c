#pragma once

#include <algorithm>
#include <atomic>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "systems/drtm/calvin/lock_set.hpp"
#include "systems/drtm/engine/scheduler.hpp"

namespace hetbench::drtm::calvin {

using Words = std::span<const std::uint64_t>;

/// A call at its home, or its part at another node whose rows it uses. One thread at a time has it,
/// and hands it on through a Mailbox.
struct Sequenced {
  enum class Stage : std::uint8_t {
    kSubmitted,  ///< It has not been put in a batch.
    kBatched,    ///< It waits for its turn in the global order.
    kWaiting,    ///< It has asked for its locks, and waits for them or for remote rows.
    kGranted,    ///< It has all of those.
    kLent,       ///< It is a part that has sent its rows, and waits for its home to finish.
    kInDoubt,    ///< It is such a part, and the connection to its home has been lost.
  };

  /// Returns whether it may write a row that is not on its home.
  [[nodiscard]] bool may_write_remotely() const {
    return std::ranges::any_of(remote_rows, &txn::RemoteUse::modifies);
  }

  Sequenced* next = nullptr;
  Stage stage = Stage::kSubmitted;
  bool is_cancelled = false;  ///< It is to be dropped at its next step.
  std::size_t home = 0;
  std::uint64_t id = 0;  ///< Only a distributed call has one.
  /// It is granted when this is 0. It counts its turn, each lock, and each other node's rows.
  std::size_t awaited = 0;
  LockSet locks;
  /// At home these are all its remote rows, in key order. Elsewhere they are that node's rows.
  std::vector<txn::RemoteUse> remote_rows;

  // The rest is used only at its home.
  std::size_t worker = 0;  ///< This worker has submitted it, and reports its result.
  Ticks submitted_at = 0;
  txn::Call input;  ///< This is the call as it was before its body ran.
  Job job;
  bool is_dependent = false;        ///< Its locks come from reconnaissance, which can be wrong.
  bool is_mispredicted = false;     ///< They were wrong, and it must be sequenced again.
  bool has_written = false;         ///< It has committed, with a write set that is not empty.
  bool* has_ended = nullptr;        ///< If set, a coroutine waits for this, and takes the result.
  std::string failure;              ///< This says what it did, if its verdict is Verdict::kFailed.
  std::vector<txn::Lock> missed;    ///< Its executions have lacked locks in these partitions.
  std::vector<std::uint64_t> rows;  ///< These are the entry and the image of each remote row.
  std::vector<std::uint64_t> writes;  ///< These are the table, key and value of each that changed.
};

/// Returns the words that a row takes in Sequenced::rows.
inline std::size_t words_of_row(const Layout& layout, TableId table) {
  return 1 + layout.tables[table].image_size() / 8;
}
/// Returns the words that a row takes in Sequenced::writes.
inline std::size_t words_of_write(const Layout& layout, std::uint64_t table) {
  return 2 + layout.tables.at(table).value_size / 8;
}

/// One thread's supply. Each is used again with the memory of its lists, so that a call allocates
/// nothing once the supply has grown.
class SequencedPool {
 public:
  Sequenced& take() {
    if (free_ == nullptr) return all_.emplace_back();
    return *std::exchange(free_, free_->next);
  }
  void give(Sequenced& call) { call.next = std::exchange(free_, &call); }

 private:
  std::deque<Sequenced> all_;
  Sequenced* free_ = nullptr;
};

/// A queue without a lock. Any thread may post to it, and one thread takes from it.
class Mailbox {
 public:
  void post(Sequenced& call) {
    call.next = newest_.load(std::memory_order_relaxed);
    while (!newest_.compare_exchange_weak(call.next, &call, std::memory_order_release,
                                          std::memory_order_relaxed)) {
    }
  }
  /// Returns the call that was posted first, or null.
  Sequenced* take() {
    if (oldest_ == nullptr && newest_.load(std::memory_order_relaxed) != nullptr) {
      for (Sequenced* call = newest_.exchange(nullptr, std::memory_order_acquire); call != nullptr;)
        call = std::exchange(call->next, std::exchange(oldest_, call));
    }
    return oldest_ == nullptr ? nullptr : std::exchange(oldest_, oldest_->next);
  }

 private:
  alignas(kCacheLine) std::atomic<Sequenced*> newest_{nullptr};
  alignas(kCacheLine) Sequenced* oldest_ = nullptr;
};

}  // namespace hetbench::drtm::calvin
