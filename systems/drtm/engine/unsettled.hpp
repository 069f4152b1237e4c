#pragma once

#include <map>
#include <set>
#include <tuple>

#include "systems/drtm/engine/worker_log.hpp"

namespace hetbench::drtm {

/// The rows that one worker has yet to write back or unlock, because their node went down or this
/// one crashed. They hold no slot and have no deadline. Each stays locked on its node until
/// RemoteAccess::settle() comes to it, and stays in the log until then.
class Unsettled {
 public:
  Unsettled(const NodeState& node, const Network& network, WorkerLog& log)
      : node_(node), network_(network), log_(log) {}

  /// Adds the rows that an attempt may still have locked, and keeps its records open in the log.
  void add_locked_rows(const Context& context, Decision decision);
  /// Adds the rows of other nodes from a record that is in the log already.
  void restore(const LoggedTransaction& logged);
  /// Notes that the other nodes may have locks of this worker which no log record names.
  void suspect_all_nodes();

  [[nodiscard]] bool is_empty() const { return transactions_.empty() && suspects_.empty(); }
  /// Returns a node that is up and has something to settle, if there is one.
  [[nodiscard]] std::optional<std::size_t> due_node() const;
  /// Returns a transaction's rows on that node, or null. Those that are to be written back come
  /// first, since a lock-ahead record may name the same rows. It stays valid until remove().
  [[nodiscard]] const LoggedTransaction* next_on(std::size_t node) const;
  void remove(const LoggedTransaction& settled);
  /// No transaction may lock rows of a suspect node, as its locks could be taken for old ones.
  [[nodiscard]] bool is_suspect(std::size_t node) const { return suspects_.contains(node); }
  void clear_suspicion(std::size_t node) { suspects_.erase(node); }
  [[nodiscard]] std::size_t rows_on(std::size_t node) const;

 private:
  using Place = std::tuple<std::size_t, bool, std::uint64_t>;

  static Place place_of(const LoggedTransaction::Row& row, std::uint64_t lock) {
    return {row.node, row.image.empty(), lock};
  }
  /// The rows of each entry are on one node, and either all or none of them have an image.
  using Transactions = std::map<Place, LoggedTransaction>;
  static Transactions split(const LoggedTransaction& whole);

  const NodeState& node_;
  const Network& network_;
  WorkerLog& log_;
  Transactions transactions_;
  std::set<std::size_t> suspects_;
};

}  // namespace hetbench::drtm
