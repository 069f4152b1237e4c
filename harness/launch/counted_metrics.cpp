#include <algorithm>

#include "core/host_list.hpp"
#include "harness/launch/job.hpp"

namespace hetbench::harness::launch {
namespace {

void add_counted(const Benchmark& benchmark, const counters::CounterMetric& metric,
                 const counters::Counts& counts, std::vector<store::Measurement>& metrics) {
  const std::optional<double> value = metric.value_in(counts);
  // They count the whole host, so neither direction is the benchmark's merit.
  if (value && benchmark.find_metric(metric.name) == nullptr) {
    metrics.push_back({metric.name, *value, metric.unit, Better::kNeither});
  }
}

}  // namespace

void add_counter_metrics(const Benchmark& benchmark, const std::vector<RankResult>& ranks,
                         store::Record& record) {
  counters::Counts sums;
  std::map<std::string, std::size_t> hosts_with;
  std::map<std::string, std::vector<std::string>> hosts_noting;
  std::size_t hosts = 0;
  for (std::size_t index = 0; index < ranks.size(); ++index) {
    const std::optional<sampling::HostCounts>& counted = ranks[index].report->counted;
    if (!counted) continue;
    ++hosts;
    for (const auto& [tool, version] : counted->versions) {
      record.ranks[index].details[tool + "_version"] = version;
    }
    for (const auto& [name, count] : counted->counts) {
      sums[name] += count;
      ++hosts_with[name];
    }
    for (const std::string& note : counted->notes) hosts_noting[note].push_back(ranks[index].host);
    for (const counters::CounterMetric& metric : counters::counter_metrics()) {
      add_counted(benchmark, metric, counted->counts, record.ranks[index].metrics);
    }
  }
  for (const counters::CounterMetric& metric : counters::counter_metrics()) {
    // A sum would take a host that has no count for one that counted nothing.
    if (metric.is_rate() && sums.contains(metric.name) && hosts_with[metric.name] < hosts) {
      record.notes.insert("Traffic that only some hosts counted is in their ranks' metrics alone.");
    } else {
      add_counted(benchmark, metric, sums, record.metrics);
    }
  }
  for (const auto& [note, where] : hosts_noting) {
    record.notes.insert(where.size() == hosts ? note : compress_hosts(where) + ": " + note);
  }
}

}  // namespace hetbench::harness::launch
