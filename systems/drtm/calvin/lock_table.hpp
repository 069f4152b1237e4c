#pragma once

#include <array>
#include <bitset>
#include <span>
#include <vector>

#include "systems/drtm/store/store.hpp"

namespace hetbench::drtm::calvin {

struct Sequenced;

/// One key of a read or write set.
struct Access {
  TableId table = 0;
  Key key = 0;
  bool writes = false;
};

/// The tables that a procedure locks by whole partitions, because its reconnaissance has once
/// mispredicted their rows.
using CoarseTables = std::bitset<kMaxTables>;

/// Locks that are granted strictly in the order of asking. A hashed row has its own, under an
/// intention lock on its partition. An ordered table has only those of its partitions, which keep
/// phantoms out and spare a transaction from predicting the keys that it will insert.
class LockTable {
 public:
  enum class Mode : std::uint8_t { kIntendRead, kIntendWrite, kRead, kWrite };

  struct Request {
    std::uint32_t lock = 0;
    Mode mode = Mode::kRead;
    Sequenced* owner = nullptr;
    Request* next = nullptr;
  };

  explicit LockTable(const txn::Schema& schema) : schema_(schema), queues_(kLocks) {}

  /// Returns the locks that cover the accesses, sorted and each once. Any thread may call it.
  [[nodiscard]] std::vector<Request> requests_for(std::span<const Access> accesses,
                                                  const CoarseTables& coarse) const;
  /// Returns whether those locks permit an access. Any thread may call it.
  [[nodiscard]] bool covers(std::span<const Request> requests, const Access& access) const;

  /// Returns whether it is granted at once.
  bool acquire(Request& request);
  /// Adds the owner of each request that this lets through.
  void release(const Request& request, std::vector<Sequenced*>& granted);

 private:
  /// Names that collide share a lock, which costs only some concurrency.
  static constexpr std::size_t kLocks = 1 << 17;

  struct Queue {
    [[nodiscard]] bool admits(Mode mode) const;

    std::array<std::uint32_t, 4> holders{};
    Request* first = nullptr;
    Request* last = nullptr;
  };

  [[nodiscard]] std::uint32_t partition_lock(const Access& access) const;
  static std::uint32_t row_lock(const Access& access);

  const txn::Schema& schema_;
  std::vector<Queue> queues_;
};

}  // namespace hetbench::drtm::calvin
