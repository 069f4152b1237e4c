#pragma once

#include <span>
#include <vector>

#include <hetbench/detail/mix.hpp>
#include <hetbench/txn.hpp>

namespace hetbench::drtm::calvin {

struct LockQueue;
struct Sequenced;

/// A row is locked to read or to write, under an intention lock on its partition.
enum class LockMode : std::uint8_t { kIntendRead, kIntendWrite, kRead, kWrite };

struct LockRequest {
  std::uint64_t name = 0;
  LockMode mode = LockMode::kRead;

  // The lock table keeps the rest.
  bool is_granted = false;
  LockQueue* queue = nullptr;
  Sequenced* owner = nullptr;
  LockRequest* next = nullptr;
};

/// The locks that one call asks for on one node, each once. A hashed row has a lock of its own. An
/// ordered table has only those of its partitions, which keep phantoms out and spare a call from
/// predicting the keys that it will insert. A set keeps its memory from one call to the next.
class LockSet {
 public:
  LockSet() : index_(kLeastIndex) { requests_.reserve(kLeastIndex / 2); }

  void clear();
  void add(const txn::Table& table, const txn::Lock& lock);
  /// Returns whether these locks permit an access to the row that `access` names.
  [[nodiscard]] bool covers(const txn::Table& table, const txn::Lock& access) const {
    const auto permits = [&](std::uint64_t name) {
      const LockRequest* const found = find(name);
      return found != nullptr &&
             found->mode >= (access.modifies ? LockMode::kWrite : LockMode::kRead);
    };
    return (table.kind == txn::Table::Kind::kHashed && permits(row_name(access))) ||
           permits(partition_name(table, access));
  }
  /// Returns the request for the lock with this name, or null.
  [[nodiscard]] const LockRequest* find(std::uint64_t name) const {
    const std::uint32_t found = index_[place_of(name)];
    return found == 0 ? nullptr : &requests_[found - 1];
  }
  [[nodiscard]] std::span<LockRequest> requests() { return requests_; }

 private:
  static constexpr std::size_t kLeastIndex = 64;

  /// Two rows of one table never share a name. Any others that do share a lock, which is safe.
  static std::uint64_t name_of(std::uint64_t space, std::uint64_t number) {
    return mix(number + space * 0x2545f4914f6cdd1dU);
  }
  static std::uint64_t row_name(const txn::Lock& lock) {
    return name_of(2 * std::uint64_t{lock.table}, lock.key);
  }
  static std::uint64_t partition_name(const txn::Table& table, const txn::Lock& lock) {
    return name_of(2 * std::uint64_t{lock.table} + 1, table.partition_of(lock.key));
  }
  /// Returns the place in `index_` that has the name, or the empty one where it belongs.
  [[nodiscard]] std::size_t place_of(std::uint64_t name) const {
    const std::size_t mask = index_.size() - 1;
    std::size_t place = name & mask;
    while (index_[place] != 0 && requests_[index_[place] - 1].name != name)
      place = (place + 1) & mask;
    return place;
  }
  void add(std::uint64_t name, LockMode mode);

  std::vector<LockRequest> requests_;
  /// This hash table, which is at most half full, holds positions in `requests_` plus 1.
  std::vector<std::uint32_t> index_;
};

}  // namespace hetbench::drtm::calvin
