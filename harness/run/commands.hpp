#pragma once

#include "harness/command/ledger.hpp"
#include "harness/command/rows.hpp"
#include "harness/launch/command_job.hpp"
#include "harness/run/resume.hpp"
#include "harness/store/run_directory.hpp"

namespace hetbench::harness::run {

/// Holds what a command's ranks have printed in one case, and what was found in it.
struct CommandResult {
  std::string fault;
  /// The programs were only ended from outside, so any fault of the job says more.
  bool is_secondary = false;
  std::string transcript;
  std::vector<command::Row> rows;
  store::Fingerprints programs;
  store::Fingerprints inputs;
  command::Usage usage;
};

/// Does for a run whatever its suites' commands need beyond any other benchmark.
class CommandCases {
 public:
  /// `catalog` must have the commands of the manifest's plan. Both must outlive it.
  CommandCases(const Catalog& catalog, store::Manifest& manifest);

  [[nodiscard]] const plan::Command* find(const std::string& benchmark) const;

  /// Learns which programs made the records that a resumed run keeps. If `are_here`, throws
  /// InputError unless this host still has the same.
  void learn_programs(const std::filesystem::path& run, const Reruns& reruns, bool are_here);

  [[nodiscard]] command::Assignment assignment(const std::string& benchmark,
                                               const cluster::Cluster& cluster,
                                               const std::vector<std::string>& hosts) const;

  /// Reads the output, and gives rank 0's report the metrics and checks. Returns nothing if no
  /// program ran. Any thread may call it.
  std::optional<CommandResult> read(const plan::Case& what,
                                    std::vector<launch::RankResult>& ranks) const;

  /// Completes the record, and stores it or its rows with the output. Returns what it has stored.
  /// Only one thread at a time may call it.
  std::vector<store::Record> store(CommandResult result, std::size_t index, store::Record& record,
                                   store::RunDirectory& directory);

  /// Ends a run's work, by storing the plan with the rows that its readers have found as cases.
  void list_rows(store::RunDirectory& directory);

 private:
  void judge(const plan::Command& command, const plan::Case& what, const command::Printed& printed,
             CommandResult& result, Outcome& outcome) const;
  void admit(const CommandResult& result, store::Record& record, store::RunDirectory& directory);

  const Catalog& catalog_;
  store::Manifest& manifest_;
  std::map<std::string, plan::Command> commands_;
  command::Ledger ledger_;
};

}  // namespace hetbench::harness::run
