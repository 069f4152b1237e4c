#include "systems/drtm/durability.hpp"

#include <algorithm>
#include <numeric>

#include <hetbench/detail/posix.hpp>

#include "runtime/log/scan.hpp"
#include "systems/drtm/engine/open_records.hpp"
#include "systems/drtm/sabotage.hpp"

namespace hetbench::drtm {
namespace {

constexpr std::string_view kRemedyForTornTables =
    "nothing has been changed, so restore all nodes from a copy that was closed, create them again "
    "with overwrite, or set accept_torn_tables to copy out what is left";

/// Returns the value of StoredHeader::state for tables that are open during this boot.
std::uint64_t this_boot() {
  constexpr const char* kBootId = "/proc/sys/kernel/random/boot_id";
  std::string id = read_setting(kBootId);
  if constexpr (sabotage::kEnabled) {
    if (!sabotage::hooks.boot_id.empty()) id = sabotage::hooks.boot_id;
  }
  if (id.empty())
    throw Unavailable("logging needs {} to tell a crash from a power cut; mount /proc", kBootId);
  std::uint64_t hash = 0;
  for (const char letter : id) hash = mix(hash, static_cast<unsigned char>(letter));
  return hash | StoredHeader::kBootBit;
}

std::uint64_t digest_of(std::span<const std::uint64_t> log_ids) {
  return std::accumulate(log_ids.begin(), log_ids.end(), std::uint64_t{0},
                         [](std::uint64_t digest, std::uint64_t id) { return mix(digest, id); });
}

/// A guest cannot tell its own crash from its host's power cut, so eADR that is emulated does not
/// count.
bool has_eadr(const pmem::Memory& memory) {
  return memory.medium().domain == pmem::Domain::kCpuCache && !memory.medium().emulated;
}

/// A logged row stays locked until it has been installed, and its version never falls. So whole
/// tables show either the lock or that version at least.
bool has_row(Store& store, const RecordReader::Row& row, std::uint64_t lock) {
  const Table& table = store.table(row.table);
  const Entry& entry = table.entry(row.entry);
  std::uint64_t logged_version = 0;
  std::memcpy(&logged_version, row.image.data() + offsetof(Image, version), sizeof logged_version);
  return table.state(row.entry) == lock || entry.handshake == lock ||
         version::writes(entry.image.version) >= version::writes(logged_version);
}

/// Reads a whole log, and returns whether the tables have every row of this node that it has
/// committed.
bool has_caught_up_with(NodeState& node_state, wal::Scan& log, std::size_t worker) {
  const std::size_t node = node_state.options.node;
  OpenRecords open(node_state.store.layout(), node_state.options.nodes);
  bool caught_up = true;
  log.run([&](const wal::Record& record) {
    RecordReader reader(node_state.store.layout(), record.payload);
    const std::uint64_t lock = reader.header.lock;
    if (state::node_of(lock) != node || state::worker_of(lock) != worker) {
      throw InputError("the log given to worker {} of node {} is that of worker {} of node {}",
                       worker, node, state::worker_of(lock), state::node_of(lock));
    }
    open.apply(record.payload);
    while (const auto row = reader.next_row()) {
      if (row->node == node && !row->image.empty())
        caught_up = caught_up && has_row(node_state.store, *row, lock);
    }
  });
  return caught_up;
}

bool is_empty_log(wal::Scan log) {
  log.run([](const wal::Record& /*record*/) {});
  return log.records == 0;
}

/// Returns how tables and a log that has been read are from different times, or nothing.
std::string_view mismatch_of(const Store& store, const wal::Scan& log, std::size_t worker) {
  const std::optional<std::uint64_t> checkpoint = store.last_checkpoint(worker);
  if (checkpoint && *checkpoint < log.log.head_lsn)
    return "are an older copy: a log has had a later checkpoint";
  if (checkpoint && *checkpoint > log.end.lsn)
    return "have a checkpoint that a log does not reach, so a log is an older copy";
  return {};
}

}  // namespace

pmem::Survives survival_of(const Durability& durability, const Options& options) {
  if (durability.memory == nullptr || options.locks_in_dram) return pmem::Survives::kNothing;
  pmem::Survives least = durability.memory->medium().survives();
  for (const wal::Copies& log : durability.logs) least = std::min(least, wal::survives(log));
  // An HTM region changes rows before they are logged, and the caches may evict those at any time.
  // Emulated media are not trusted beyond a process, as nothing tells a restart from a power cut.
  const bool is_safe =
      least == pmem::Survives::kPowerLoss && (!options.rtm || has_eadr(*durability.memory));
  return is_safe ? least : std::min(least, pmem::Survives::kProcessCrash);
}

Opening opening_of_new(const NodeState& node_state, std::span<const std::uint64_t> log_ids) {
  const bool outlasts_power = node_state.survives == pmem::Survives::kPowerLoss;
  const bool stays_whole = outlasts_power && has_eadr(*node_state.store.memory());
  return {.logs = digest_of(log_ids),
          .state = stays_whole ? StoredHeader::kOpenWithEadr : this_boot(),
          .is_covered = outlasts_power && !stays_whole};
}

Opening examine_stored(NodeState& node_state, const Durability& durability) {
  const Options& options = node_state.options;
  const Store& store = node_state.store;
  const std::string& name = durability.memory->name();
  store.require_populated();
  const StoredHeader& stored = store.header();
  const int format = stored.format();

  std::vector<wal::Scan> logs;
  std::vector<std::uint64_t> log_ids;
  std::uint64_t log_epochs = 0;
  for (const wal::Copies& copies : durability.logs) {
    logs.emplace_back(
        copies, wal::ScanOptions{.overwrite = options.overwrite, .failover = durability.failover},
        Deadline::once_waiting(options.timeout));
    log_ids.push_back(logs.back().log.log_id);
    log_epochs += logs.back().log.epoch;
  }
  Opening next = opening_of_new(node_state, log_ids);
  next.may_be_torn = format == 1 || stored.may_be_torn != 0;
  const auto suspect = [&](std::string_view evidence) {
    if (!options.accept_torn_tables)
      throw TornTables("the tables in {} {}; {}", name, evidence, kRemedyForTornTables);
    next.may_be_torn = true;
  };

  if (format > 1 && stored.logs != next.logs) {
    if (!options.accept_torn_tables || std::ranges::none_of(logs, is_empty_log)) {
      throw InputError(
          "the tables in {} were created with other logs than these; give each worker the log that "
          "it had, in the same order. For one that is lost, give an empty log from "
          "wal::Writer::create(), and set accept_torn_tables",
          name);
    }
    next.may_be_torn = true;
  }
  const bool has_restarted = format > 1 && stored.state != StoredHeader::kClosed &&
                             stored.state != StoredHeader::kOpenWithEadr &&
                             stored.state != this_boot();
  if (has_restarted && (format < 3 || stored.is_covered == 0 || store.has_unlogged_peer())) {
    suspect(fmt::format(
        "were left open before this machine last started, or on another, so a power cut or a crash "
        "of the kernel may have torn them, and the logs cannot mend that, since {}",
        format < 3 ? "the tables have an earlier format"
        : stored.is_covered == 0
            ? "the node used RTM, or media that are not known to survive power loss"
            : "a node without a log has used them"));
  }
  next.was_cut = has_restarted || (format >= 3 && stored.awaits_redo != 0);
  // The tables will not wait for the other nodes' logs.
  next.may_be_torn |= next.was_cut && options.accept_torn_tables && options.nodes > 1;

  for (std::size_t worker = 0; worker < logs.size(); ++worker) {
    if (!has_caught_up_with(node_state, logs[worker], worker) && !next.was_cut) {
      suspect(fmt::format("lack rows that {} has committed, so they are torn or an older copy{}",
                          durability.logs[worker].front()->name(),
                          format > 1 ? "" : ", or that log is another store's"));
    }
    if (const std::string_view evidence = mismatch_of(store, logs[worker], worker);
        !evidence.empty())
      suspect(evidence);
  }
  if (format == 2 && stored.log_epochs != 0 && stored.log_epochs != log_epochs) {
    suspect(stored.log_epochs < log_epochs
                ? "are an older copy: their logs have been opened since"
                : "have been opened since their logs were, so a log is an older copy");
  }
  return next;
}

std::size_t logs_of_peers_to_redo(const NodeState& node_state) {
  const Options& options = node_state.options;
  return node_state.store.was_cut() && !options.accept_torn_tables
             ? (options.nodes - 1) * options.workers
             : 0;
}

}  // namespace hetbench::drtm
