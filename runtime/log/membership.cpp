// Which copies recovery may trust. A copy does not learn that it has been dropped, so something
// else must show that those at hand have every acknowledged record.
#include <algorithm>

#include "runtime/log/scan.hpp"

namespace hetbench::wal {

void Scan::merge_superblocks() {
  for (const CopyState& state : states) {
    if (!state.superblock) continue;
    const Superblock& own = *state.superblock;
    log.epoch = std::max(log.epoch, own.epoch);
    log.generation = std::max(log.generation, own.generation);
    log.reported_epoch = std::max(log.reported_epoch, own.reported_epoch);
    log.lease_ms = std::max(log.lease_ms, own.lease_ms);
    if (own.configuration.epoch <= log.configuration.epoch) continue;
    log.configuration = own.configuration;
    log.rule = own.rule;
  }
}

std::optional<Configuration> Scan::filed_configuration(const Failover& failover) {
  if (failover.configuration_directory.empty()) return std::nullopt;
  const std::optional<Configuration>& filed =
      files.emplace(failover.configuration_directory, log.log_id).latest();
  if (!filed) return std::nullopt;
  log.epoch = std::max(log.epoch, filed->epoch);
  // The log has since been written without this directory.
  if (filed->epoch < log.reported_epoch ||
      (filed->epoch < log.configuration.epoch && log.rule != Rule::kDirectory))
    return std::nullopt;
  const bool has_member = std::ranges::any_of(states, [&](const CopyState& state) {
    return state.superblock && filed->includes(state.superblock->copy_id);
  });
  if (has_member) {
    log.rule = Rule::kDirectory;
    return filed;
  }
  if (failover.missing_copies == MissingCopies::kLostWithRecords) return std::nullopt;
  throw InputError(
      "the writer went on without {}{}, as {} shows; add a copy that it kept. To give up what only "
      "those have, set failover.missing_copies to kLostWithRecords",
      copies_.front()->name(), copies_.size() > 1 ? " and the other copies given" : "",
      failover.configuration_directory);
}

void Scan::choose_configuration(const std::optional<Configuration>& given) {
  if (given && given->epoch < log.reported_epoch) {
    throw InputError(
        "the configuration given is of epoch {}, and a writer has reported one of epoch {}; give "
        "the latest",
        given->epoch, log.reported_epoch);
  }
  if (given) {
    log.configuration = *given;
    log.epoch = std::max(log.epoch, given->epoch);
    return;
  }
  for (std::size_t i = 0; i < states.size(); ++i) {
    if (!states[i].superblock) continue;
    const Configuration& own = states[i].superblock->configuration;
    const auto in_latest = [&](std::uint64_t member) { return log.configuration.includes(member); };
    if (own.size == 0 || std::ranges::any_of(std::span(own.members).first(own.size), in_latest))
      continue;
    throw InputError(
        "{} has been recovered apart from the other copies, so either side may have acknowledged "
        "records; leave one side out, or give the configuration that was reported last",
        copies_[i]->name());
  }
}

std::size_t Scan::choose_members() {
  log.acknowledged = 0;
  std::vector<std::uint64_t> present;
  for (std::size_t i = 0; i < states.size(); ++i) {
    if (!states[i].superblock) continue;
    const Superblock& own = *states[i].superblock;
    // A log that has no configuration yet has no records either.
    states[i].member = log.configuration.size == 0 || log.configuration.includes(own.copy_id);
    if (!states[i].member) continue;
    if (std::ranges::count(present, own.copy_id) > 0) {
      throw InputError("{} is the same copy as another of those given; leave it out, or empty it",
                       copies_[i]->name());
    }
    if (present.empty() || own.head_lsn > log.head_lsn) {
      log.head_lsn = own.head_lsn;
      log.head_link = own.head_link;
    }
    log.acknowledged = std::max(log.acknowledged, own.acknowledged);
    present.push_back(own.copy_id);
  }
  if (present.empty()) {
    throw InputError(
        "no copy given was a member in epoch {}, so each may lack acknowledged records; add one "
        "that was",
        log.configuration.epoch);
  }
  return present.size();
}

void Scan::require_enough(std::size_t present, const std::optional<Failover>& failover) const {
  const std::size_t all = log.configuration.size;
  if (present >= all) return;
  const std::string shortage = fmt::format("only {} of the log's {} copies are here", present, all);
  if (!failover) {
    throw InputError(
        "{}, and the writer may have gone on without them; add the rest, or give the configuration "
        "that it reported last",
        shortage);
  }
  // A configuration that was never reported may not have reached all of its members, and the others
  // may since have formed a majority of the one before.
  const bool has_majority_rule =
      log.rule == Rule::kMajority && log.reported_epoch == log.configuration.epoch;
  if (has_majority_rule && 2 * present > all) return;
  const bool has_all_records =
      log.rule == Rule::kProgram || (has_majority_rule && 2 * present == all);
  if (failover->missing_copies >=
      (has_all_records ? MissingCopies::kLost : MissingCopies::kLostWithRecords))
    return;
  if (has_all_records) {
    throw InputError(
        "{}, and the others may be in use; add them. If they are lost for good and their writer "
        "has stopped, set failover.missing_copies to kLost",
        shortage);
  }
  throw InputError(
      "{}, and the writer may have gone on without them; add the rest{}. To give up what only "
      "those have, set failover.missing_copies to kLostWithRecords",
      shortage,
      log.rule == Rule::kDirectory ? ", or set failover.configuration_directory as it was" : "");
}

}  // namespace hetbench::wal
