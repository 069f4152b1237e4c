#include "systems/drtm/bench/metrics.hpp"

#include <hetbench/setup.hpp>

namespace hetbench::drtm::bench {

std::vector<Metric> node_metrics() {
  const auto ratio = [](const char* name, Better better, const char* help) {
    return Metric{name, Unit::kOne, better, Combine::kMean, help};
  };
  return {
      ratio("fallback_rate", Better::kLower,
            "How often a transaction gave up on RTM or on optimism"),
      ratio(
          "round_trips_per_op", Better::kLower,
          "Round trips that a transaction waited for, without the log's; not measured for calvin"),
      ratio("reads_per_lookup", Better::kLower,
            "Buckets read, or calls made, to find a remote row"),
      ratio("leased_share", Better::kNeither,
            "Share of the remote read set that drtm leased and did not lock"),
      ratio("lease_abort_rate", Better::kLower, "Share of the attempts whose lease lapsed"),
      ratio("lease_wait_rate", Better::kLower, "Share of the attempts that a lease held up"),
      ratio("capacity_abort_rate", Better::kLower, "Share of the RTM regions that overflowed"),
      ratio("conflict_abort_rate", Better::kLower, "Share of the RTM regions that met a conflict"),
      {"log_bytes_per_op", Unit::kBytes, Better::kLower, Combine::kMean,
       "Bytes logged for each committed transaction"},
      {"clock_skew", Unit::kSeconds, Better::kNeither, Combine::kMean,
       "The most by which two ranks' clocks can have differed at the start"},
      {"load_time", Unit::kSeconds, Better::kNeither, Combine::kMean,
       "Time for a rank to make and fill its tables"},
      durable_metric()};
}

void report_stats(Protocol protocol, const Stats& stats, const txn::Totals& totals,
                  Outcome& outcome) {
  const auto ratio = [&](const char* metric, std::uint64_t part, std::uint64_t whole) {
    if (whole > 0) outcome.metrics[metric] = static_cast<double>(part) / static_cast<double>(whole);
  };
  const std::uint64_t ended = totals.committed + totals.rolled_back;
  ratio("abort_rate", stats.aborts, stats.attempts);
  ratio("fallback_rate", stats.fallbacks, ended);
  if (protocol != Protocol::kCalvin) ratio("round_trips_per_op", stats.round_trips, ended);
  ratio("reads_per_lookup", stats.bucket_reads, stats.lookups);
  ratio("leased_share", stats.leased_reads, stats.remote_reads);
  ratio("lease_abort_rate", stats.lapsed_leases, stats.attempts);
  ratio("lease_wait_rate", stats.blocked_by_lease, stats.attempts);
  ratio("capacity_abort_rate", stats.htm_capacity_aborts, stats.htm_attempts);
  ratio("conflict_abort_rate", stats.htm_conflict_aborts, stats.htm_attempts);
  if (stats.logged_bytes > 0) ratio("log_bytes_per_op", stats.logged_bytes, totals.committed);
}

}  // namespace hetbench::drtm::bench
