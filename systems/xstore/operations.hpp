#pragma once

#include <vector>

#include "systems/xstore/protocol.hpp"

namespace hetbench::xstore {

/// Ends a get from the cell that was read for its key, with a read of the heap if the value is
/// there.
Task<Lookup> fetch_value(Remote& remote, Key key, Cell cell);

/// Holds the pairs of a scan. Unlike a vector, it takes a leaf's pairs with one check for room.
class FoundPairs {
 public:
  /// Returns where the next so many can be written. They count once add() has been called.
  Pair* room_for(std::size_t more) {
    if (size_ + more > pairs_.size()) pairs_.resize(size_ + more);
    return pairs_.data() + size_;
  }
  void add(std::size_t written) { size_ += written; }
  void clear() { size_ = 0; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::span<Pair> all() { return {pairs_.data(), size_}; }

 private:
  std::vector<Pair> pairs_;
  std::size_t size_ = 0;
};

/// Holds the state and the steps of one of a client's operations. It is reused for the next.
///
/// A write, and a get that finds its value in its first read, need no coroutine. They take one
/// round trip, between start_direct() and end_direct().
class Operation {
 public:
  Operation(Cache& cache, std::vector<Remote::Connection>& connections, fabric::LocalBuffer buffer,
            std::uint64_t id)
      : remote(buffer, id), cache_(cache), connections_(connections) {}

  /// `seen` is the key's cell, if that has been read already.
  Task<Status> get(Key key, Cell seen = {});
  Task<Status> scan(Key from, std::size_t count);
  /// Sets `again` if the index has more to do.
  Task<Status> refresh(std::size_t server, bool& again);
  /// Returns how the operation has ended, or throws why it has failed.
  Status take_status() {
    if (error) [[unlikely]] {
      std::rethrow_exception(std::exchange(error, nullptr));
    }
    return task.handle() ? std::exchange(task, {}).result() : status_;
  }

  /// Calls the server or reads the key's neighbourhood, as `method` says, and returns true. A
  /// write's value must be in `message`, behind room for the request. A get may instead set `task`.
  [[gnu::always_inline]] bool start_direct(Remote::Connection& connection, Key key, LeafId leaf) {
    remote.connection_ = &connection;
    remote.rewind();
    if (method != kGet) {
      std::span<std::byte> start = message;
      put(start, Request{key, leaf});
      remote.call(method, message);
      return true;
    }
    if (leaf >= remote.layout().max_leaves || connection.absences > kCommonAbsences) [[unlikely]] {
      task = get(key);
      return false;
    }
    key_ = key;
    neighbours_ = remote.read<Neighbourhood>(entry_at(remote.layout(), leaf, first_neighbour(key)));
    remote.arrival();
    return true;
  }
  /// Takes the answer, and returns true if that ends the operation. Otherwise it sets `task`.
  [[gnu::always_inline]] bool end_direct() {
    if (method != kGet) {
      const auto reply = take<Reply>(remote.reply_);
      remote.connection_->index->heard_of_changes(reply.count);
      status_ = reply.status;
      return true;
    }
    const std::size_t place = place_among(std::span(*neighbours_), key_);
    if (place == kNeighbours || !(*neighbours_)[place].cell.holds_value_of(key_)) [[unlikely]] {
      task = get(key_, place == kNeighbours ? Cell() : (*neighbours_)[place].cell);
      return false;
    }
    remote.value_ = (*neighbours_)[place].cell.inline_value();
    note_absence(false);
    status_ = Status::kOk;
    return true;
  }

  Remote remote;
  Method method = kGet;
  Task<Status> task;
  std::uint64_t tag = 0;
  std::exception_ptr error;  ///< It is set when the client abandons the operation, and its task.
  std::vector<std::byte> message;
  FoundPairs pairs;

 private:
  static constexpr int kCommonAbsences = 16;

  /// How far a scan has come on one server.
  struct Cursor {
    Key from = 0;
    std::size_t wanted = 0;  ///< The whole scan wants this many pairs.
    bool at_end = false;
    std::optional<LeafId> next;  ///< This leaf owns `from`, if the last one has named it.
    bool is_astray = false;      ///< The leaves that were read do not lead to `from`.
  };

  Index& turn_to(std::size_t server) {
    remote.connection_ = &connections_[server];
    remote.rewind();
    return *remote.connection_->index;
  }
  /// Only a whole leaf can prove absence. While most of the recent gets have found nothing, reading
  /// a neighbourhood first would be a waste.
  void note_absence(bool was_absent) const {
    int& absences = remote.connection_->absences;
    absences = was_absent ? std::min(absences + 1, 2 * kCommonAbsences) : std::max(absences - 1, 0);
  }
  [[nodiscard]] std::size_t leaves_for(std::size_t wanted) const;
  /// These return whether they got any further.
  Task<bool> scan_leaves(Index& index, Cursor& cursor, std::span<const LeafId> ids);
  Task<bool> scan_by_call(Index& index, Cursor& cursor);
  Task<bool> fetch_long_values();
  /// Takes the pairs of leaves that have arrived, and returns how far that has got.
  Cursor walk(Index& index, Cursor cursor, std::span<const Leaf* const> leaves);
  void take_pairs(const Leaf& leaf, const Cursor& cursor);
  void add_pair(Key key, Bytes value);
  /// Copies the values that are still in the buffer, so that it can be rewound.
  void keep_values();

  Cache& cache_;
  std::vector<Remote::Connection>& connections_;
  Key key_ = 0;
  const Neighbourhood* neighbours_ = nullptr;
  Status status_ = Status::kOk;
  /// These are the values of the first `kept_` pairs, which have only their lengths until the scan
  /// ends. The other pairs point into the buffer.
  std::vector<std::byte> values_;
  std::size_t kept_ = 0;
  /// These entries come after `pairs`. The first is torn or has its value in the heap.
  std::vector<const Entry*> unfetched_;
  double keys_in_leaf_ = 12;  ///< This is a running mean over the leaves that scans read.
};

}  // namespace hetbench::xstore
