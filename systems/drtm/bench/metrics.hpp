#pragma once

#include <hetbench/drtm.hpp>

namespace hetbench::drtm::bench {

/// Returns the metrics that DrTM, occ and calvin have beyond those of every protocol.
std::vector<Metric> node_metrics();
/// Sets those that follow from the workers' counts.
void report_stats(Protocol protocol, const Stats& stats, const txn::Totals& totals,
                  Outcome& outcome);

}  // namespace hetbench::drtm::bench
