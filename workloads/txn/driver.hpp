#pragma once

#include "workloads/txn/benchmark.hpp"

namespace hetbench::txn {

enum class HistoryCheck : std::uint8_t { kOff, kOn };

/// Returns the metrics that run_case() reports for every protocol.
std::vector<Metric> common_metrics();

/// Collective. Loads a new node, drives it through the warm-up and the timed part, and checks it.
Outcome run_case(Rank& rank, fabric::Fabric& fabric, const Params& params,
                 const WorkloadType& workload_type, const ProtocolType& protocol_type,
                 HistoryCheck history_check);

}  // namespace hetbench::txn
