#include "harness/store/summary.hpp"

#include <algorithm>

#include "harness/store/run_directory.hpp"
#include "harness/store/statistics.hpp"

namespace hetbench::harness::store {
namespace {

/// Returns the element that `matches`, and adds it if there is none.
template <class T, class Predicate>
T& find_or_add(std::vector<T>& items, const Predicate& matches, T fresh) {
  const auto found = std::ranges::find_if(items, matches);
  return found != items.end() ? *found : items.emplace_back(std::move(fresh));
}

void add_measured(CaseSummary& summary, const Record& record, Sampling sampling) {
  const std::string backends = describe(record.backends);
  Measured& measured = find_or_add(
      summary.measured,
      [&](const Measured& m) { return m.backends == backends && m.fidelity == record.fidelity; },
      {backends, record.fidelity});
  for (const RankRecord& rank : record.ranks) {
    if (measured.repetitions == 0 && !rank.profile.empty())
      measured.profiles.push_back(rank.profile);
  }
  ++measured.repetitions;
  measured.oversubscribed |= record.oversubscribed;
  measured.metrics.reserve(record.metrics.size());
  for (const Measurement& metric : record.metrics)
    add_to_series(measured.metrics, metric, sampling);
}

void add_problem(CaseSummary& summary, const Record& record) {
  Problem& problem = find_or_add(
      summary.problems,
      [&](const Problem& p) { return p.status == record.status && p.reason == record.reason; },
      {record.status, record.reason});
  ++problem.repetitions;
  for (const RankRecord& rank : record.ranks) {
    if (problem.log.empty()) problem.log = rank.log;
  }
}

}  // namespace

void add_to_series(std::vector<Series>& all, const Measurement& metric, Sampling sampling) {
  const auto known = std::ranges::find(all, metric.name, &Series::name);
  Series& series = known != all.end()
                       ? *known
                       : all.emplace_back(Series{metric.name, metric.unit, metric.better});
  series.values.push_back(metric.value);
  series.step = std::max(series.step, metric.step);
  series.sampling = sampling;
}

const Series* Measured::find(std::string_view name) const {
  const auto found = std::ranges::find(metrics, name, &Series::name);
  return found == metrics.end() ? nullptr : &*found;
}

std::size_t RunSummary::missing() const {
  const std::size_t planned = manifest.plan.records();
  return planned - std::min(planned, counts[0] + counts[1] + counts[2]);
}

std::vector<std::vector<const RunSummary::Entry*>> RunSummary::by_benchmark() const {
  std::vector<std::vector<const Entry*>> groups;
  for (const Entry& entry : cases) {
    if (groups.empty() || groups.back().back()->first.benchmark != entry.first.benchmark) {
      groups.emplace_back();
    }
    groups.back().push_back(&entry);
  }
  const auto position = [](const Entry* entry) { return entry->second.position; };
  for (auto& group : groups) std::ranges::sort(group, {}, position);
  std::ranges::sort(groups, {}, [&](const auto& group) { return position(group.front()); });
  return groups;
}

RunSummary summarize(const std::filesystem::path& run,
                     const std::function<bool(const Record&)>& keeps) {
  RunSummary summary{run, read_manifest(run)};
  for (const plan::Case& planned : summary.manifest.plan.cases) {
    summary.cases.try_emplace(planned,
                              CaseSummary{.position = summary.cases.size(), .stop = planned.stop});
  }
  for_each_record(run, [&](Record& record) {
    if (keeps && !keeps(record)) return;
    ++summary.counts.at(static_cast<std::size_t>(record.status));
    CaseSummary& of_case =
        summary.cases.try_emplace(record, CaseSummary{summary.cases.size()}).first->second;
    of_case.elapsed += record.elapsed;
    summary.latest = std::max(summary.latest, record.time);
    if (record.status != Status::kOk) return add_problem(of_case, record);
    add_measured(of_case, record, sampling_of(summary.manifest.plan));
    lead_with_means(summary.manifest, record);
    summary.notes[record.benchmark].merge(record.notes);
  });
  return summary;
}

std::vector<Finding> derive_findings(const Catalog& catalog, const RunSummary& summary) {
  std::vector<Finding> findings;
  for (const auto& group : summary.by_benchmark()) {
    const Benchmark* benchmark = catalog.find(group.front()->first.benchmark);
    if (benchmark == nullptr || !benchmark->findings) continue;
    std::map<std::pair<std::string, Fidelity>, std::vector<Point>> comparable;
    for (const RunSummary::Entry* entry : group) {
      for (const Measured& measured : entry->second.measured) {
        Point& point = comparable[{measured.backends, measured.fidelity}].emplace_back();
        point.params = entry->first.params;
        point.backends = measured.backends;
        point.fidelity = measured.fidelity;
        for (const Series& series : measured.metrics) {
          point.metrics[series.name] = median(series.values);
          if (series.step > 0) point.coarse.insert(series.name);
        }
      }
    }
    for (const auto& [on, points] : comparable) {
      const std::string prefix = comparable.size() > 1 ? "With " + on.first + ": " : "";
      for (const std::string& text : benchmark->findings(points)) {
        findings.push_back({benchmark->name, on.second, prefix + text});
      }
    }
  }
  return findings;
}

}  // namespace hetbench::harness::store
