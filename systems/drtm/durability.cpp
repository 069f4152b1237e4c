#include "systems/drtm/durability.hpp"

#include <algorithm>
#include <numeric>

#include <hetbench/detail/posix.hpp>

#include "runtime/log/scan.hpp"
#include "systems/drtm/engine/log_record.hpp"
#include "systems/drtm/sabotage.hpp"

namespace hetbench::drtm {
namespace {

constexpr std::string_view kRemedyForTornTables =
    "nothing has been changed, so restore all nodes from a copy that was closed, create them again "
    "with overwrite, or set accept_torn_tables to copy out what is left";

/// Returns the value of Provenance::state for tables that are open during this boot.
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
  return hash | Provenance::kBootBit;
}

std::uint64_t digest_of(std::span<const std::uint64_t> log_ids) {
  return std::accumulate(log_ids.begin(), log_ids.end(), std::uint64_t{0},
                         [](std::uint64_t digest, std::uint64_t id) { return mix(digest, id); });
}

/// A logged row stays locked until it has been installed, and its version never falls. So whole
/// tables show either the lock or that version at least.
bool has_rows_of(Store& store, const LoggedTransaction& logged, std::size_t node) {
  return std::ranges::all_of(logged.rows, [&](const LoggedTransaction::Row& row) {
    if (row.node != node || row.image.empty()) return true;
    const Table& table = store.table(row.table);
    const Entry& entry = table.entry(row.entry);
    const std::uint64_t logged_version = row.image[offsetof(Image, version) / 8];
    return table.state(row.entry) == logged.lock || entry.handshake == logged.lock ||
           version::writes(entry.image.version) >= version::writes(logged_version);
  });
}

/// Returns whether the tables have every row of this node that the log has committed.
bool has_caught_up_with(NodeState& node_state, wal::Scan& log, std::size_t worker) {
  const std::size_t node = node_state.options.node;
  bool caught_up = true;
  log.run([&](const wal::Record& record) {
    const LoggedTransaction logged = decode_record(node_state.store.layout(), record.payload);
    if (state::node_of(logged.lock) != node || state::worker_of(logged.lock) != worker) {
      throw InputError("the log given to worker {} of node {} is that of worker {} of node {}",
                       worker, node, state::worker_of(logged.lock), state::node_of(logged.lock));
    }
    caught_up = caught_up && has_rows_of(node_state.store, logged, node);
  });
  return caught_up;
}

bool is_empty_log(wal::Scan log) {
  log.run([](const wal::Record& /*record*/) {});
  return log.records == 0;
}

}  // namespace

pmem::Survives survival_of(const Durability& durability, const Options& options) {
  if (durability.memory == nullptr || options.locks_in_dram) return pmem::Survives::kNothing;
  const pmem::Medium& medium = durability.memory->medium();
  // The rows are not flushed, so they last only where the caches are persistent too. A guest cannot
  // tell its own crash from its host's power cut, so eADR that is emulated does not count.
  const bool has_eadr = medium.domain == pmem::Domain::kCpuCache && !medium.emulated;
  pmem::Survives least =
      has_eadr ? medium.survives() : std::min(medium.survives(), pmem::Survives::kProcessCrash);
  for (const wal::Copies& log : durability.logs) least = std::min(least, wal::survives(log));
  return least;
}

Provenance provenance_of_new(const NodeState& node_state, std::span<const std::uint64_t> log_ids) {
  return {digest_of(log_ids), node_state.survives == pmem::Survives::kPowerLoss
                                  ? Provenance::kOpenWithEadr
                                  : this_boot()};
}

Provenance examine_stored(NodeState& node_state, const Durability& durability) {
  const Options& options = node_state.options;
  const std::string& name = durability.memory->name();
  node_state.store.require_populated();
  const std::optional<Provenance> stored = node_state.store.provenance();
  bool may_be_torn = !stored || stored->may_be_torn != 0;
  const auto suspect = [&](std::string_view evidence) {
    if (!options.accept_torn_tables)
      throw TornTables("the tables in {} {}; {}", name, evidence, kRemedyForTornTables);
    may_be_torn = true;
  };

  std::vector<wal::Scan> logs;
  std::vector<std::uint64_t> log_ids;
  std::uint64_t log_epochs = 0;
  for (const wal::Copies& copies : durability.logs) {
    logs.emplace_back(copies, wal::ScanOptions{.overwrite = options.overwrite},
                      Deadline::once_waiting(options.timeout));
    log_ids.push_back(logs.back().log.log_id);
    log_epochs += logs.back().log.epoch;
  }
  Provenance next = provenance_of_new(node_state, log_ids);
  const bool has_other_logs = stored && stored->logs != next.logs;
  if (has_other_logs) {
    if (!options.accept_torn_tables || std::ranges::none_of(logs, is_empty_log)) {
      throw InputError(
          "the tables in {} were created with other logs than these; give each worker the log that "
          "it had, in the same order. For one that is lost, give an empty log from "
          "wal::Writer::create(), and set accept_torn_tables",
          name);
    }
    may_be_torn = true;
  }
  if (stored && stored->state != Provenance::kClosed &&
      stored->state != Provenance::kOpenWithEadr && stored->state != this_boot()) {
    suspect(
        "were left open before this machine last started, or on another, so a power cut or a crash "
        "of the kernel may have torn them");
  }
  for (std::size_t worker = 0; worker < logs.size(); ++worker) {
    if (has_caught_up_with(node_state, logs[worker], worker)) continue;
    suspect(fmt::format("lack rows that {} has committed, so they are torn or an older copy{}",
                        durability.logs[worker].front()->name(),
                        stored ? "" : ", or that log is another store's"));
  }
  if (stored && stored->log_epochs != 0 && stored->log_epochs != log_epochs) {
    suspect(stored->log_epochs < log_epochs
                ? "are an older copy: their logs have been opened since"
                : "have been opened since their logs were, so a log is an older copy");
  }
  next.may_be_torn = may_be_torn ? 1 : 0;
  return next;
}

}  // namespace hetbench::drtm
