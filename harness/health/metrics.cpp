// This file chooses the metrics that places are judged by, and merges the comparisons by each.

#include <algorithm>

#include <hetbench/error.hpp>

#include "core/names.hpp"
#include "harness/health/judge.hpp"

namespace hetbench::harness::health {
namespace {

/// A few unlucky operations decide these, so they vary far more than a median or a mean does.
bool is_tail_metric(const store::Series& series) {
  const auto is_of_tail = [](const std::string& word) {
    static const std::set<std::string> tail_words = {"max", "tail",  "jitter",
                                                     "std", "stdev", "stddev"};
    return word.starts_with("p9") || word == "p100" || tail_words.contains(word);
  };
  return series.better == Better::kLower &&
         std::ranges::any_of(split(series.name, '_'), is_of_tail);
}

bool has_imports(const store::Manifest& manifest) {
  return std::ranges::any_of(manifest.invocations, [](const store::Invocation& invocation) {
    return invocation.command.size() > 1 && invocation.command[1] == "import";
  });
}

/// Keeps the first finding of each place, and none that a rail or a host already stands for.
void name_places_once(std::vector<Outlier>& outliers) {
  std::set<Params> in_rails, named;
  std::set<std::string> hosts;
  std::vector<Outlier> kept;
  for (Outlier& outlier : outliers) {
    bool is_new = named.insert(outlier.place).second;
    if (outlier.extent == Extent::kRail) {
      const std::size_t known = in_rails.size();
      in_rails.insert(outlier.members.begin(), outlier.members.end());
      is_new = in_rails.size() > known;
    }
    if (!is_new) continue;
    if (outlier.is_in_one_host()) hosts.insert(name_in(outlier.place, "host"));
    kept.push_back(std::move(outlier));
  }
  for (const Params& member : in_rails) hosts.insert(name_in(member, "host"));
  std::erase_if(kept, [&](const Outlier& outlier) {
    if (outlier.extent != Extent::kOnePlace) return false;
    if (outlier.place.find("peer") == nullptr) {
      return outlier.symptom == Symptom::kSlow && in_rails.contains(outlier.place);
    }
    return hosts.contains(name_in(outlier.place, "host")) ||
           hosts.contains(name_in(outlier.place, "peer"));
  });
  outliers = std::move(kept);
}

/// Adds what a further metric leaves in doubt. Metrics often move together, so a cause that is
/// already given is not repeated.
void add_doubts_of(const PlaceComparison& comparison, PlaceComparison& merged) {
  for (const Doubt& doubt : comparison.doubts) {
    if (std::ranges::count(merged.doubts, doubt.cause, &Doubt::cause) > 0) continue;
    Doubt& added = merged.doubts.emplace_back(doubt);
    added.text = fmt::format("by {}, {}{}", comparison.metric.name, doubt.cases > 0 ? "cases " : "",
                             doubt.text);
    added.cases = 0;
  }
}

}  // namespace

std::vector<JudgedMetric> metrics_to_judge(const store::Manifest& manifest, const Entries& cases) {
  const auto& headline = manifest.declaration(cases.front()->first.benchmark).headline;
  std::vector<JudgedMetric> metrics;
  std::set<std::string_view> seen, coarse;
  for (const store::RunSummary::Entry* entry : cases) {
    for (const store::Measured& measured : entry->second.measured) {
      for (const store::Series& series : measured.metrics) {
        if (series.step > 0) coarse.insert(series.name);
        if (series.better == Better::kNeither || !seen.insert(series.name).second) continue;
        metrics.push_back({series.name, series.unit, series.better, is_tail_metric(series)});
      }
    }
  }
  // One step of the clock would look like a large difference.
  std::erase_if(metrics, [&](const JudgedMetric& metric) { return coarse.contains(metric.name); });
  if (metrics.empty()) return {JudgedMetric{}};
  const auto rank = [&](const JudgedMetric& metric) {
    return std::ranges::find(headline, metric.name) - headline.begin();
  };
  std::ranges::stable_sort(metrics, {}, rank);
  if (!has_imports(manifest)) {
    const auto rest = std::ranges::find(metrics, std::ssize(headline), rank);
    metrics.erase(std::max(rest, metrics.begin() + 1), metrics.end());
  }
  std::ranges::stable_sort(metrics, {}, &JudgedMetric::is_tail);
  // If there are only tails, one must serve as the main metric.
  metrics.front().is_tail = false;
  return metrics;
}

PlaceComparison merge_metrics(std::vector<PlaceComparison> comparisons) {
  // The metric that judges most places leads, so that their order does not decide the result.
  const auto lead =
      std::ranges::max_element(comparisons, {}, [](const PlaceComparison& comparison) {
        return std::tuple(!comparison.metric.is_tail, comparison.judged(),
                          comparison.typical.has_value());
      });
  std::rotate(comparisons.begin(), lead, lead + 1);
  PlaceComparison merged = comparisons.front();
  merged.outliers.clear();
  for (PlaceComparison& comparison : comparisons) {
    const bool leads = &comparison == &comparisons.front();
    if (!leads && !comparison.typical) continue;
    for (Outlier& outlier : comparison.outliers) {
      const bool is_slow = outlier.symptom == Symptom::kSlow;
      if (comparison.metric.is_tail && (!is_slow || outlier.value <= kTailFactor * outlier.usual)) {
        continue;
      }
      outlier.metric = comparison.metric;
      merged.outliers.push_back(std::move(outlier));
    }
    if (!leads && !comparison.metric.is_tail) add_doubts_of(comparison, merged);
    if (!comparison.typical) continue;
    const bool covers = comparison.judged() > 0 && comparison.judged() >= merged.judged() &&
                        comparison.factor <= kMostUsefulFactor;
    merged.standards.push_back({comparison.metric, *comparison.typical, comparison.factor, covers});
  }
  if (comparisons.size() > 1) name_places_once(merged.outliers);
  return merged;
}

}  // namespace hetbench::harness::health
