#pragma once

#include <vector>

#include "systems/xstore/protocol.hpp"

namespace hetbench::xstore {

/// Ends a get from the cell that was read for its key, with a read of the heap if the value is
/// there.
Task<Lookup> fetch_value(Remote& remote, Key key, const Cell& cell);

/// Holds the state and the steps of one of a client's operations. It is reused for the next.
class Operation {
 public:
  Operation(Cache& cache, std::vector<Remote::Connection>& connections, fabric::LocalBuffer buffer,
            std::uint64_t id)
      : remote(buffer, id), cache_(cache), connections_(connections) {}

  Task<Status> get(Key key);
  /// The value must be in `message`, behind room for the request.
  Task<Status> write(Method method, Key key);
  Task<Status> scan(Key from, std::size_t count);
  /// Sets `again` if the index has more to do.
  Task<Status> refresh(std::size_t server, bool& again);
  /// Returns how the operation has ended, or throws why it has failed.
  Status take_status() {
    if (error) [[unlikely]] {
      std::rethrow_exception(std::exchange(error, nullptr));
    }
    return std::exchange(task, {}).result();
  }

  Remote remote;
  Task<Status> task;
  std::uint64_t tag = 0;
  std::exception_ptr error;  ///< It is set when the client abandons the operation, and its task.
  std::vector<std::byte> message;
  std::vector<Pair> pairs;

 private:
  /// How far a scan has come on one server.
  struct Cursor {
    Key from = 0;
    std::size_t wanted = 0;  ///< The whole scan wants this many pairs.
    bool at_end = false;
    std::optional<LeafId> next;  ///< This leaf owns `from`, if the last one has named it.
  };

  Index& turn_to(std::size_t server) {
    remote.connection_ = &connections_[server];
    remote.rewind();
    return *remote.connection_->index;
  }
  [[nodiscard]] std::size_t leaves_for(std::size_t wanted) const;
  /// These return whether they got any further.
  Task<bool> scan_leaves(Index& index, Cursor& cursor, std::span<const LeafId> ids);
  Task<bool> scan_by_call(Index& index, Cursor& cursor);
  Task<bool> fetch_long_values(std::size_t first);
  void add_pair(Key key, Bytes value);

  Cache& cache_;
  std::vector<Remote::Connection>& connections_;
  std::vector<std::byte> values_;  ///< Until a scan ends, `pairs` has only the lengths of these.
  std::vector<std::pair<Key, const Cell*>> cells_;
  double keys_in_leaf_ = 12;  ///< This is a running mean over the leaves that scans read.
};

}  // namespace hetbench::xstore
