#include <algorithm>

#include "core/clock_step.hpp"
#include "core/host_list.hpp"
#include "harness/launch/job.hpp"

namespace hetbench::harness::launch {
namespace {

/// Holds one rank's part in one metric.
struct Contribution {
  std::optional<double> value;
  const Histogram* samples = nullptr;
  double clock_step = 0;
  double weight = 1;
};

/// Returns the time from the first start to the last end among the ranks that gave `metric` and a
/// window. Hosts share no clock, but they start together, so among them the longest counts.
double common_seconds(const std::string& metric, const std::vector<RankResult>& ranks) {
  std::map<std::string_view, Window> by_host;
  double longest = 0;
  for (const RankResult& rank : ranks) {
    const Outcome& outcome = rank.report->outcome;
    if (!outcome.window || !outcome.metrics.contains(metric)) continue;
    Window& all = by_host.try_emplace(rank.host, *outcome.window).first->second;
    all = {std::min(all.from, outcome.window->from), std::max(all.until, outcome.window->until)};
    longest = std::max(longest, all.seconds());
  }
  return longest;
}

std::vector<Contribution> contributions_to(const Metric& metric,
                                           const std::vector<RankResult>& ranks) {
  // Ranks that take turns each see the whole of a link, so the sum of their own rates would beat
  // it.
  const bool is_summed_rate =
      metric.combine == Combine::kSum && to_string(metric.unit).ends_with("/s");
  const double common = is_summed_rate ? common_seconds(metric.name, ranks) : 0;
  std::vector<Contribution> contributions;
  for (const RankResult& rank : ranks) {
    const Outcome& outcome = rank.report->outcome;
    Contribution& own = contributions.emplace_back(Contribution{.clock_step = outcome.clock_step});
    if (metric.combine == Combine::kPerOperation) own.weight = outcome.operations;
    if (const auto found = outcome.metrics.find(metric.name); found != outcome.metrics.end()) {
      own.value =
          found->second * (common > 0 && outcome.window ? outcome.window->seconds() / common : 1);
    }
    if (const auto found = outcome.distributions.find(metric.name);
        found != outcome.distributions.end()) {
      own.samples = &found->second;
    }
  }
  return contributions;
}

/// Returns the merged distribution, if there is one.
std::optional<Histogram> add_metric(const Metric& metric,
                                    std::span<const Contribution> contributions,
                                    std::vector<store::Measurement>& metrics) {
  std::optional<Histogram> merged;
  double sum = 0;
  double weights = 0;
  double step = 0;
  for (const Contribution& contribution : contributions) {
    if (contribution.value) {
      sum += *contribution.value * contribution.weight;
      weights += contribution.weight;
    }
    if (contribution.samples != nullptr && contribution.samples->count() > 0) {
      if (!merged) merged.emplace();
      merged->merge(*contribution.samples);
      step = std::max(step, contribution.clock_step);
    }
  }
  if (weights > 0) {
    metrics.push_back({metric.name, metric.combine == Combine::kSum ? sum : sum / weights,
                       metric.unit, metric.better});
  }
  if (!merged) return merged;
  for (const auto& [name, value] : summarize_distribution(metric.name, *merged)) {
    // A sample is as often rounded up as down, so the mean is finer than the step.
    const bool coarse = !name.ends_with("_mean") && is_few_clock_steps(value, step);
    metrics.push_back({name, value, metric.unit, metric.better, coarse ? step : 0});
  }
  return merged;
}

/// Returns false if the ranks' intervals differ. A rank whose timeline ends early adds nothing
/// after that.
bool add_timeline(const Metric& metric, const std::vector<RankResult>& ranks,
                  store::Record& record) {
  for (const RankResult& rank : ranks) {
    const Outcome& outcome = rank.report->outcome;
    const auto own = outcome.timelines.find(metric.name);
    if (own == outcome.timelines.end() || own->second.values.empty()) continue;
    const auto& [interval, values] = own->second;
    Timeline& sum =
        record.timelines.try_emplace(metric.name, store::StoredTimeline{{interval}, metric.unit})
            .first->second;
    if (sum.interval != interval) return false;
    sum.values.resize(std::max(sum.values.size(), values.size()));
    for (std::size_t i = 0; i < values.size(); ++i) sum.values[i] += values[i];
  }
  return true;
}

void add_counted(const Benchmark& benchmark, const counters::CounterMetric& metric,
                 const counters::Counts& counts, std::vector<store::Measurement>& metrics) {
  const std::optional<double> value = metric.value_in(counts);
  // They count the whole host, so neither direction is the benchmark's merit.
  if (value && benchmark.find_metric(metric.name) == nullptr) {
    metrics.push_back({metric.name, *value, metric.unit, Better::kNeither});
  }
}

}  // namespace

std::string combine_outcomes(const Benchmark& benchmark, const std::vector<RankResult>& ranks,
                             store::Record& record) {
  for (const Metric& metric : benchmark.metrics) {
    if (add_timeline(metric, ranks, record)) continue;
    record.timelines.clear();
    return fmt::format("the ranks' timelines of {} differ in interval", metric.name);
  }
  for (const Metric& metric : benchmark.metrics) {
    const std::vector<Contribution> contributions = contributions_to(metric, ranks);
    if (std::optional<Histogram> merged = add_metric(metric, contributions, record.metrics)) {
      record.histograms.emplace(metric.name, std::move(*merged));
    }
    for (std::size_t index = 0; index < ranks.size(); ++index) {
      add_metric(metric, std::span(contributions).subspan(index, 1), record.ranks[index].metrics);
    }
  }
  if (record.metrics.empty()) return "the benchmark reported no metric";
  if (std::ranges::any_of(record.metrics,
                          [](const store::Measurement& metric) { return metric.step > 0; })) {
    record.notes.insert(
        "Some percentiles (~ in the terminal) are under ten steps of the clock, and may be off by "
        "a step. Means are not, so they come first.");
  }
  for (const RankResult& rank : ranks) {
    record.tables.insert(rank.report->outcome.tables.begin(), rank.report->outcome.tables.end());
  }
  return {};
}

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
