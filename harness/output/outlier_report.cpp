// This file puts the outliers into words, and into outliers.json.
#include "harness/output/outlier_report.hpp"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include <hetbench/error.hpp>

#include "core/host_list.hpp"
#include "core/names.hpp"
#include "harness/health/places.hpp"

namespace hetbench::harness::output {
namespace {

constexpr std::size_t kMostOutliersListed = 20;
constexpr std::size_t kMostDoubtsListed = 8;
constexpr std::size_t kLongestDetail = 100;

struct Sighting {
  const health::PlaceComparison* comparison = nullptr;
  const health::Outlier* outlier = nullptr;
  std::size_t cases = 0;  // The place stands out in this many cases.

  /// Lower is graver. Hosts come before links, since they are what can be excluded.
  [[nodiscard]] std::tuple<health::Extent, bool, health::Symptom, double> order() const {
    const auto [low, high] = std::minmax(outlier->value, outlier->usual);
    return {outlier->extent, outlier->place.find("peer") != nullptr, outlier->symptom,
            outlier->has_ratio() && high > 0 ? low / high : 0};
  }
};

std::string kind_of_outlier(const health::Outlier& outlier) {
  if (outlier.extent == health::Extent::kOnePlace) return health::kind_of(outlier.place);
  return outlier.extent == health::Extent::kRail ? "rail" : "split";
}

/// Says among how many hosts or peers the symptom was seen, with a space before it.
std::string describe_extent(const health::Outlier& outlier) {
  if (outlier.extent == health::Extent::kSplit) return " between the groups";
  if (outlier.extent == health::Extent::kRail) {
    return fmt::format(" in {} of {} hosts", outlier.bad_peers, outlier.peers);
  }
  if (outlier.peers == 0) return "";
  return fmt::format(" with {} of {} peers", outlier.bad_peers, outlier.peers);
}

/// Returns the gravest case of each place.
std::vector<Sighting> gravest_sightings(const std::vector<health::PlaceComparison>& comparisons) {
  std::map<Params, Sighting> by_place;
  for (const health::PlaceComparison& comparison : comparisons) {
    for (const health::Outlier& outlier : comparison.outliers) {
      Sighting& known = by_place[outlier.place];
      const Sighting fresh{&comparison, &outlier, ++known.cases};
      if (known.cases == 1 || fresh.order() < known.order()) known = fresh;
    }
  }
  std::vector<Sighting> sightings;
  sightings.reserve(by_place.size());
  for (const auto& place : by_place) sightings.push_back(place.second);
  std::ranges::sort(sightings, [](const Sighting& a, const Sighting& b) {
    return a.order() != b.order() ? a.order() < b.order() : a.outlier->place < b.outlier->place;
  });
  return sightings;
}

/// Maps each benchmark to the parameters that tell its comparisons apart.
std::map<std::string, std::set<std::string>> telling_parameters(
    const std::vector<health::PlaceComparison>& comparisons) {
  std::map<std::string, const Params*> firsts;
  std::map<std::string, std::set<std::string>> telling;
  for (const health::PlaceComparison& comparison : comparisons) {
    const Params& first =
        *firsts.try_emplace(comparison.benchmark, &comparison.shared).first->second;
    for (const auto& [key, value] : comparison.shared) {
      const Value* other = first.find(key);
      if (other == nullptr || *other != value) telling[comparison.benchmark].insert(key);
    }
  }
  return telling;
}

/// Says what silence means: what was judged, and how bad a place could have been without being
/// named.
std::string describe_coverage(const std::vector<health::PlaceComparison>& comparisons) {
  std::size_t cases = 0;
  std::size_t judged = 0;
  std::vector<double> factors;
  std::set<std::string> metrics, tails;
  for (const health::PlaceComparison& comparison : comparisons) {
    cases += comparison.places;
    judged += comparison.judged();
    for (const health::MetricStandard& standard : comparison.standards) {
      if (!standard.covers) continue;
      (standard.metric.is_tail ? tails : metrics).insert(standard.metric.name);
      if (!standard.metric.is_tail) factors.push_back(standard.factor);
    }
  }
  std::string text = fmt::format("Judged {} of {} case{}", judged, cases, cases == 1 ? "" : "s");
  if (factors.empty()) return text + ".";
  const auto [least, most] = std::ranges::minmax(factors);
  const std::string low = fmt::format("{:.2f}", least);
  const std::string high = fmt::format("{:.2f}", most);
  const std::string by_tails =
      tails.empty()
          ? ""
          : fmt::format(", or {:g} times in {}", health::kTailFactor, fmt::join(tails, ", "));
  return text +
         fmt::format(
             ", by {}. A place is named from {} times worse than its like{}. A fault that all "
             "places share shows only against a baseline or limits.",
             fmt::join(metrics, ", "), low == high ? low : low + " to " + high, by_tails);
}

/// Returns a sentence for each reason, with the benchmarks that it concerns.
std::vector<std::string> describe_doubts(const std::vector<health::PlaceComparison>& comparisons) {
  struct Concerned {
    std::size_t cases = 0;
    std::set<std::string> benchmarks;
    const health::Doubt* weightiest = nullptr;
  };
  // A doubt about a rail comes first, since it may be a large fault.
  std::map<std::tuple<bool, health::Doubt::Cause, std::string>, Concerned> by_reason;
  for (const health::PlaceComparison& comparison : comparisons) {
    for (const health::Doubt& doubt : comparison.doubts) {
      Concerned& concerned = by_reason[{doubt.cases > 0, doubt.cause, doubt.text}];
      concerned.cases += doubt.cases;
      if (concerned.weightiest == nullptr || doubt.weight > concerned.weightiest->weight) {
        concerned.weightiest = &doubt;
      }
      concerned.benchmarks.insert(comparison.benchmark);
    }
  }
  std::vector<std::string> sentences;
  for (const auto& [reason, concerned] : by_reason) {
    const auto& [cases, benchmarks, doubt] = concerned;
    const std::string count =
        cases > 0 ? fmt::format("{} case{} ", cases, cases == 1 ? "" : "s") : "";
    sentences.push_back(fmt::format("{}{}{} ({})", count, doubt->text, doubt->example,
                                    fmt::join(benchmarks, ", ")));
  }
  return sentences;
}

Json comparison_to_json(const health::PlaceComparison& comparison) {
  Json json = {{"benchmark", comparison.benchmark},
               {"params", store::params_to_json(comparison.shared)},
               {"places", comparison.places},
               {"judged", comparison.judged()},
               {"doubts", Json::array()}};
  for (const health::Doubt& doubt : comparison.doubts) {
    json["doubts"].push_back(
        {{"cause", health::kDoubtNames.at(static_cast<std::size_t>(doubt.cause))},
         {"cases", doubt.cases},
         {"text", doubt.text + doubt.example}});
  }
  if (!std::ranges::empty(comparison.device))
    json["device"] = store::params_to_json(comparison.device);
  if (comparison.typical) {
    json["metric"] = comparison.metric.name;
    json["unit"] = to_string(comparison.metric.unit);
    json["typical"] = *comparison.typical;
    if (std::isfinite(comparison.factor)) json["factor"] = comparison.factor;
  }
  for (const health::MetricStandard& standard : comparison.standards) {
    if (standard.covers) json["covered"].push_back(standard.metric.name);
  }
  Json& outliers = json["outliers"] = Json::array();
  for (const health::Outlier& outlier : comparison.outliers) {
    Json& entry = outliers.emplace_back(
        Json{{"kind", kind_of_outlier(outlier)},
             {"place", store::params_to_json(outlier.place)},
             {"cause", health::kSymptomNames.at(static_cast<std::size_t>(outlier.symptom))},
             {"text", describe_symptom(comparison, outlier)}});
    if (outlier.has_ratio()) {
      entry["metric"] = outlier.metric.name;
      entry["value"] = outlier.value;
    }
    for (const Params& member : outlier.members)
      entry["members"].push_back(store::params_to_json(member));
  }
  return json;
}

}  // namespace

std::string describe_symptom(const health::PlaceComparison& comparison,
                             const health::Outlier& outlier) {
  const std::string extent = describe_extent(outlier);
  if (outlier.symptom == health::Symptom::kBackend) {
    return fmt::format("ran on {}{}, the rest on {}", outlier.detail, extent, comparison.backends);
  }
  if (outlier.symptom == health::Symptom::kRate) {
    return outlier.extent == health::Extent::kRail ? outlier.detail + "," + extent : outlier.detail;
  }
  if (outlier.symptom == health::Symptom::kAbsent) return outlier.detail;
  if (outlier.symptom == health::Symptom::kSetting) {
    return fmt::format("{}, with {}", health::describe_ratio(outlier, extent), outlier.detail);
  }
  if (outlier.symptom != health::Symptom::kSlow) {
    // The benchmark's table has the whole reason, so a long one is cut between words.
    const std::size_t cut = outlier.detail.find(' ', kLongestDetail);
    return fmt::format("{}{}: {}{}",
                       outlier.symptom == health::Symptom::kFailed ? "failed" : "skipped", extent,
                       outlier.detail.substr(0, cut), cut == std::string::npos ? "" : " ...");
  }
  return health::describe_ratio(outlier, extent) +
         (outlier.detail.empty() ? "" : " (" + outlier.detail + ")");
}

TextTable outlier_table(const store::RunSummary& summary,
                        const std::vector<health::PlaceComparison>& comparisons, Detail detail) {
  const bool all = detail == Detail::kAll;
  TextTable table{.title = "Outliers",
                  .columns = {{"kind"}, {"where"}, {"cases", true}, {"worst case"}, {"finding"}}};
  if (comparisons.empty()) return table;
  const std::vector<Sighting> sightings = gravest_sightings(comparisons);
  auto telling = telling_parameters(comparisons);
  const std::size_t listed = std::min(sightings.size(), all ? SIZE_MAX : kMostOutliersListed);
  for (const auto& [comparison, outlier, cases] : std::span(sightings).first(listed)) {
    Params setting;
    for (const std::string& key : telling[comparison->benchmark]) {
      if (const Value* value = comparison->shared.find(key)) setting.set(key, *value);
    }
    const std::string worst = comparison->benchmark + " " +
                              summary.manifest.declaration(comparison->benchmark).describe(setting);
    table.rows.push_back({kind_of_outlier(*outlier), health::describe_place(outlier->place),
                          std::to_string(cases), std::string(trim(worst)),
                          describe_symptom(*comparison, *outlier)});
  }
  if (listed < sightings.size()) {
    table.notes.push_back(fmt::format("{} more, which --all lists.", sightings.size() - listed));
  }
  const std::vector<std::string> doubts = describe_doubts(comparisons);
  const bool is_clear = sightings.empty() && doubts.empty();
  table.notes.push_back((is_clear ? "None. " : "") + describe_coverage(comparisons));
  const std::size_t told = std::min(doubts.size(), all ? SIZE_MAX : kMostDoubtsListed);
  for (const std::string& doubt : std::span(doubts).first(told)) {
    table.notes.push_back("Not judged: " + doubt + ".");
  }
  if (told < doubts.size()) {
    table.notes.push_back(
        fmt::format("Not judged for {} more reasons, which --all lists.", doubts.size() - told));
  }
  if (const std::string hosts = health::hosts_to_exclude(comparisons); !hosts.empty()) {
    table.command = "To go on without these hosts: --exclude " + shell_quoted(hosts);
  }
  return table;
}

void save_outliers(store::RunDirectory& directory, const store::RunSummary& summary) {
  const std::vector<health::PlaceComparison> comparisons = health::find_outliers(summary);
  if (comparisons.empty()) return;
  Json json = {{"format", store::kFormatVersion},
               {"records", summary.counts[0] + summary.counts[1] + summary.counts[2]},
               {"exclude", health::hosts_to_exclude(comparisons)},
               {"coverage", describe_coverage(comparisons)},
               {"not_judged", describe_doubts(comparisons)},
               {"comparisons", Json::array()}};
  for (const health::PlaceComparison& comparison : comparisons) {
    json["comparisons"].push_back(comparison_to_json(comparison));
  }
  directory.replace("outliers.json", store::dump(json, 1) + "\n");
}

}  // namespace hetbench::harness::output
