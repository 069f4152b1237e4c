#include "workloads/txn/call_breakdown.hpp"

#include <algorithm>

namespace hetbench::txn {

void CallTimes::merge(const CallTimes& other) {
  latencies.resize(std::max(latencies.size(), other.latencies.size()));
  for (std::size_t i = 0; i < other.latencies.size(); ++i) latencies[i].merge(other.latencies[i]);
  phases.merge(other.phases);
}

void CallTimes::report(const Schema& schema, std::span<const std::string> transactions,
                       Outcome& outcome) const {
  for (std::size_t procedure = 0; procedure < latencies.size(); ++procedure) {
    const std::string& name = schema.procedures[procedure].name;
    if (latencies[procedure].count() > 0 && std::ranges::count(transactions, name) > 0)
      outcome.distributions[name + "_latency"] = latencies[procedure];
  }
  phases.report(outcome);
}

}  // namespace hetbench::txn
