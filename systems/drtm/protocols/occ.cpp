#include <algorithm>

#include "systems/drtm/engine/engine.hpp"
#include "systems/drtm/protocols/definition.hpp"

// Optimistic concurrency control, after DrTM+H (Wei et al., OSDI'18). A transaction reads its
// remote rows without a lock or a lease, and checks at commit that they have not changed. Each
// phase is one-sided or an RPC, as Options::phases says.
namespace hetbench::drtm {
namespace {

class OccEngine final : public Engine {
 public:
  OccEngine(NodeState& node_state, std::size_t number)
      : Engine(node_state, number,
               {.coroutines = node_state.options.depth,
                .phases = node_state.options.phases,
                .logs_lock_ahead = false}) {}

 private:
  Task<Progress> attempt(Slot& slot) override {
    Context& context = slot.context;
    // A transaction that has failed too often locks all its rows first, as DrTM's fallback handler
    // does, and then has no remote row to lock or validate.
    slot.fell_back = slot.attempt >= kAttemptsBeforeFallback;
    const bool reads_unlocked = !slot.fell_back && !context.remote_rows.empty();

    // The execution phase fetches the remote rows, and runs the body.
    Progress progress = Progress::kDone;
    if (slot.fell_back) {
      slot.enter(phase::kFallback);
      progress = co_await remote.locate(slot);
      if (progress == Progress::kDone) progress = co_await remote.lock_in_global_order(slot);
    } else if (reads_unlocked) {
      progress = co_await read_remote_rows(slot);
    }
    ++scheduler.stats.attempts;
    if (progress == Progress::kDone) progress = execute(slot);

    // The whole write set is locked before any of the read set is validated.
    if (progress == Progress::kDone && reads_unlocked && slot.verdict == Verdict::kCommitted)
      progress = co_await lock_remote_write_set(slot);
    if (progress == Progress::kDone) progress = co_await lock_and_validate_locally(slot);
    if (progress == Progress::kDone && reads_unlocked)
      progress = co_await validate_remote_read_set(slot);

    // The logging phase makes the write set durable, and the commit phase writes it and unlocks.
    Decision decision = decide(slot, progress);
    if (decision == Decision::kCommit) {
      context.stamp_versions();
      if (log.needs_write_ahead(slot)) progress = co_await log.write_ahead(slot);
      if (progress != Progress::kDone) decision = Decision::kAbort;
      if (decision == Decision::kCommit) context.install();
    }
    unlock_locally(slot, decision);
    if (context.uses_network()) co_await remote.write_back_and_unlock(slot, decision);
    co_return progress;
  }

  /// A read may meet a writer, so each row's checksum must show that it is whole.
  Task<Progress> read_remote_rows(Slot& slot) {
    slot.enter(phase::kRemoteRead);
    const Via via = options.phases.read;
    Progress progress = co_await remote.locate(slot, via);
    if (progress != Progress::kDone) co_return progress;
    for (RemoteRow& row : slot.context.remote_rows) queue_read(slot, row);
    const bool answered = co_await scheduler.round_trip(slot);
    if (!answered) co_return Progress::kNodeDown;
    for (RemoteRow& row : slot.context.remote_rows) {
      const auto entry = static_cast<EntryId>(row.fetched->entry);
      if (entry == 0) co_return Progress::kRowMissing;
      const TableLayout& layout = remote.layout_of(row);
      if (row.entry == 0 && via == Via::kHybrid)
        node.locations.keep_one(row.table, row.key,
                                HashIndex::bucket_of(row.key, layout.main_buckets), entry);
      row.entry = entry;
      if (!row.accept_image() ||
          row.image().word_at(layout.value_size) != row.image().checksum(layout.value_size))
        progress = Progress::kConflict;
    }
    co_return progress;
  }

  void queue_read(Slot& slot, RemoteRow& row) {
    const TableLayout& layout = remote.layout_of(row);
    const auto size = static_cast<std::uint32_t>(layout.image_size());
    row.fetched->entry = row.entry;
    scheduler.stats.bucket_reads += row.entry == 0 ? 1 : 0;
    if (options.phases.read == Via::kRpc || row.entry == 0) {
      scheduler.network().queue(
          slot, row.node(), Via::kRpc,
          {.kind = Op::Kind::kFetch, .table = row.table, .length = size + 8, .offset = row.key},
          &row.fetched->entry);
    } else {
      scheduler.network().queue(slot, row.node(), Via::kOneSided,
                                {.length = size, .offset = layout.image_at(row.entry)},
                                &row.image());
    }
  }

  Task<Progress> lock_remote_write_set(Slot& slot) {
    slot.enter(phase::kLock);
    return remote.acquire(slot, slot.context.remote_rows, {.fetch = RemoteAccess::Fetch::kVersion});
  }

  /// Each row that it has not locked must be unlocked, and have the version that was read.
  Task<Progress> validate_remote_read_set(Slot& slot) {
    for (const RemoteRow& row : slot.context.remote_rows) {
      if (row.hold == RemoteRow::Hold::kNone) queue_validation(slot, row);
    }
    const bool answered = co_await scheduler.round_trip(slot);
    if (!answered) co_return Progress::kNodeDown;
    const bool has_changed =
        std::ranges::any_of(slot.context.remote_rows, [](const RemoteRow& row) {
          return row.hold == RemoteRow::Hold::kNone &&
                 (state::is_lock(row.fetched->state) || row.fetched->handshake != 0 ||
                  row.fetched->version != row.seen);
        });
    co_return has_changed ? Progress::kConflict : Progress::kDone;
  }

  /// The locks must be sampled no later than the version. An adapter samples a cache line at once,
  /// but may reorder reads; a CPU that serves them keeps their order, but may tear one.
  void queue_validation(Slot& slot, const RemoteRow& row) {
    const TableLayout& layout = remote.layout_of(row);
    const auto read = [&](const Op& op, void* into, Fence fence = Fence::kNo) {
      scheduler.network().queue(slot, row.node(), options.phases.validate, op, into, fence);
    };
    const bool by_adapter = options.phases.validate == Via::kOneSided &&
                            node.fabric.identity().fidelity == Fidelity::kHardware;
    if (by_adapter && !options.locks_in_dram)
      return read({.length = sizeof(Entry), .offset = layout.entry_at(row.entry)}, row.fetched);
    row.fetched->handshake = 0;
    read({.in_locks = true, .offset = layout.state_at(row.entry)}, &row.fetched->state);
    if (options.locking == Locking::kHandshake)
      read({.offset = layout.handshake_at(row.entry)}, &row.fetched->handshake);
    read({.offset = layout.version_at(row.entry)}, &row.fetched->version,
         by_adapter ? Fence::kYes : Fence::kNo);
  }
};

}  // namespace

ProtocolDefinition occ_definition() {
  return {.make_engines = make_engines_of<OccEngine>,
          .needs_atomics = [](const Options& options) { return options.phases.lock != Via::kRpc; },
          .checksums = Checksums::kOnHashedRows};
}

}  // namespace hetbench::drtm
