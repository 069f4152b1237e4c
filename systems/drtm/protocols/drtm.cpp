#include <algorithm>

#include "hardware/htm/rtm.hpp"
#include "systems/drtm/engine/engine.hpp"
#include "systems/drtm/protocols/definition.hpp"

// DrTM (Wei et al., SOSP'15). No network operation can run inside an HTM region, so a transaction
// first locks or leases its remote rows and prefetches them, which makes it a local one. The region
// reads the state word of each local row, so another node that locks the row aborts the region.
namespace hetbench::drtm {
namespace {

class DrtmEngine final : public Engine {
 public:
  DrtmEngine(NodeState& node_state, std::size_t number)
      : Engine(node_state, number, {.coroutines = node_state.options.depth}),
        tries_htm_(scheduler.slots().size()) {
    if (worker == 0 && options.leases && options.separate_clocks && options.nodes > 1)
      clock_watch.enable();
  }

 private:
  enum class Htm : std::uint8_t { kUnused, kCommitted, kLeaseLapsed };

  /// The codes with which a region aborts itself.
  enum AbortCode : unsigned char { kNone, kRowLocked = 0x73, kLeaseLapsed, kNotCommitted };

  Task<Progress> attempt(Slot& slot) override {
    Context& context = slot.context;
    if (slot.attempt == 0)
      tries_htm_[slot.number] = options.rtm && !node.procedure_of(context.call()).read_only;

    // The start phase locks or leases the remote rows, and prefetches them. If the transaction has
    // failed too often, the fallback handler locks all its rows instead, and it stays out of HTM.
    Progress progress = Progress::kDone;
    if (slot.attempt >= kAttemptsBeforeFallback) {
      tries_htm_[slot.number] = false;
      progress = co_await fallback_handler(slot);
    } else if (!context.remote_rows.empty()) {
      progress = co_await start_phase(slot);
    }

    // The local transaction runs in an HTM region or, failing that, in software. It takes its place
    // in the serial order when its leases are confirmed, since all its locks are then held and all
    // its reads are current. A region confirms them itself, as its last act.
    const Htm in_htm = progress == Progress::kDone && tries_htm_[slot.number] &&
                               !node.gap_lock.covers_any() && log.has_room_for_htm(slot)
                           ? run_in_htm(slot)
                           : Htm::kUnused;
    if (in_htm == Htm::kLeaseLapsed) progress = Progress::kLeaseLapsed;
    if (in_htm != Htm::kCommitted) {
      ++scheduler.stats.attempts;
      if (progress == Progress::kDone) progress = execute(slot);
      if (progress == Progress::kDone) progress = co_await lock_and_validate_locally(slot);
      if (progress == Progress::kDone) progress = confirm_leases(slot);
    }

    // The commit phase writes the write-ahead log and the local rows, which a region has changed
    // already. Then it writes the remote rows back, and unlocks.
    Decision decision = decide(slot, progress);
    if (in_htm == Htm::kCommitted) {
      log_htm_record(slot);
    } else if (decision == Decision::kCommit) {
      context.stamp_versions();
      if (log.needs_write_ahead(slot)) progress = co_await log.write_ahead(slot);
      if (progress != Progress::kDone) decision = Decision::kAbort;
      if (decision == Decision::kCommit) context.install();
    }
    unlock_locally(slot, decision);
    adapt_lease(slot, progress, decision);
    if (context.uses_network()) co_await remote.write_back_and_unlock(slot, decision);
    co_return progress;
  }

  /// Locks the remote write set and leases the remote read set, with a read behind each swap.
  Task<Progress> start_phase(Slot& slot) {
    slot.enter(phase::kStart);
    Progress progress = co_await remote.locate(slot);
    if (progress != Progress::kDone) co_return progress;
    if (log.needs_lock_ahead(slot)) {
      slot.enter(phase::kLogging);
      progress = co_await log.lock_ahead(slot);
      if (progress != Progress::kDone) co_return progress;
      slot.enter(phase::kStart);
    }
    progress = co_await remote.acquire(slot, slot.context.remote_rows, lease_request(slot));
    if (progress != Progress::kDone) co_return progress;
    for (const RemoteRow& row : slot.context.remote_rows) {
      scheduler.stats.remote_reads += row.modifies ? 0 : 1;
      scheduler.stats.leased_reads += row.hold == RemoteRow::Hold::kLease ? 1 : 0;
    }
    slot.context.reach(Step::kRemoteRowsLocked);
    // A row that was read after its lease had lapsed may be torn, and the body must not see it.
    co_return confirm_leases(slot);
  }

  Task<Progress> fallback_handler(Slot& slot) {
    slot.enter(phase::kFallback);
    slot.fell_back = true;
    const Progress located = co_await remote.locate(slot);
    if (located != Progress::kDone) co_return located;
    if (log.needs_lock_ahead(slot)) {
      slot.enter(phase::kLogging);
      const Progress logged = co_await log.lock_ahead(slot);
      if (logged != Progress::kDone) co_return logged;
      slot.enter(phase::kFallback);
    }
    co_return co_await remote.lock_in_global_order(slot);
  }

  /// Tries HTM regions until one commits, a lease lapses, or the software path must take over.
  Htm run_in_htm(Slot& slot) {
    slot.enter(phase::kExecution);
    Stats& stats = scheduler.stats;
    node.store.top_up_spares(worker);
    for (htm::RetryPolicy policy;;) {
      const Ticks ticks = scheduler.clock.now();
      const std::uint64_t time = LeaseClock::now();
      if (!node.clock.is_valid(slot.lease_end, time + 1)) return Htm::kLeaseLapsed;
      const unsigned status = run_one_region(slot, time, last_valid_tick(slot, time, ticks));
      ++stats.htm_attempts;
      if (status == htm::kStarted) {
        ++stats.attempts;
        ++stats.htm_commits;
        slot.context.reach(Step::kHtmCommitted);
        return Htm::kCommitted;
      }
      const htm::Cause cause = htm::cause_of(status);
      stats.htm_conflict_aborts += cause == htm::Cause::kConflict ? 1 : 0;
      stats.htm_capacity_aborts += cause == htm::Cause::kCapacity ? 1 : 0;
      const unsigned char code = cause == htm::Cause::kExplicit ? htm::code_of(status) : 0;
      if (code == kLeaseLapsed) return Htm::kLeaseLapsed;
      // A body that does not commit is no failure of HTM. The abort has undone its verdict, which
      // the software path finds again.
      if (code == kNotCommitted) break;
      ++stats.attempts;
      ++stats.aborts;
      if (code != kRowLocked && policy.should_retry(status)) continue;
      slot.fell_back = true;
      break;
    }
    tries_htm_[slot.number] = false;
    return Htm::kUnused;
  }

  /// Returns htm::kStarted if the region has committed, and otherwise the status of its abort.
  unsigned run_one_region(Slot& slot, std::uint64_t time, Ticks last_tick) {
    const std::span<std::byte> htm_record = node.store.htm_record(worker);
    AbortCode code = kNone;
    const auto region = [&] {
      const Verdict verdict = slot.context.execute_in_place(time);
      code = slot.context.doomed              ? kRowLocked
             : verdict != Verdict::kCommitted ? kNotCommitted
                                              : kNone;
      if (code == kNone) log.stage_in_htm(slot, htm_record);
      if (code == kNone && slot.lease_end != kNoLease && scheduler.clock.now() >= last_tick)
        code = kLeaseLapsed;
      return code == kNone;
    };
    if constexpr (sabotage::kEnabled) {
      if (sabotage::emulates_htm()) {
        const unsigned status = sabotage::hooks.emulate_htm(region, node.store, slot);
        return code == kNone ? status : htm::kExplicitBit | unsigned{code} << 24;
      }
    }
    const unsigned status = htm::begin();
    if (status != htm::kStarted) return status;
    region();
    if (code == kRowLocked) htm::abort<kRowLocked>();
    if (code == kLeaseLapsed) htm::abort<kLeaseLapsed>();
    if (code == kNotCommitted) htm::abort<kNotCommitted>();
    htm::end();
    return status;
  }

  /// Asking the kernel for the time would abort a region, so the end of the leases is turned into
  /// ticks beforehand. It is brought forward by 2%, in case the two clocks' rates differ.
  [[nodiscard]] Ticks last_valid_tick(const Slot& slot, std::uint64_t time, Ticks ticks) const {
    if (slot.lease_end == kNoLease) return UINT64_MAX;
    const std::uint64_t microseconds_left = slot.lease_end - node.clock.allowance - time - 1;
    return ticks + scheduler.clock.ticks(0.98e-6 * static_cast<double>(microseconds_left));
  }

  [[nodiscard]] Progress confirm_leases(const Slot& slot) const {
    return slot.lease_end == kNoLease || node.clock.is_valid(slot.lease_end, LeaseClock::now())
               ? Progress::kDone
               : Progress::kLeaseLapsed;
  }

  /// Without trusted clocks it asks for no lease, and the rows that are read are locked.
  [[nodiscard]] RemoteAccess::Request lease_request(const Slot& slot) const {
    constexpr double kReadOnlyFactor = 2.5;
    const std::uint64_t trusted_until = node.clock.trusted_until;
    if (!options.leases || (options.separate_clocks && LeaseClock::now() >= trusted_until))
      return {};
    const double lease = options.lease * lease_scale_;
    const double factor = node.procedure_of(slot.job.result.call).read_only ? kReadOnlyFactor : 1;
    return {.lease = std::min(lease * factor, kLongestLease),
            .least_to_share = lease / 4,
            .trusted_until = trusted_until};
  }

  /// On a slow link or a busy host, a lease of fixed length could lapse in every attempt.
  void adapt_lease(const Slot& slot, Progress progress, Decision decision) {
    if (progress == Progress::kLeaseLapsed) {
      ++scheduler.stats.lapsed_leases;
      lease_scale_ = std::min(2 * lease_scale_, kLongestLease / options.lease);
    } else if (decision == Decision::kCommit && slot.lease_end != kNoLease) {
      lease_scale_ = std::max(lease_scale_ * 0.99, 1.0);
    }
  }

  void log_htm_record(const Slot& slot) {
    if (log.is_open()) slot.enter(phase::kLogging);
    const std::size_t bytes = log.log_staged(slot);
    slot.enter(phase::kCommit);
    if (bytes > 0) slot.context.reach(Step::kLogged);
  }

  std::vector<bool> tries_htm_;  ///< Each slot remembers this from one attempt to the next.
  double lease_scale_ = 1;
};

}  // namespace

ProtocolDefinition drtm_definition() {
  return {.make_engines = make_engines_of<DrtmEngine>,
          .needs_atomics = [](const Options& /*options*/) { return true; },
          .can_use_rtm = true};
}

}  // namespace hetbench::drtm
