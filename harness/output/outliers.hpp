#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/output/table.hpp"
#include "harness/store/run_directory.hpp"
#include "harness/store/summary.hpp"

namespace hetbench::harness {

/// Earlier is graver.
enum class Flaw { kFailed, kSkipped, kAbsent, kBackend, kRate, kSetting, kSlow };
inline constexpr std::array<std::string_view, 7> kFlawNames = {
    "failed", "skipped", "absent", "backend", "rate", "setting", "slow"};

struct JudgedMetric {
  std::string name;
  Unit unit = Unit::kOne;
  Better better = Better::kNeither;
  bool is_tail = false;  ///< A high percentile, a maximum or a deviation.
};

/// A tail names a place only if it is more than this many times worse than usual.
inline constexpr double kTailFactor = 2;

/// A rail is the device of one name in many hosts. A split is two groups of hosts whose links to
/// each other are slow.
enum class Extent { kRail, kSplit, kOnePlace };

struct Outlier {
  /// `host`, and `peer`, `adapter` or `gpu`; a group has `hosts`. In a rail or a split the hosts
  /// are Slurm host lists.
  Params place;
  Flaw flaw = Flaw::kSlow;
  double value = 0;    ///< If `has_ratio`.
  double usual = 0;    ///< What `value` is held against.
  std::string detail;  ///< The reason, back ends, rates or settings; if slow, a reservation.
  /// For a host that pairs gave away: with how many of its peers it had this flaw. For a rail: in
  /// how many of its hosts.
  std::size_t bad_peers = 0;
  std::size_t peers = 0;
  Extent extent = Extent::kOnePlace;
  std::vector<Params> members;  ///< The places that a rail stands for.
  JudgedMetric metric;          ///< `value` and `usual` are in this metric.

  [[nodiscard]] bool has_ratio() const { return flaw == Flaw::kSlow || flaw == Flaw::kSetting; }
  [[nodiscard]] bool is_in_one_host() const {
    return extent == Extent::kOnePlace && place.find("host") != nullptr &&
           place.find("peer") == nullptr;
  }
};

/// "bandwidth -52%EXTENT: 712 MB/s against 1.47 GB/s"
std::string describe_ratio(const Outlier& outlier, std::string_view extent);

/// Something that a comparison could not judge.
struct Doubt {
  enum class Cause {
    kNotRun,
    kUnmeasured,
    kNoMetric,
    kAlone,
    kNoise,
    kUnsteady,
    kFaster,
    kRail,
    kSplit,
    kSetting
  };

  Cause cause = Cause::kNotRun;
  std::size_t cases = 0;  ///< That it leaves unjudged; none if it is about them as a whole.
  std::string text;       ///< Follows "Not judged: ", and the number of cases if there is one.
  /// Follows `text`. Doubts with the same text are told once, with the example of most weight.
  std::string example;
  double weight = 0;
};
inline constexpr std::array<std::string_view, 10> kDoubtNames = {
    "not run",  "unmeasured", "no metric", "alone", "noise",
    "unsteady", "faster",     "rail",      "split", "setting"};

/// A comparison that names only what is more than this many times worse has judged nobody healthy.
inline constexpr double kMostUsefulFactor = 1.5;

/// What like places were held to in one metric.
struct MetricStandard {
  JudgedMetric metric;
  double typical = 0;
  double factor = 1;
  bool covers = false;  ///< It was fine enough to judge all the places that count as judged.
};

/// The verdict on cases that differ only in their place.
struct PlaceComparison {
  std::string benchmark;
  Params shared;
  std::size_t places = 0;
  Params device;         ///< The adapter or GPU, if the places are those of one name.
  std::string backends;  ///< Of most places.
  JudgedMetric metric;   ///< The one that judged most places, which `typical` and `factor` are of.
  std::optional<double> typical;
  double factor = 1;  ///< How many times worse than typical any one place must be to be named.
  std::vector<Outlier> outliers;
  std::vector<Doubt> doubts;
  std::vector<MetricStandard> standards;  ///< Of every metric, the leading one first.

  /// How many of the places were found either healthy or flawed.
  [[nodiscard]] std::size_t judged() const;
};

/// Time grows with the number of cases, but for sorting them.
std::vector<PlaceComparison> find_outliers(const RunSummary& summary);

/// The hosts that are outliers or hold one, as a Slurm host list. A bad link, group, rail or split
/// blames no host, and neither does an odd setting or an absent device, which may be meant.
std::string hosts_to_exclude(const std::vector<PlaceComparison>& comparisons);

/// A row for each outlier, the gravest first, and without `all` only the first few. Empty for a run
/// without places.
TextTable outlier_table(const RunSummary& summary, const std::vector<PlaceComparison>& comparisons,
                        bool all);

/// Writes outliers.json, for the heat map, if the run has places.
void save_outliers(RunDirectory& directory, const RunSummary& summary);

}  // namespace hetbench::harness
