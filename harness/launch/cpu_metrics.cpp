#include <algorithm>

#include "core/host_list.hpp"
#include "harness/launch/job.hpp"

namespace hetbench::harness::launch {
namespace {

/// Without a count of its own, a rank is taken at its word for its throughput.
double operations_of(const Benchmark& benchmark, const Report& report) {
  const Outcome& outcome = report.outcome;
  const Metric* rate = benchmark.find_metric("throughput");
  if (outcome.operations > 0 || rate == nullptr || rate->unit != Unit::kOpsPerSecond ||
      !outcome.metrics.contains(rate->name))
    return outcome.operations;
  return outcome.metrics.at(rate->name) *
         (outcome.window ? outcome.window->seconds() : report.cpu->seconds);
}

void add_ratios(const Benchmark& benchmark, counters::Counts totals,
                const counters::Counts::value_type& divisor,
                std::vector<store::Measurement>& metrics) {
  totals.insert(divisor);
  for (const counters::CounterMetric& metric : counters::cpu_metrics()) {
    const std::optional<double> value = metric.value_in(totals);
    if (value && benchmark.find_metric(metric.name) == nullptr)
      metrics.push_back({metric.name, *value, metric.unit, Better::kNeither});
  }
}

}  // namespace

void add_cpu_metrics(const Benchmark& benchmark, const std::vector<RankResult>& ranks,
                     store::Record& record) {
  counters::Counts sums;
  std::map<std::string, std::size_t> ranks_with;
  std::map<std::string, std::vector<std::string>> hosts_noting;
  std::size_t timed = 0;
  double operations = 0, seconds = 0;
  for (const RankResult& rank : ranks) {
    if (!rank.report->cpu) return;
    const counters::CpuCounts& own = *rank.report->cpu;
    for (const std::string& note : own.notes) hosts_noting[note].push_back(rank.host);
    if (own.totals.empty()) continue;
    ++timed;
    operations += operations_of(benchmark, *rank.report);
    seconds = std::max(seconds, own.seconds);
    for (const auto& [name, total] : own.totals) {
      sums[name] += total;
      ++ranks_with[name];
    }
  }
  for (auto& [note, hosts] : hosts_noting) {
    const std::set<std::string> distinct(hosts.begin(), hosts.end());
    const bool is_general = std::ranges::all_of(
        ranks, [&](const RankResult& rank) { return distinct.contains(rank.host); });
    record.notes.insert(is_general ? note
                                   : compress_hosts(std::vector(distinct.begin(), distinct.end())) +
                                         ": " + note);
  }
  if (timed == 0) {
    record.notes.insert("No counters from perf: the benchmark marks no timed part.");
    return;
  }
  if (timed < ranks.size())
    record.notes.insert("Only the ranks that mark a timed part are counted.");
  if (operations == 0)
    record.notes.insert("The benchmark counts no operations, so the CPU's counts are per second.");
  // A sum would take a rank that has no count for one that counted nothing.
  std::erase_if(sums, [&](const auto& sum) { return ranks_with[sum.first] < timed; });
  const counters::Counts::value_type divisor =
      operations > 0 ? std::pair("operations", operations) : std::pair("seconds", seconds);
  add_ratios(benchmark, sums, divisor, record.metrics);
  for (std::size_t index = 0; index < ranks.size(); ++index)
    add_ratios(benchmark, ranks[index].report->cpu->totals, divisor, record.ranks[index].metrics);
}

}  // namespace hetbench::harness::launch
