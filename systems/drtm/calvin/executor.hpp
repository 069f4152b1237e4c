#pragma once

#include <optional>
#include <vector>

#include "systems/drtm/calvin/journal.hpp"

namespace hetbench::drtm::calvin {

/// Finds the locks of one worker's calls, and runs their bodies. It stands between a body and the
/// context, and so sees every key that the body asks for, whether or not the key has a row.
class Executor final : public txn::Transaction {
 public:
  /// It runs everything in the context of `slot`, which nothing else may use.
  Executor(NodeState& node_state, std::size_t worker, Slot& slot, Stats& stats,
           txn::HistoryRecorder& history)
      : node_(node_state),
        worker_(worker),
        slot_(slot),
        context_(slot.context),
        stats_(stats),
        history_(history) {}
  virtual ~Executor() = default;

  /// Fills in a call's locks and remote rows from its input. Returns false, and gives it a verdict,
  /// if they cannot be declared.
  bool plan(Sequenced& call);
  /// Runs a call that has its locks and remote rows, and gives it a verdict or marks it as
  /// mispredicted. Returns false if it is to be executed again, with the same locks.
  bool execute(Sequenced& call, Journal* journal);
  /// Runs a logged call again. Throws InputError unless it commits.
  void replay(Sequenced& call, Journal& journal);

  const void* read_row(TableId table, Key key, std::size_t bytes) override;
  void* modify_row(TableId table, Key key) override;
  void* insert_row(TableId table, Key key) override;
  bool erase(TableId table, Key key) override;
  std::span<txn::Row> scan(TableId table, Key first, Key last, std::span<txn::Row> rows,
                           Intent intent) override;
  void prefetch(TableId table, std::span<const Key> keys, std::size_t bytes) override;

 private:
  enum class Mode : std::uint8_t {
    kQuery,    ///< Procedure::declare_locks is running, and may read without locks.
    kRecord,   ///< The whole body runs as reconnaissance, and each access adds a lock.
    kEnforce,  ///< The body runs for real, and an access that has no lock is refused.
    kReplay,   ///< Recovery runs one call at a time, so it needs no locks.
  };

  void begin(Sequenced& call, std::span<const txn::Piece> pieces);
  bool declare_locks(Sequenced& call);
  void run_whole_body_as_reconnaissance();
  /// Returns whether the access may go on to the context.
  bool admits(const txn::Lock& access);
  /// Runs the body and commits it. Returns nothing if it met a neighbour's change of an index.
  std::optional<Verdict> run(Sequenced& call, Journal* journal);
  /// Locks the write set and links the inserts, and returns nothing if a row is locked.
  std::optional<Verdict> prepare_commit();
  bool unpack_remote_rows(const Sequenced& call);
  void commit(Sequenced& call, Journal* journal);

  NodeState& node_;
  std::size_t worker_;
  Slot& slot_;
  Context& context_;
  Stats& stats_;
  txn::HistoryRecorder& history_;
  std::uint64_t sequence_ = 0;

  Mode mode_ = Mode::kQuery;
  Sequenced* call_ = nullptr;
  txn::Call running_;  ///< The body works on this copy.
  bool has_queried_ = false;
  std::optional<txn::Lock> lacked_;  ///< This is the first access that has been refused.
  std::vector<txn::Lock> declared_;
};

}  // namespace hetbench::drtm::calvin
