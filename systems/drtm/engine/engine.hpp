#pragma once

#include <deque>
#include <memory>
#include <vector>

#include <hetbench/task.hpp>

#include "systems/drtm/drtm.hpp"
#include "systems/drtm/engine/journal.hpp"
#include "systems/drtm/engine/network.hpp"

namespace hetbench::drtm {

struct Sequenced;

/// How one step of an attempt has ended.
enum class Progress : std::uint8_t {
  kDone,
  kConflict,
  kLapsed,  ///< A lease ran out.
  kMissing,
  kLost,  ///< A node is down.
};

/// A call, and who is to be told of its end.
struct Job {
  Result result;
  std::size_t home = 0;
  std::optional<Network::Shipper> shipper;
  bool is_prelude = false;
  std::vector<Footprint> footprint;  ///< For calvin: what earlier runs have touched.
};

/// One worker: coroutines that each run one call at a time, and take turns whenever one waits.
class Engine {
 public:
  Engine(Shared& shared, std::size_t worker);
  ~Engine();

  /// Returns the log's id.
  std::uint64_t create_log(wal::Copies copies);
  /// Also redoes what it finds of this node's own rows.
  void recover_log(wal::Copies copies);
  [[nodiscard]] std::uint32_t log_epoch() const { return log_->epoch(); }
  /// Drops every connection, and refuses to be polled again.
  void close();

  void start(const txn::Call& call, std::uint64_t tag, std::size_t home);
  std::span<const Result> poll();
  [[nodiscard]] std::size_t room() const { return recovering_ ? 0 : options_.depth - in_flight_; }
  [[nodiscard]] bool is_idle() const;
  Skew measure_skew();

  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] Network& network() { return network_; }

  Stats stats;
  txn::History history;

 private:
  struct Slot : Waiting {
    Slot(Engine& engine, std::uint32_t own_number);

    std::span<std::byte> arena;
    Context context;
    Job job;
    Task<bool> task;
    std::size_t logged_as =
        0;  ///< Its number, unless it finishes the call of another after a crash.
    Ticks started = 0;
    std::uint64_t lease_end = 0;  ///< The earliest of its leases, or 0.
    std::optional<wal::Position> first_logged;
    std::vector<EntryId> locked_ahead;
    std::vector<std::pair<TableId, EntryId>> to_lock;  ///< What the fallback handler takes first.
    bool has_written = false;  ///< An earlier piece has, so the rest must commit.
    bool is_reported = false;
  };

  struct Suspension {
    [[nodiscard]] bool await_ready() const { return at_once; }
    void await_suspend(std::coroutine_handle<> coroutine) const { slot->resume_at = coroutine; }
    /// Whether no node was lost.
    bool await_resume() const {
      return !std::exchange(slot->lost, false);
    }  // NOLINT(modernize-use-nodiscard)

    Slot* slot;
    bool at_once;
  };

  // engine.cpp
  Suspension round_trip(Slot& slot);
  Suspension pause(Slot& slot);
  Task<bool> sleep(Slot& slot, double seconds);
  Task<bool> outwait_lease(Slot& slot, std::uint64_t end);
  void require_patience(const Slot& slot, std::string_view waiting_for) const;
  void launch(Slot& slot, Task<bool> task);
  void resume(Slot& slot);
  void run_ready();
  void report(Job& job, Verdict verdict);
  Task<bool> run_job(Slot& slot);
  Task<Verdict> ship(Slot& slot, std::size_t node, txn::Call& call);
  Task<Verdict> run_pieces(Slot& slot, txn::Call& call);
  [[nodiscard]] const txn::Procedure& procedure_of(const txn::Call& call) const {
    return shared_.schema.procedures[call.procedure];
  }

  // commit.cpp
  Task<Verdict> transact(Slot& slot, const txn::Call& call, bool has_more);
  Task<Progress> lock_and_validate(Slot& slot, Verdict& verdict, bool optimistic_reads);
  Task<bool> back_off(Slot& slot, Progress progress, std::size_t attempt);
  [[nodiscard]] Progress confirm_leases(const Slot& slot) const;
  /// For one more call, and for all that those under way may yet write.
  [[nodiscard]] bool log_has_room() const {
    return log_->tail().lsn - log_->head().lsn + 2 * logging_calls_ * longest_record_ <=
           log_->capacity() / 2;
  }
  void hold_log(Slot& slot);
  Task<bool> make_log_room(Slot& slot);
  Task<bool> log(Slot& slot, std::span<const std::byte> record);
  Task<bool> log_lock_ahead(Slot& slot);
  std::size_t encode_commit(const Slot& slot, const txn::Call& call, bool has_more,
                            std::span<std::byte> room) const;

  // claims.cpp
  Task<Progress> locate(Slot& slot, bool by_one_sided_reads);
  void queue_claim(Slot& slot, Claim& claim, bool reads_image, bool may_lease);
  Progress judge_claim(Slot& slot, Claim& claim, bool outwaits);
  Task<Progress> claim_rows(Slot& slot, std::span<Claim> claims, bool reads_image, bool outwaits);
  [[nodiscard]] Progress check_image(Claim& claim) const;
  Task<Progress> hold_remotes(Slot& slot);
  Task<Progress> hold_everything(Slot& slot);
  Task<bool> let_go(Slot& slot, bool committed, bool may_give_up);
  Task<bool> settle(Slot& slot, const Claim& claim, std::uint64_t lock, bool writes);
  void queue_unlock(Slot& slot, const Claim& claim, std::uint64_t lock, Via via);
  [[nodiscard]] const TableLayout& layout_of(const Claim& claim) const {
    return shared_.store.layout().tables[claim.table];
  }
  [[nodiscard]] Via lock_via() const {
    return options_.protocol == Protocol::kOcc ? options_.phases.lock : Via::kOneSided;
  }

  // optimistic.cpp
  Task<Progress> read_remotes(Slot& slot);
  Task<Progress> validate_remotes(Slot& slot);

  // region.cpp
  /// kDone if it has committed, kLapsed, or kConflict if the software path must take over.
  Progress commit_in_region(Slot& slot, const txn::Call& call, bool has_more, bool& fell_back);
  void log_region_record(Slot& slot);
  unsigned emulate_region(Slot& slot, const std::function<bool()>& region);

  // clocks.cpp
  [[nodiscard]] bool watches_clocks() const {
    return worker_ == 0 && options_.protocol == Protocol::kDrtm && options_.leases &&
           options_.separate_clocks && options_.nodes > 1;
  }
  Task<Skew> compare_clocks(Slot& slot, std::size_t samples);
  Task<bool> watch_clocks(Slot& slot);

  // recovery.cpp
  [[nodiscard]] wal::Options log_options() const;
  Task<bool> finish_recovery(Slot& slot);
  Task<bool> free_orphaned_locks(Slot& slot, std::size_t node);

  // calvin/worker_side.cpp
  Task<bool> submit_to_sequencer(Slot& slot);
  void execute_sequenced(Sequenced& call);
  void run_sequenced();

  Shared& shared_;
  const Options& options_;
  std::size_t worker_;
  Clock clock_ = Clock::get();
  Spares spares_;
  std::size_t call_slots_;
  std::unique_ptr<fabric::Region> buffers_;
  Network network_;
  std::unique_ptr<wal::Writer> log_;
  std::vector<std::byte> record_;
  std::vector<Unfinished> unfinished_;
  /// For own calls, then for shipped ones, which must not wait behind those, then one for upkeep.
  std::vector<std::unique_ptr<Slot>> slots_;
  std::array<std::vector<Slot*>, 2> free_;
  std::array<std::deque<Job>, 2> jobs_;
  std::vector<Waiting*> paused_;
  std::vector<Waiting*> running_;
  std::vector<Result> results_;
  std::size_t in_flight_ = 0;
  std::size_t busy_slots_ = 0;
  std::size_t logging_calls_ = 0;
  std::size_t longest_record_ = 8 * kKiB;
  std::uint64_t sequence_ = 0;
  std::uint64_t random_ = 0;
  double lease_scale_ = 1;
  Ticks next_clock_check_ = 0;
  Ticks polled_at_ = 0;
  Ticks last_result_ = 0;
  std::uint64_t polls_ = 0;
  bool recovering_ = false;
  bool failed_ = false;
  bool closed_ = false;
};

}  // namespace hetbench::drtm
