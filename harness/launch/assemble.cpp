#include <algorithm>

#include "core/names.hpp"
#include "harness/launch/job.hpp"
#include "harness/sampling/gpu_metrics.hpp"

namespace hetbench::harness::launch {
namespace {

std::string rank_name(const std::vector<RankResult>& ranks, std::size_t index) {
  const bool one_host = std::ranges::count(ranks, ranks[0].host, &RankResult::host) ==
                        static_cast<std::ptrdiff_t>(ranks.size());
  if (one_host || ranks[index].host.empty()) return fmt::format("rank {}", index);
  return fmt::format("rank {} on {}", index, ranks[index].host);
}

std::string join_some(std::vector<std::string> causes) {
  constexpr std::size_t kMost = 4;
  if (const std::size_t count = causes.size(); count > kMost) {
    causes.resize(kMost);
    causes.push_back(fmt::format("and {} more", count - kMost));
  }
  return join(causes, "; ");
}

/// A benchmark says what a check found in the detail `fault`, or in one that ends in `_fault`.
std::string evidence_in(const Outcome& outcome) {
  std::vector<std::string> found;
  for (const auto& [key, text] : outcome.details) {
    if (key == "fault" || key.ends_with("_fault")) found.push_back(text);
  }
  return found.empty() ? "" : fmt::format(" ({})", join(found, "; "));
}

void judge_checks(const Benchmark& benchmark, const std::vector<RankResult>& ranks,
                  store::Record& record) {
  std::vector<std::string> causes;
  for (std::size_t index = 0; index < ranks.size(); ++index) {
    const Outcome& outcome = ranks[index].report->outcome;
    for (const auto& [name, held] : outcome.checks) {
      record.checks.try_emplace(name, true).first->second &= held;
      if (std::ranges::count(benchmark.checks, name, &Check::name) == 0) {
        causes.push_back(fmt::format("the benchmark does not declare the check '{}'", name));
      } else if (!held) {
        causes.push_back(fmt::format("{}: the check {} failed{}", rank_name(ranks, index), name,
                                     evidence_in(outcome)));
      }
    }
  }
  if (record.checks.empty()) causes.emplace_back("the benchmark made no check of its work");
  if (!causes.empty()) record.fail(join_some(causes));
}

void add_conditions(const Report& report, store::Record& record) {
  const Conditions& conditions = report.conditions;
  if (!conditions.backends.empty()) {
    record.fidelity = record.backends.empty() ? conditions.fidelity
                                              : std::max(record.fidelity, conditions.fidelity);
  }
  for (const auto& [kind, name] : conditions.backends) {
    std::string& named = record.backends[kind];
    // A rank may itself have used several.
    for (const std::string& part : split(name, '+')) {
      if (std::ranges::count(split(named, '+'), part) == 0)
        named += (named.empty() ? "" : "+") + part;
    }
  }
  record.notes.insert(conditions.notes.begin(), conditions.notes.end());
  record.oversubscribed |= report.oversubscribed;
}

void note_sharing(const std::vector<RankResult>& ranks, store::Record& record) {
  std::map<std::pair<std::string, std::string>, int> users;  // The key is a host and a port.
  int most = 0;
  for (const RankResult& rank : ranks) {
    if (!rank.report) continue;
    const std::vector<std::string>& ports = rank.report->ports;
    for (const std::string& port : std::set(ports.begin(), ports.end())) {
      most = std::max(most, ++users[{rank.host, port}]);
    }
  }
  std::set<std::string> shared;
  for (const auto& [place, count] : users) {
    if (count > 1) shared.insert(place.second);
  }
  if (shared.empty()) return;
  record.notes.insert(
      fmt::format("Up to {} ranks of a host share an adapter, and its bandwidth: {}.", most,
                  join_some({shared.begin(), shared.end()})));
}

/// A rank that is not busy has no figure to lose with its core, but a stop holds up its peers.
void mark_lost_cores(const CoreLoss& loss, const RankDemand& demand, store::RankRecord& rank,
                     store::Record& record) {
  if (loss.stopped) {
    record.oversubscribed = true;
    record.notes.insert(
        "A rank was stopped and continued while it was timed, so its case is marked "
        "oversubscribed. To measure it again: run --rerun oversubscribed=true.");
  } else if (demand.busy && loss.matters()) {
    rank.details["lost_core"] = fmt::format("{:.0f}%", 100 * loss.lost / loss.watched);
    if (record.oversubscribed) return;
    record.oversubscribed = true;
    record.notes.insert(
        "Other work took a core from a thread while it was timed, so its case is marked "
        "oversubscribed. To measure it again on idle cores: run --rerun oversubscribed=true.");
  }
}

}  // namespace

// Faults come first, since the errors of other ranks are usually their consequence. So are errors
// beside a skip: a rank that skips leaves its peers without a partner.
void set_status_from_ranks(const std::vector<RankResult>& ranks, store::Record& record) {
  std::vector<std::string> faults;
  std::vector<std::string> errors;
  std::optional<std::string> skip;
  for (std::size_t index = 0; index < ranks.size(); ++index) {
    const RankResult& rank = ranks[index];
    if (!rank.fault.empty()) faults.push_back(rank_name(ranks, index) + " " + rank.fault);
    if (!rank.report || rank.report->status == store::Status::kOk) continue;
    if (rank.report->status == store::Status::kFailed) {
      errors.push_back(rank_name(ranks, index) + ": " + rank.report->reason);
    } else if (!skip) {
      skip = rank.report->reason;
    }
  }
  if (!ranks[0].job_fault.empty()) faults.push_back(ranks[0].job_fault);
  if (skip && faults.empty()) {
    record.skip(*skip);
  } else if (!faults.empty() || !errors.empty()) {
    faults.insert(faults.end(), errors.begin(), errors.end());
    record.fail(join_some(faults));
  }
}

store::Record assemble_record(const Benchmark& benchmark, const plan::Case& what,
                              const std::vector<RankResult>& ranks) {
  store::Record record{static_cast<const plan::CaseKey&>(what)};
  const Demand demand = benchmark.demand(what.params);
  for (std::size_t index = 0; index < ranks.size(); ++index) {
    const RankResult& result = ranks[index];
    store::RankRecord& rank = record.ranks.emplace_back(store::RankRecord{
        .host = result.host, .pid = result.pid, .role = demand.ranks.at(index).role});
    if (!result.report) continue;
    rank.cores = result.report->cpus;
    rank.adapter = result.report->conditions.adapter;
    rank.gpu = result.report->conditions.gpu;
    rank.numa = result.report->numa;
    rank.distance = result.report->distance;
    rank.details = result.report->outcome.details;
    rank.counters = result.report->counters;
    for (const auto& [load, seconds] : result.report->reference) {
      record.reference[load] = std::max(record.reference[load], seconds);
    }
    add_conditions(*result.report, record);
    if (!result.report->counted) continue;
    for (const gpu_state::Load& load : result.report->counted->gpus) {
      record.gpu_loads.emplace_back(load).host = result.host;
    }
  }
  note_sharing(ranks, record);
  set_status_from_ranks(ranks, record);
  if (record.status == store::Status::kOk) judge_checks(benchmark, ranks, record);
  if (record.status != store::Status::kOk) return record;

  for (std::size_t index = 0; index < ranks.size(); ++index) {
    mark_lost_cores(ranks[index].report->loss, demand.ranks[index], record.ranks[index], record);
  }
  if (const std::string fault = combine_outcomes(benchmark, ranks, record); !fault.empty()) {
    record.fail(fault);
    return record;
  }
  add_counter_metrics(benchmark, ranks, record);
  add_cpu_metrics(benchmark, ranks, record);
  sampling::add_gpu_metrics(benchmark, record);
  return record;
}

}  // namespace hetbench::harness::launch
