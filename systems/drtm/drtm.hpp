#pragma once

#include <memory>
#include <optional>
#include <vector>

#include <hetbench/log.hpp>
#include <hetbench/pmem.hpp>
#include <hetbench/txn.hpp>

#include "systems/drtm/options.hpp"

/// DrTM: strictly serializable transactions over several nodes, and two rivals on the same stores.
/// docs/systems/drtm.md is its manual.
namespace hetbench::drtm {

class Engine;
struct Shared;

/// The tables may hold parts of transactions, or lack some that were acknowledged. Neither they nor
/// the logs have been changed.
class TornTables : public InputError {
 public:
  using InputError::InputError;
};

struct Result {
  std::uint64_t tag = 0;
  Verdict verdict = Verdict::kCommitted;
  bool distributed = false;
  txn::Call call;  ///< With its output.
};

/// Seconds between this node's clock and another's, as far as a round trip can tell.
struct Skew {
  double at_least = 0;
  double at_most = 0;
};

/// One thread's part of a node. It runs calls, and serves the same worker of every other node, so
/// keep polling it while any of those is at work. If poll() throws, the node must be recovered.
class Worker {
 public:
  explicit Worker(std::unique_ptr<Engine> engine);
  ~Worker();

  /// Connect every node, this one included. After a node's restart, disconnect() it first.
  [[nodiscard]] fabric::Address address(std::size_t node) const;
  void connect(std::size_t node, const fabric::Address& address, const std::string& name);
  /// Once it returns, that worker can no longer touch this node.
  void disconnect(std::size_t node);
  /// Why a node counts as down; empty if it does not.
  [[nodiscard]] const std::string& trouble_with(std::size_t node) const;

  /// It needs room(). The call runs here, or is shipped to `home`, which is how a row is inserted
  /// into or erased from another node.
  void start(const txn::Call& call, std::uint64_t tag, std::optional<std::size_t> home = {});
  /// The calls that have ended. They last until the next poll.
  std::span<const Result> poll();
  /// One call, with no other in flight.
  Result run(const txn::Call& call, std::optional<std::size_t> home = {});

  [[nodiscard]] std::size_t room() const;
  /// Nothing of its own is under way: no call, recovery or message.
  [[nodiscard]] bool is_idle() const;
  /// Polls until it has measured every other node, and returns the worst. No call may be in flight.
  Skew measure_skew();
  Stats take_stats();
  [[nodiscard]] const txn::History& history() const;

 private:
  friend class Node;

  std::unique_ptr<Engine> engine_;
};

/// What a node needs to be recovered after a crash. Both must outlive the crash, and the node.
struct Durability {
  pmem::Memory* memory = nullptr;  ///< For the tables; of Node::memory_size() bytes.
  std::vector<wal::Copies> logs;   ///< One for each worker, of at least kLeastLog bytes.
};
inline constexpr std::size_t kLeastLog = std::size_t{1} << 20;

class Node {
 public:
  using Population = std::function<void(const txn::Loader&)>;

  /// The fabric and the schema must outlive it. Throws InputError or Unavailable.
  static std::unique_ptr<Node> create(fabric::Fabric& fabric, const txn::Schema& schema,
                                      const Options& options, const Population& populate,
                                      Durability durability = {});
  /// Repairs the node's own rows. Once connected, its workers finish or undo what the crash left on
  /// other nodes, and until then have no room. Throws TornTables if the machine has started again
  /// since the tables were left open, unless they have eADR, and InputError for another store's
  /// logs.
  static std::unique_ptr<Node> recover(fabric::Fabric& fabric, const txn::Schema& schema,
                                       const Options& options, Durability durability);
  static std::size_t memory_size(const txn::Schema& schema, const Options& options);
  /// Closes tables that have a name, but cannot report a failure to.
  ~Node();

  /// Stops the workers, shuts the other nodes out, flushes the tables and marks them as closed, so
  /// that they can be recovered after the machine has started again. No thread may be using a
  /// worker. Calls in flight are left as by a crash. If it throws, the tables count as open.
  void close();

  [[nodiscard]] Worker& worker(std::size_t number) const { return *workers_.at(number); }
  /// The one in force.
  [[nodiscard]] Locking locking() const;
  /// What an acknowledged call survives.
  [[nodiscard]] pmem::Survives survives() const;
  /// Whether any recover() has opened these tables without proof that they were whole: because they
  /// were of format 1, or by `accept_torn_tables`.
  [[nodiscard]] bool may_be_torn() const;
  /// On every node, while none is at work.
  void set_skew_allowance(double seconds);

  /// These are for a node at rest.
  [[nodiscard]] txn::Inspector inspector() const;
  [[nodiscard]] std::size_t locks_held() const;
  /// Ordered tables take pages as they grow. This takes them now, for `times` the growth so far.
  void map_ahead(double times);

 private:
  explicit Node(std::unique_ptr<Shared> shared);
  void record_log_epochs();

  std::unique_ptr<Shared> shared_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace hetbench::drtm
