#include "workloads/txn/checks.hpp"

#include <algorithm>
#include <numeric>

namespace hetbench::txn {

void check_invariants(Group& group, std::span<const Balances> terms, Outcome& outcome) {
  std::vector<std::string> own_names;
  std::vector<std::uint64_t> own_values;
  for (const Balances& balances : terms) {
    for (const auto& [name, value] : balances) {
      own_names.push_back(name);
      own_values.push_back(value);
    }
  }
  const auto names = group.all_gather_lists(own_names);
  const auto values = group.all_gather_vectors(own_values);
  Balances total;
  for (std::size_t rank = 0; rank < group.size(); ++rank) {
    for (std::size_t i = 0; i < names[rank].size(); ++i) total[names[rank][i]] += values[rank][i];
  }
  std::erase_if(total, [](const auto& balance) { return balance.second == 0; });
  for (const auto& broken : total)
    outcome.notes.insert(fmt::format("This does not hold: {}.", broken.first));
  outcome.checks[kConsistent] = total.empty();
}

void check_history(Rank& rank, const Protocol& protocol, std::uint64_t commits, Outcome& outcome) {
  History history;
  for (std::size_t thread = 0; thread < rank.cpus.size(); ++thread)
    std::ranges::copy(protocol.history(thread), std::back_inserter(history));
  const std::vector<std::uint64_t> all_commits = rank.group.all_gather_values(commits);
  std::vector<History> all = rank.group.all_gather_vectors(std::exchange(history, {}));
  if (rank.index() != 0) return;
  for (History& theirs : all)
    std::ranges::copy(std::exchange(theirs, {}), std::back_inserter(history));

  // A history that leaves transactions out would pass for want of evidence.
  const std::uint64_t calls = std::reduce(all_commits.begin(), all_commits.end());
  const std::uint64_t recorded = std::ranges::count_if(
      history, [](const Operation& operation) { return operation.starts_transaction != 0; });
  const std::optional<std::string> anomaly =
      recorded < calls ? fmt::format(
                             "the protocol recorded only {} transactions for {} committed "
                             "calls, so its history proves nothing",
                             recorded, calls)
                       : find_anomaly(history);
  if (anomaly) outcome.notes.insert(fmt::format("Not serializable: {}.", *anomaly));
  outcome.checks[kSerializable] = !anomaly;
}

}  // namespace hetbench::txn
