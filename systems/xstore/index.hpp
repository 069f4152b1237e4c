#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include <hetbench/task.hpp>

#include "systems/xstore/remote.hpp"

namespace hetbench::xstore {

enum class Verdict {
  kFound,  ///< After Remote::found().
  kAbsent,
  kTorn,  ///< Try again. After some tries the server is asked.
  kAskServer,
};

/// How a client finds the leaf of a key on one server. An index of your own needs only the first
/// three methods. Leaves name their own range, so a wrong guess costs round trips and never gives
/// a wrong result, unless get() is overridden.
///
/// All threads of a client share one. To replace what others may be reading, swap an atomic pointer
/// and retire the old object; pointers are then good until the next `co_await`.
class Index {
 public:
  Index(const Index&) = delete;
  Index& operator=(const Index&) = delete;
  virtual ~Index() = default;

  /// From the cache alone: the key's leaf, or one just to its left. Writes carry it as their hint.
  [[nodiscard]] virtual std::optional<LeafId> predict(Key key) const = 0;
  /// Fills the cache, or brings it up to date. It runs beside the operations whenever that has
  /// been requested, on one thread at a time. Returns whether there is more to do.
  virtual Task<bool> refresh(Remote& remote) = 0;
  [[nodiscard]] virtual std::size_t cache_bytes() const = 0;

  /// The key's leaf and those after it, as far as they are known, by any means. Returns how many;
  /// with none, the server is asked. It may rewind the buffer. By default it is predict().
  virtual Task<std::size_t> locate(Remote& remote, Key key, std::span<LeafId> leaves);
  /// By default, one read of the whole leaf, and one more for each step to the right.
  virtual Task<Verdict> get(Remote& remote, Key key);
  /// A get for this key is about to run.
  virtual void prefetch(Key /*key*/) const {}
  /// A guess for this key was wrong.
  virtual void missed(Key /*key*/) { request_refresh(); }
  /// A write's reply has told the server's number of leaves.
  virtual void heard_of(std::size_t /*leaves*/) {}

 protected:
  Index() = default;

  void request_refresh() {
    if (!wants_refresh_.load(std::memory_order_relaxed)) wants_refresh_ = true;
  }
  /// The verdict on a cell that was read for a key, with a read of the heap if the value is there.
  static Task<Verdict> fetch_value(Remote& remote, Key key, const Cell& cell);

 private:
  friend class Client;

  alignas(kCacheLine) std::atomic<bool> wants_refresh_{true};
  std::atomic<bool> refreshing_{false};
};

/// Called for each server. Both arguments outlive the index.
using IndexFactory = std::function<std::unique_ptr<Index>(const Layout&, Epochs&)>;

/// Ours: the lowest key of every leaf, under small linear models. One read for each get.
IndexFactory learned_index();
/// The paper's two-level model with its translation tables, and two round trips. A key whose
/// window is wider than `max_window` leaves goes to the server.
IndexFactory paper_index(std::size_t max_window = 10);
/// The top levels of the tree. With none, every get walks down from the root.
IndexFactory tree_cache_index(std::size_t levels = SIZE_MAX);
/// No cache: the server does everything.
IndexFactory rpc_index();

}  // namespace hetbench::xstore
