#include "harness/run/commands.hpp"

#include <algorithm>

#include <hetbench/error.hpp>

#include "core/names.hpp"
#include "harness/command/watched_files.hpp"
#include "harness/import/streams.hpp"

namespace hetbench::harness::run {
namespace {

/// Holds the execution of one rank.
struct Process : command::Execution {
  std::size_t rank = 0;
  std::string host;
  bool is_server = false;
};

std::vector<Process> take_processes(const plan::Command& command,
                                    std::vector<launch::RankResult>& ranks) {
  std::vector<Process> processes;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    std::optional<launch::Report>& report = ranks[rank].report;
    if (!report || report->execution.empty()) continue;
    const Process& process = processes.emplace_back(
        Process{command::decode_execution(std::exchange(report->execution, {})), rank,
                ranks[rank].host, command.server && rank > 0});
    Outcome& outcome = report->outcome;
    outcome.details["wall_time"] = fmt::format("{:.6f} s", process.until - process.from);
    outcome.details["cpu_time"] = fmt::format("{:.6f} s", process.usage.cpu_time);
    if (process.left_processes)
      report->conditions.notes.insert(
          "The program left processes behind at its exit, and they were ended.");
  }
  return processes;
}

/// Returns the line that the suite rejects, or else the last ones, where most programs give the
/// cause of a failure.
std::string last_words(const plan::Command& command, const Process& process) {
  if (const auto line = command::rejected_line(command, {process.output, process.errors}))
    return ". It printed: " + printable(*line);
  constexpr std::size_t kMost = 240;
  std::string_view text = trim(trim(process.errors).empty() ? process.output : process.errors);
  if (text.size() > kMost) {
    text.remove_prefix(text.size() - kMost);
    text.remove_prefix(text.find('\n') + 1);
  }
  std::vector<std::string> lines = split(import::plain_text(text), '\n');
  std::erase_if(
      lines, [](const std::string& line) { return line.find_first_not_of("-=#*+") == line.npos; });
  if (lines.size() > 3) lines.erase(lines.begin(), lines.end() - 3);
  return lines.empty() ? "" : ". It last printed: " + printable(join(lines, " | "));
}

/// A server's fault comes first, since that is what its client then suffers from.
void find_fault(const plan::Command& command, const std::vector<Process>& processes,
                const std::vector<launch::RankResult>& ranks, CommandResult& result) {
  const Process& worst = *std::ranges::min_element(processes, {}, [](const Process& process) {
    return std::tuple(process.fault.empty(), process.is_victim, !process.is_server);
  });
  if (worst.fault.empty()) return;
  const bool spans_hosts = ranks.front().host != ranks.back().host;
  const bool is_alone = !spans_hosts && (ranks.size() == 1 || processes.back().is_server);
  result.fault =
      is_alone ? ""
               : fmt::format("rank {}{}: ", worst.rank, spans_hosts ? " on " + worst.host : "");
  result.fault += worst.fault + last_words(command, worst);
  result.is_secondary = worst.is_victim;
}

void merge_files(const Process& process, const store::Fingerprints& own, store::Fingerprints& all,
                 std::string& fault) {
  for (const auto& [name, fingerprint] : own) {
    std::string& known = all.try_emplace(name, fingerprint).first->second;
    if (fingerprint == command::kWritten) known = fingerprint;
    if (known == fingerprint || known == command::kWritten || !fault.empty()) continue;
    fault = fmt::format("{} on {} differs from that of rank 0; copy one to every host", name,
                        process.host);
  }
}

/// The standard output of the first process comes first and unchanged, so that other tools can read
/// the file.
std::string transcript_of(const std::vector<Process>& processes) {
  std::string text;
  for (const Process& process : processes) {
    const std::string who = process.is_server ? "the server" : fmt::format("rank {}", process.rank);
    for (const std::string* stream : {&process.output, &process.errors}) {
      if (stream->empty()) continue;
      if (process.rank > 0 || stream == &process.errors) {
        text += fmt::format("{}==> standard {} of {} on {} <==\n", text.empty() ? "" : "\n",
                            stream == &process.output ? "output" : "error", who, process.host);
      }
      text += *stream;
    }
  }
  return text;
}

command::Printed printed_by_clients(const std::vector<Process>& processes) {
  if (processes.size() == 1) return {processes.front().output, processes.front().errors};
  std::string output, errors;
  for (const Process& process : processes) {
    if (process.is_server) continue;
    for (const auto& [all, own] : {std::pair{&output, &process.output}, {&errors, &process.errors}})
      all->append(all->empty() || all->ends_with('\n') ? "" : "\n").append(*own);
  }
  return {output, errors};
}

void add_usage(const command::Usage& usage, std::vector<store::Measurement>& metrics) {
  for (const store::Measurement& counted :
       {store::Measurement{"cpu_time", usage.cpu_time, Unit::kSeconds},
        {"page_faults", usage.page_faults},
        {"context_switches", usage.context_switches}}) {
    if (std::ranges::count(metrics, counted.name, &store::Measurement::name) == 0)
      metrics.push_back(counted);
  }
}

}  // namespace

CommandCases::CommandCases(const Catalog& catalog, store::Manifest& manifest)
    : catalog_(catalog), manifest_(manifest) {
  for (const auto& [name, source] : manifest.plan.commands)
    commands_.emplace(name, plan::read_command(source));
}

const plan::Command* CommandCases::find(const std::string& benchmark) const {
  const auto found = commands_.find(benchmark);
  return found == commands_.end() ? nullptr : &found->second;
}

void CommandCases::learn_programs(const std::filesystem::path& run, const Reruns& reruns,
                                  bool are_here) {
  if (commands_.empty()) return;
  store::for_each_record(run, [&](store::Record& record) {
    if (find(record.benchmark) != nullptr && reruns.keeps(record)) ledger_.add(record);
  });
  for (const auto& [name, command] : commands_) {
    const std::string difference = are_here ? ledger_.difference_here(command) : "";
    if (difference.empty()) continue;
    throw InputError(
        "since the run began, {}, so new records would not repeat the old ones; restore it, start "
        "a new run, or measure all of that command again with --rerun benchmark={}",
        difference, name);
  }
}

command::Assignment CommandCases::assignment(const std::string& benchmark,
                                             const cluster::Cluster& cluster,
                                             const std::vector<std::string>& hosts) const {
  command::Assignment assignment{commands_.at(benchmark).source};
  for (const std::string& host : hosts) {
    if (assignment.hosts.empty() || assignment.hosts.back().name != host)
      assignment.hosts.push_back({host, 0, cluster.adapter_of(host)});
    ++assignment.hosts.back().ranks;
  }
  return assignment;
}

void CommandCases::judge(const plan::Command& command, const plan::Case& what,
                         const command::Printed& printed, CommandResult& result,
                         Outcome& outcome) const {
  if (!command.expected.empty() || !command.rejected.empty()) {
    result.fault = command::broken_expectation(command, printed);
    outcome.checks[plan::kOutputExpected] = result.fault.empty();
    if (!result.fault.empty()) return;
  }
  try {
    command::find_metrics(command, what.params, printed, outcome);
    if (!command.reader.empty())
      result.rows = command::read_rows(catalog_, command.reader, what, printed);
  } catch (const InputError& error) {
    result.fault = error.what();
  }
}

std::optional<CommandResult> CommandCases::read(const plan::Case& what,
                                                std::vector<launch::RankResult>& ranks) const {
  const plan::Command* command = find(what.benchmark);
  if (command == nullptr) return std::nullopt;
  const std::vector<Process> processes = take_processes(*command, ranks);
  if (processes.empty()) return std::nullopt;
  CommandResult result{.transcript = transcript_of(processes)};
  find_fault(*command, processes, ranks, result);
  const bool has_exited_cleanly = result.fault.empty();
  double seconds = 0;
  for (const Process& process : processes) {
    merge_files(process, process.programs, result.programs, result.fault);
    merge_files(process, process.inputs, result.inputs, result.fault);
    if (process.is_server) continue;
    seconds = std::max(seconds, process.until - process.from);
    result.usage.cpu_time += process.usage.cpu_time;
    result.usage.page_faults += process.usage.page_faults;
    result.usage.context_switches += process.usage.context_switches;
  }
  store::Record of_job;
  launch::set_status_from_ranks(ranks, of_job);
  if (of_job.status != store::Status::kOk) {
    if (result.is_secondary) result.fault.clear();
    if (!ranks.front().log.empty())
      result.transcript += "\n==> the harness <==\n" + ranks.front().log;
    return result;
  }
  launch::Report& report = ranks.front().report.value();
  Outcome& outcome = report.outcome;
  outcome.checks[plan::kExitedCleanly] = has_exited_cleanly;
  if (command->metrics.empty()) outcome.metrics[plan::kWallTime] = seconds;
  if (result.fault.empty()) judge(*command, what, printed_by_clients(processes), result, outcome);
  report.conditions.notes.merge(outcome.notes);
  return result;
}

void CommandCases::admit(const CommandResult& result, store::Record& record,
                         store::RunDirectory& directory) {
  for (const store::Fingerprints* files : {&result.programs, &result.inputs}) {
    const std::string difference = ledger_.difference(record, *files);
    if (difference.empty()) continue;
    return record.fail(fmt::format(
        "during the run, {}; restore it and use --resume, or start a new run", difference));
  }
  try {
    // A run that is killed later must still be able to show these rows.
    if (!result.rows.empty() &&
        command::declare_rows(manifest_.benchmarks.at(record.benchmark),
                              commands_.at(record.benchmark).reader, result.rows)) {
      directory.replace("run.json", store::to_text(manifest_));
    }
  } catch (const InputError& error) {
    return record.fail(error.what());
  }
  ledger_.add(record);
}

std::vector<store::Record> CommandCases::store(CommandResult result, std::size_t index,
                                               store::Record& record,
                                               store::RunDirectory& directory) {
  record.programs = result.programs;
  record.inputs = result.inputs;
  if (!result.fault.empty()) record.fail(result.fault);
  if (record.status == store::Status::kOk) admit(result, record, directory);
  const bool is_measured = record.status == store::Status::kOk;
  if (!is_measured) {
    record.metrics.clear();
    for (store::RankRecord& rank : record.ranks) rank.metrics.clear();
    result.transcript += fmt::format("\n==> the case failed <==\n{}\n", record.reason);
  } else if (!manifest_.plan.counters.empty()) {
    add_usage(result.usage, record.metrics);
  }
  if (!result.transcript.empty()) {
    record.ranks.front().log = directory.save_log(
        fmt::format("{}-case{}-repetition{}", record.benchmark, index, record.repetition),
        result.transcript);
  }
  if (!is_measured || result.rows.empty()) {
    directory.append(record);
    return {record};
  }
  std::vector<store::Record> rows;
  rows.reserve(result.rows.size());
  for (const command::Row& row : result.rows) rows.push_back(command::record_of_row(record, row));
  directory.append(rows);
  return rows;
}

void CommandCases::list_rows(store::RunDirectory& directory) {
  const auto has_reader = [](const auto& entry) { return !entry.second.reader.empty(); };
  if (std::ranges::none_of(commands_, has_reader)) return;
  command::list_rows(catalog_, directory.path(), manifest_.plan);
  directory.replace("run.json", store::to_text(manifest_));
}

}  // namespace hetbench::harness::run
