#include "systems/drtm/bench/report.hpp"

#include "sdk/pmem_setup.hpp"

namespace hetbench::drtm::bench {

void Tally::merge(const Tally& other) {
  latency.merge(other.latency);
  committed += other.committed;
  committed_first += other.committed_first;
  rolled_back += other.rolled_back;
  distributed += other.distributed;
  last_end = std::max(last_end, other.last_end);
  stats += other.stats;
}

std::vector<Metric> transaction_metrics() {
  const auto ratio = [](const char* name, Better better, const char* help) {
    return Metric{name, Unit::kOne, better, Combine::kMean, help};
  };
  return {
      {"throughput", Unit::kOpsPerSecond, Better::kHigher, Combine::kSum,
       "Committed transactions, of the whole mix"},
      {"latency", Unit::kSeconds, Better::kLower, Combine::kDistribution,
       "From start to commit, with all retries"},
      ratio("abort_rate", Better::kLower, "Share of the attempts that had to be repeated"),
      ratio("fallback_rate", Better::kLower,
            "For each transaction, how often it gave up on RTM or on optimism"),
      ratio("distributed_share", Better::kNeither,
            "Of the committed, those that used another rank"),
      ratio("rollback_share", Better::kNeither, "Of all, those that the workload rolled back"),
      ratio("round_trips_per_op", Better::kLower,
            "That a transaction waited for, without the log's; not for calvin"),
      ratio("reads_per_lookup", Better::kLower,
            "Buckets read, or calls made, to find a remote row"),
      ratio("leased_share", Better::kNeither,
            "Of the remote rows that drtm only read, those that it leased and did not lock"),
      ratio("lease_abort_rate", Better::kLower, "Share of the attempts whose lease lapsed"),
      ratio("lease_wait_rate", Better::kLower, "Share of the attempts that a lease held up"),
      ratio("capacity_abort_rate", Better::kLower, "Share of the RTM regions that overflowed"),
      ratio("conflict_abort_rate", Better::kLower, "Share of the RTM regions that met a conflict"),
      {"log_bytes_per_op", Unit::kBytes, Better::kLower, Combine::kMean,
       "For each committed transaction"},
      {"clock_skew", Unit::kSeconds, Better::kNeither, Combine::kMean,
       "The most by which two ranks' clocks can have differed at the start"},
      {"load_time", Unit::kSeconds, Better::kNeither, Combine::kMean,
       "For a rank to make and fill its tables"},
      durable_metric()};
}

void report(const Tally& tally, double seconds, Outcome& outcome) {
  const auto ratio = [&](const char* metric, std::uint64_t part, std::uint64_t whole) {
    if (whole > 0) outcome.metrics[metric] = static_cast<double>(part) / static_cast<double>(whole);
  };
  const Stats& stats = tally.stats;
  const std::uint64_t ended = tally.committed + tally.rolled_back;
  outcome.metrics["throughput"] = static_cast<double>(tally.committed) / seconds;
  outcome.distributions["latency"] = tally.latency;
  ratio("abort_rate", stats.aborts, stats.attempts);
  ratio("fallback_rate", stats.fallbacks, ended);
  ratio("distributed_share", tally.distributed, tally.committed);
  ratio("rollback_share", tally.rolled_back, ended);
  ratio("round_trips_per_op", stats.round_trips, ended);
  ratio("reads_per_lookup", stats.bucket_reads, stats.lookups);
  ratio("leased_share", stats.leased_reads, stats.remote_reads);
  ratio("lease_abort_rate", stats.lapsed_leases, stats.attempts);
  ratio("lease_wait_rate", stats.blocked_by_lease, stats.attempts);
  ratio("capacity_abort_rate", stats.regions.capacities, stats.regions.attempts);
  ratio("conflict_abort_rate", stats.regions.conflicts, stats.regions.attempts);
  if (stats.logged_bytes > 0) ratio("log_bytes_per_op", stats.logged_bytes, tally.committed);
}

}  // namespace hetbench::drtm::bench
