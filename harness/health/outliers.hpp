#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/store/summary.hpp"

namespace hetbench::harness::health {

/// Says what is wrong with a place. The graver symptoms come first.
enum class Symptom { kFailed, kSkipped, kAbsent, kBackend, kRate, kSetting, kSlow };
inline constexpr std::array<std::string_view, 7> kSymptomNames = {
    "failed", "skipped", "absent", "backend", "rate", "setting", "slow"};

struct JudgedMetric {
  std::string name;
  Unit unit = Unit::kOne;
  Better better = Better::kNeither;
  bool is_tail = false;  ///< A tail is a high percentile, a maximum or a deviation.
};

/// A tail names a place only if it is more than this many times worse than usual.
inline constexpr double kTailFactor = 2;

/// A rail is the device of one name in many hosts. A split is two groups of hosts whose links to
/// each other are slow.
enum class Extent { kRail, kSplit, kOnePlace };

struct Outlier {
  /// The place has `host`, and perhaps `peer`, `adapter` or `gpu`; a group has `hosts`. In a rail
  /// or a split the hosts are Slurm host lists.
  Params place;
  Symptom symptom = Symptom::kSlow;
  double value = 0;  ///< The value is set only if has_ratio() holds.
  double usual = 0;  ///< This is what `value` is held against.
  /// This gives the reason, back ends, rates or settings, or for a slow place a caveat.
  std::string detail;
  /// For a host that was found through its pairs, these count the peers with which it had the
  /// symptom, and all its peers. For a rail they count hosts.
  std::size_t bad_peers = 0;
  std::size_t peers = 0;
  Extent extent = Extent::kOnePlace;
  std::vector<Params> members;  ///< A rail stands for these places.
  JudgedMetric metric;          ///< `value` and `usual` are in this metric.

  [[nodiscard]] bool has_ratio() const {
    return symptom == Symptom::kSlow || symptom == Symptom::kSetting;
  }
  [[nodiscard]] bool is_in_one_host() const {
    return extent == Extent::kOnePlace && place.find("host") != nullptr &&
           place.find("peer") == nullptr;
  }
};

/// Returns text such as "bandwidth -52%EXTENT: 712 MB/s against 1.47 GB/s".
std::string describe_ratio(const Outlier& outlier, std::string_view extent);

/// Describes something that a comparison could not judge.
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
  /// This many cases are left unjudged. It is 0 if the doubt is about them as a whole.
  std::size_t cases = 0;
  std::string text;  ///< The text follows "Not judged: ", and the number of cases if there is one.
  /// The example follows `text`. Doubts with the same text are told once, with the example of most
  /// weight.
  std::string example;
  double weight = 0;
};
inline constexpr std::array<std::string_view, 10> kDoubtNames = {
    "not run",  "unmeasured", "no metric", "alone", "noise",
    "unsteady", "faster",     "rail",      "split", "setting"};

/// A comparison that names only what is more than this many times worse has judged nobody healthy.
inline constexpr double kMostUsefulFactor = 1.5;

/// Says what like places were held to in one metric.
struct MetricStandard {
  JudgedMetric metric;
  double typical = 0;
  double factor = 1;
  /// The metric was precise enough to judge all the places that count as judged.
  bool covers = false;
};

/// Holds the result of comparing cases that differ only in their place.
struct PlaceComparison {
  std::string benchmark;
  Params shared;
  std::size_t places = 0;
  Params device;  ///< This is the adapter or GPU, if all the places have one of the same name.
  std::string backends;  ///< Most places ran on these back ends.
  JudgedMetric metric;   ///< This metric judged most places. `typical` and `factor` refer to it.
  std::optional<double> typical;
  double factor = 1;  ///< A place is named if it is this many times worse than typical.
  std::vector<Outlier> outliers;
  std::vector<Doubt> doubts;
  /// Every metric has a standard here, and the leading metric's comes first.
  std::vector<MetricStandard> standards;

  /// Counts the places that were found either healthy or faulty.
  [[nodiscard]] std::size_t judged() const;
};

/// The time is linear in the number of cases, apart from sorting them.
std::vector<PlaceComparison> find_outliers(const store::RunSummary& summary);

/// Returns the hosts that are outliers or hold one, as a Slurm host list. A bad link, group, rail
/// or split blames no host, and neither does an odd setting or an absent device, which may be
/// meant.
std::string hosts_to_exclude(const std::vector<PlaceComparison>& comparisons);

}  // namespace hetbench::harness::health
