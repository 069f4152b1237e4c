#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/output/table.hpp"
#include "harness/store/run_directory.hpp"
#include "harness/store/summary.hpp"

namespace hetbench::harness {

/// Earlier is graver.
enum class Flaw { kFailed, kSkipped, kBackend, kRate, kSlow };
inline constexpr std::array<std::string_view, 5> kFlawNames = {"failed", "skipped", "backend",
                                                               "rate", "slow"};

/// A rail is the device of one name in many hosts. A split is two groups of hosts whose links to
/// each other are slow.
enum class Extent { kRail, kSplit, kOnePlace };

struct Outlier {
  /// `host`, and `peer`, `adapter` or `gpu`. In a rail or a split the hosts are Slurm host lists.
  Params place;
  Flaw flaw = Flaw::kSlow;
  double value = 0;    ///< If slow.
  double usual = 0;    ///< What `value` is held against.
  std::string detail;  ///< The reason, the back ends or the rates; if slow, a reservation.
  /// For a host that pairs gave away: with how many of its peers it had this flaw. For a rail: in
  /// how many of its hosts.
  std::size_t bad_peers = 0;
  std::size_t peers = 0;
  Extent extent = Extent::kOnePlace;
  std::vector<Params> members;  ///< The places that a rail stands for.

  [[nodiscard]] bool is_in_one_host() const {
    return extent == Extent::kOnePlace && place.find("peer") == nullptr;
  }
};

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
    kSplit
  };

  Cause cause = Cause::kNotRun;
  std::size_t cases = 0;  ///< That it leaves unjudged; none if it is about them as a whole.
  std::string text;       ///< Follows "Not judged: ", and the number of cases if there is one.
};
inline constexpr std::array<std::string_view, 9> kDoubtNames = {
    "not run", "unmeasured", "no metric", "alone", "noise", "unsteady", "faster", "rail", "split"};

/// A comparison that names only what is more than this many times worse has judged nobody healthy.
inline constexpr double kMostUsefulFactor = 1.5;

/// The verdict on cases that differ only in their place.
struct PlaceComparison {
  std::string benchmark;
  Params shared;
  std::size_t places = 0;
  Params device;         ///< The adapter or GPU, if the places are those of one name.
  std::string backends;  ///< Of most places.
  std::string metric;
  Unit unit = Unit::kOne;
  Better better = Better::kNeither;
  std::optional<double> typical;
  double factor = 1;  ///< How many times worse than typical any one place must be to be named.
  std::vector<Outlier> outliers;
  std::vector<Doubt> doubts;

  /// How many of the places were found either healthy or flawed.
  [[nodiscard]] std::size_t judged() const;
};

/// Time grows with the number of cases, but for sorting them.
std::vector<PlaceComparison> find_outliers(const RunSummary& summary);

/// The hosts that are outliers or hold one, as a Slurm host list. A bad link, rail or split
/// blames no host.
std::string hosts_to_exclude(const std::vector<PlaceComparison>& comparisons);

/// A row for each outlier, the gravest first, and without `all` only the first few. Empty for a run
/// without places.
TextTable outlier_table(const RunSummary& summary, const std::vector<PlaceComparison>& comparisons,
                        bool all);

/// Writes outliers.json, for the heat map, if the run has places.
void save_outliers(RunDirectory& directory, const RunSummary& summary);

}  // namespace hetbench::harness
