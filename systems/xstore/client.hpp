#pragma once

#include <memory>
#include <string>
#include <vector>

#include "systems/xstore/operations.hpp"

namespace hetbench::xstore {

struct ClientOptions {
  std::size_t depth = 8;  ///< Operations in flight.
  double timeout = 10;    ///< Seconds that a server may stay silent.
};
inline constexpr std::size_t kMaxDepth = 256;

struct Result {
  std::uint64_t tag = 0;
  Status status = Status::kOk;
  Bytes value;                  ///< Of a get. This and `pairs` last until the next poll.
  std::span<const Pair> pairs;  ///< Of a scan.
  Cost cost;
};

/// One thread's access to a store. Operations on one key are linearizable; those in flight
/// together may take effect in any order. A scan is in order, has every key that was present
/// throughout, and is no snapshot.
///
/// A server that is dead, silent or no longer serving throws from poll(). The client is then good
/// for nothing more, and writes that were in flight may or may not have happened.
class Client {
 public:
  Client(fabric::Fabric& fabric, Cache& cache, const ClientOptions& options = {});
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  /// Give this to one Server::Worker of that server, and its answer to connect().
  [[nodiscard]] fabric::Address address(std::size_t server) const;
  void connect(std::size_t server, const fabric::Address& worker, const std::string& name);

  /// These need room(). Nothing happens until poll().
  void start_get(Key key, std::uint64_t tag) {
    Operation& operation = next_operation(tag);
    unprefetched_.push_back(key);
    operation.task = operation.get(key);
  }
  /// `method` is kInsert, kUpdate or kErase. Throws InputError if the value is too long.
  void start_write(Method method, Key key, Bytes value, std::uint64_t tag);
  /// At most `count` pairs, from `from` on.
  void start_scan(Key from, std::size_t count, std::uint64_t tag);

  /// Calls `on_result(const Result&)` for each operation that has ended, which may start others.
  template <class Callback>
  std::size_t poll(Callback&& on_result) {
    advance();
    const std::size_t count = ended_.size();
    while (!ended_.empty()) on_result(release_ended());
    return count;
  }

  /// One operation, with no other in flight.
  Result get(Key key);
  Status insert(Key key, Bytes value) { return write(kInsert, key, value); }
  Status update(Key key, Bytes value) { return write(kUpdate, key, value); }
  Status erase(Key key) { return write(kErase, key, {}); }
  std::span<const Pair> scan(Key from, std::size_t count);

  /// Waits for the indexes' pending work, which at first is to fill the cache. Without it that
  /// happens during the first operations. Call it too before this thread stops polling for long.
  void settle();

  [[nodiscard]] std::size_t room() const { return free_.size(); }
  [[nodiscard]] std::size_t in_flight() const { return options_.depth - free_.size(); }
  /// What refreshing the cache has taken so far. It is on no operation's path.
  [[nodiscard]] const Cost& upkeep() const { return operations_.back()->remote.cost; }

 private:
  struct Watch {
    std::uint64_t reads = 0;
    std::uint64_t replies = 0;
  };
  struct Silence {
    std::uint64_t answers = UINT64_MAX;
    double since = 0;
  };

  Operation& next_operation(std::uint64_t tag) {
    if (free_.empty()) [[unlikely]] {
      throw Error("all {} operations are in flight; poll() first", options_.depth);
    }
    Operation& operation = *free_.back();
    free_.pop_back();
    operation.tag = tag;
    ready_.push_back(&operation);
    return operation;
  }
  Result release_ended() {
    Operation& operation = *ended_.back();
    ended_.pop_back();
    free_.push_back(&operation);
    const Status status = std::exchange(operation.task, {}).result();
    return {operation.tag, status, status == Status::kOk ? operation.remote.value_ : Bytes(),
            operation.pairs, operation.remote.cost};
  }

  void advance();
  void resume(Operation& operation);
  void start_refresh();
  void end_refresh(bool again);
  void send(Link& link) const;
  void receive(std::size_t server);
  void watch_for_silence();
  void require_idle() const;
  Result finish_alone();
  Status write(Method method, Key key, Bytes value);

  Cache& cache_;
  ClientOptions options_;
  Epochs::Reader reader_;
  std::unique_ptr<fabric::Region> buffers_;
  std::vector<Link> links_;
  std::vector<Watch> answers_;
  std::vector<std::array<Silence, 2>> silences_;
  std::vector<std::unique_ptr<Operation>> operations_;  ///< The last is for refreshing.
  std::vector<Operation*> free_;
  std::vector<Operation*> ready_;
  std::vector<Operation*> ended_;
  std::vector<Key> unprefetched_;
  std::array<fabric::Completion, 32> completions_;
  std::optional<std::size_t> refreshing_;
  std::size_t next_to_refresh_ = 0;
  bool refresh_again_ = false;
  bool failed_ = false;
  std::uint64_t polls_ = 0;
};

}  // namespace hetbench::xstore
