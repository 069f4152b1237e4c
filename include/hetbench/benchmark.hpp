#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include <hetbench/histogram.hpp>
#include <hetbench/parameter.hpp>
#include <hetbench/units.hpp>

namespace hetbench {

class Rank;

enum class Better { kLower, kHigher, kNeither };
inline constexpr std::array<std::string_view, 3> kBetterNames = {"lower", "higher", "neither"};

inline std::string_view to_string(Better better) {
  return kBetterNames.at(static_cast<std::size_t>(better));
}

/// How the ranks' values become the record's.
enum class Combine {
  kMean,
  kSum,
  kDistribution,  ///< Histograms are merged, and stored as NAME_mean, NAME_p50 and so on.
  kTimeline,      ///< A value for each interval of the timed part, summed over ranks.
};

struct Metric {
  std::string name;
  Unit unit = Unit::kOne;
  Better better = Better::kNeither;
  Combine combine = Combine::kMean;
  std::string help;
};

struct Check {
  std::string name;
  std::string help;
};

enum class FigureKind { kLine, kBar, kCdf, kScatter, kTimeline, kRoofline, kTrace };

struct Figure {
  std::string name;
  std::string title;
  FigureKind kind = FigureKind::kLine;
  /// A stored metric, or the distribution, timeline or table that the kind draws.
  std::string metric;
  /// The parameter on the x axis, or that tells CDFs or timelines apart. For a scatter, a metric.
  std::string x;
  bool log_y = false;
  std::string reference;  ///< Optional, for a line: a computed metric to draw beside it.
};

struct Timeline {
  double interval = 0;  ///< Seconds.
  std::vector<double> values;
};

/// Detail that no one figure holds, such as a row for each kernel. Numbers are in base units.
struct Table {
  std::vector<std::string> columns;
  std::vector<std::vector<Value>> rows;
};

/// A stretch of time on a host's monotonic clock, in seconds.
struct Window {
  double from = 0;
  double until = 0;

  [[nodiscard]] double seconds() const { return until - from; }
};

/// What one rank measured in one case. Every metric and check must be declared.
struct Outcome {
  std::map<std::string, double> metrics;
  std::map<std::string, Histogram> distributions;
  std::map<std::string, bool> checks;
  std::map<std::string, std::string> details;  ///< Settings as granted, not as asked for.
  std::map<std::string, Timeline> timelines;
  std::set<std::string> notes;          ///< What a reader of this case's figures must know.
  std::map<std::string, Table> tables;  ///< The record keeps that of the first rank to have one.
  /// The time that this rank divided its counts by. Where several ranks give one, their rates are
  /// brought to the window that covers all before they are summed.
  std::optional<Window> window;
  double clock_step = 0;  ///< In seconds, if a device's clock timed the distributions, not Clock.
};

/// One rank's state between set-up and exit. It runs every case that shares the set-up, so
/// measure() must restore what it changes.
class Fixture {
 public:
  Fixture() = default;
  Fixture(const Fixture&) = delete;
  Fixture& operator=(const Fixture&) = delete;
  virtual ~Fixture() = default;

  virtual Outcome measure(const Params& params) = 0;
};

/// For Benchmark::set_up, where the fixture's constructor does it.
template <class T>
std::unique_ptr<Fixture> set_up_with(Rank& rank, const Params& params) {
  return std::make_unique<T>(rank, params);
}

struct RankDemand {
  std::string role;
  std::size_t threads = 1;
  bool busy = true;  ///< False if the rank sleeps while others are timed.
  std::uint64_t memory = 0;
};

/// What a case takes from the machine.
struct Demand {
  /// 0 for the role of rank 0, 1 for the next role, and so on.
  [[nodiscard]] std::size_t role_of(std::size_t rank) const;

  std::vector<RankDemand> ranks;  ///< Those of one role together.
  double extra_seconds = 0;       ///< An estimate of the time beyond `warmup` and `duration`.
  bool mpi = false;  ///< The ranks call MPI themselves, so its launcher starts them on any cluster.
};

/// One case's medians over repetitions.
struct Point {
  Params params;
  std::map<std::string, double> metrics;
  std::string backends;  ///< As tables show them.
  Fidelity fidelity = Fidelity::kSoftware;
  std::set<std::string> coarse;  ///< The percentiles that are only a few steps of the clock.
};

/// The one declaration from which validation, `list`, the manual and the figures derive.
struct Benchmark {
  std::string name;
  std::string summary;
  std::vector<std::string> needs;
  std::vector<Parameter> parameters;  ///< Its own; Catalog adds those that all benchmarks have.
  std::vector<Metric> metrics;
  std::vector<std::string> headline;  ///< The stored metrics that tables show, main one first.
  std::vector<Check> checks;
  std::vector<Figure> figures;

  /// Optional. Corrects a case that a sweep made and says so, or throws InputError to leave it out.
  std::function<std::optional<std::string>(Params&)> reconcile;
  std::function<Demand(const Params&)> demand;
  /// Runs in each rank. Throws Unavailable to skip.
  std::function<std::unique_ptr<Fixture>(Rank&, const Params&)> set_up;
  /// Optional. Conclusions from all the cases of a run that share back ends and fidelity.
  std::function<std::vector<std::string>(std::span<const Point>)> findings;
  /// Optional. The files that a case reads because one of its input files names them. Like the
  /// files that its path parameters name, they may not change during a run.
  std::function<std::vector<std::string>(const Params&)> further_inputs;

  [[nodiscard]] const Parameter* find_parameter(std::string_view key) const;
  [[nodiscard]] const Metric* find_metric(std::string_view key) const;
  /// Calls `set_up` with only the set-up parameters of a case.
  [[nodiscard]] std::unique_ptr<Fixture> make_fixture(Rank& rank, const Params& params) const;
  /// Leaves out the background: set-up and timing parameters that are at their default.
  [[nodiscard]] Params notable(const Params& params) const;
  /// "verb=read size=64B"
  [[nodiscard]] std::string describe(const Params& params) const;
};

/// The benchmarks that a program offers, in order of name.
class Catalog {
 public:
  /// Adds the common parameters, and throws if the declaration contradicts itself.
  void add(Benchmark benchmark);

  [[nodiscard]] const Benchmark* find(std::string_view name) const;
  /// `pattern` is a name, a family such as "rdma", or a shell pattern.
  [[nodiscard]] std::vector<const Benchmark*> match(const std::string& pattern) const;
  [[nodiscard]] std::vector<std::string> names() const;

 private:
  std::map<std::string, Benchmark, std::less<>> benchmarks_;
};

/// The stored metrics of a distribution: its mean, and the percentiles that it has samples for.
std::map<std::string, double> summarize_distribution(const std::string& name,
                                                     const Histogram& histogram);

namespace param {

/// The parameters that Catalog gives to every benchmark that does not declare them itself.
inline constexpr Time kDuration{.name = "duration",
                                .fallback = "200ms",
                                .min = 1e-3,
                                .max = 86400,
                                .help = "Length of the timed part"};
inline constexpr Time kWarmup{.name = "warmup",
                              .fallback = "50ms",
                              .max = 86400,
                              .help = "Length of the untimed part before it"};
inline constexpr TimeOrWord kTimeout{
    .name = "timeout",
    .fallback = "auto",
    .min = 1e-3,
    .max = 7 * 86400,
    .help = "Limit for one case, set-up included; auto is 30 s plus four times its estimate"};
inline constexpr Count kSeed{.name = "seed",
                             .fallback = "1",
                             .max = 4294967295.0,
                             .phase = Phase::kSetup,
                             .help = "Seed of payloads and access orders"};
inline constexpr CountOrWord kNuma{
    .name = "numa",
    .fallback = "auto",
    .max = 1023,
    .phase = Phase::kSetup,
    .help = "NUMA node of the cores; auto starts with the adapter's node, or the first"};

/// For a benchmark that can use several threads in each rank to list among its parameters.
inline constexpr Count kThreads{.name = "threads",
                                .fallback = "1",
                                .min = 1,
                                .max = 1024,
                                .phase = Phase::kSetup,
                                .help = "Threads in each rank"};

}  // namespace param

}  // namespace hetbench
