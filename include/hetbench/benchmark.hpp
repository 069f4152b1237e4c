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

/// Declaring a benchmark, and what it reports. Link hetbench::rank. These are plain data: any
/// number of threads may read them, and one at a time may change them.
namespace hetbench {

class Rank;

/// The direction in which a metric improves, by which `compare` tells a regression from a gain.
enum class Better { kLower, kHigher, kNeither };
/// The names of the directions, in the order of the enum.
inline constexpr std::array<std::string_view, 3> kBetterNames = {"lower", "higher", "neither"};

/// The direction's name in stored declarations.
inline std::string_view to_string(Better better) {
  return kBetterNames.at(static_cast<std::size_t>(better));
}

/// How the ranks' values become the record's.
enum class Combine {
  kMean,          ///< The ranks' values are averaged.
  kSum,           ///< The ranks' values are added.
  kDistribution,  ///< Histograms are merged, and stored as NAME_mean, NAME_p50 and so on.
  kTimeline,      ///< A value for each interval of the timed part, summed over ranks.
  kPerOperation,  ///< The ranks' values are averaged, each weighted by its Outcome::operations.
};

/// Declares something that a benchmark measures.
struct Metric {
  std::string name;                  ///< Its key in an Outcome and in the records.
  Unit unit = Unit::kOne;            ///< The unit in which it is reported.
  Better better = Better::kNeither;  ///< The direction in which it improves.
  Combine combine = Combine::kMean;  ///< How the ranks' values become one.
  std::string help;                  ///< What `hetbench list` says of it.
};

/// Declares a proof that the measured work was right. A case keeps its metrics only if every check
/// passes.
struct Check {
  std::string name;  ///< Its key in Outcome::checks.
  std::string help;  ///< What holds if it passes.
};

/// How a figure is drawn. A roofline and a trace are drawn from a Table. Stacked bars have a part
/// for each metric whose name begins with Figure::metric.
enum class FigureKind { kLine, kBar, kCdf, kScatter, kTimeline, kRoofline, kTrace, kStacked };

/// Declares a figure that `hetbench plot` and `report` draw by default.
struct Figure {
  std::string name;                     ///< The end of its file's name.
  std::string title;                    ///< What the figure shows.
  FigureKind kind = FigureKind::kLine;  ///< How it is drawn.
  /// A stored metric, or the distribution, timeline or table that the kind draws.
  std::string metric;
  /// The parameter on the x axis, or that tells CDFs or timelines apart. For a scatter, a metric.
  std::string x;
  bool log_y = false;     ///< Whether the y axis is logarithmic.
  std::string reference;  ///< A computed metric to draw beside a line. It may be empty.
};

/// A metric's course over the timed part.
struct Timeline {
  double interval = 0;         ///< The seconds that each value covers.
  std::vector<double> values;  ///< One value for each interval.
};

/// Detail that no one figure holds, such as a row for each kernel. Numbers are in base units.
struct Table {
  std::vector<std::string> columns;      ///< The names of the columns.
  std::vector<std::vector<Value>> rows;  ///< Each row has a value for each column.
};

/// A stretch of time on a host's monotonic clock, in seconds.
struct Window {
  double from = 0;   ///< When it begins.
  double until = 0;  ///< When it ends.

  /// Its length.
  [[nodiscard]] double seconds() const { return until - from; }
};

/// What one rank measured in one case. Every metric and check must be declared.
struct Outcome {
  std::map<std::string, double> metrics;           ///< Plain metrics, in their declared units.
  std::map<std::string, Histogram> distributions;  ///< The metrics of Combine::kDistribution.
  std::map<std::string, bool> checks;              ///< Whether each check passed.
  std::map<std::string, std::string> details;      ///< Settings as they were granted.
  std::map<std::string, Timeline> timelines;       ///< The metrics of Combine::kTimeline.
  std::set<std::string> notes;          ///< What a reader of this case's figures must know.
  std::map<std::string, Table> tables;  ///< The record keeps that of the first rank to have one.
  /// The time that this rank divided its counts by. Where several ranks give one, their rates are
  /// brought to the window that covers all before they are summed.
  std::optional<Window> window;
  /// If a device's clock timed the distributions, and not Clock, this is its step in seconds.
  double clock_step = 0;
  /// The operations that this rank ended in the timed part, by which `--counters=perf` divides. A
  /// rank that only serves others leaves it at 0.
  double operations = 0;
};

/// One rank's state between set-up and exit. It runs every case that shares the set-up, so
/// measure() must restore what it changes.
class Fixture {
 public:
  Fixture() = default;
  Fixture(const Fixture&) = delete;
  Fixture& operator=(const Fixture&) = delete;
  virtual ~Fixture() = default;

  /// Runs one case. It is called in every rank at once, on the thread that made the fixture. Throw
  /// Unavailable to skip the case; any other exception fails it.
  virtual Outcome measure(const Params& params) = 0;
};

/// The value of Benchmark::set_up for a fixture whose constructor takes a Rank and Params.
template <class T>
std::unique_ptr<Fixture> set_up_with(Rank& rank, const Params& params) {
  return std::make_unique<T>(rank, params);
}

/// What one rank takes from its host.
struct RankDemand {
  std::string role;          ///< A word for what the rank does, such as "server".
  std::size_t threads = 1;   ///< The CPUs that it is given.
  bool busy = true;          ///< False if the rank sleeps while others are timed.
  std::uint64_t memory = 0;  ///< The bytes that it needs, at most.
  /// The triggered operations that it may have queued on its adapter at once. On Slingshot the
  /// harness has Slurm reserve them.
  std::size_t deferred_entries = 0;
};

/// What a case takes from the machine.
struct Demand {
  /// Numbers the roles: 0 for the role of rank 0, 1 for the next role, and so on.
  [[nodiscard]] std::size_t role_of(std::size_t rank) const;

  std::vector<RankDemand> ranks;  ///< One for each rank, with those of one role together.
  double extra_seconds = 0;       ///< An estimate of the time beyond `warmup` and `duration`.
  bool mpi = false;  ///< The ranks call MPI themselves, so its launcher starts them on any cluster.
  /// An estimate of the time that making the fixture takes, which the cases that share a set-up pay
  /// only once. It comes on top of `extra_seconds`.
  double setup_seconds = 0;
};

/// One case's medians over its repetitions, from which Benchmark::findings draws conclusions.
struct Point {
  Params params;                            ///< The case.
  std::map<std::string, double> metrics;    ///< The median of each stored metric.
  std::string backends;                     ///< The back ends, as tables show them.
  Fidelity fidelity = Fidelity::kSoftware;  ///< What the case was measured on.
  std::set<std::string> coarse;  ///< The percentiles that are only a few steps of the clock.
};

/// The one declaration from which validation, `list`, the manual and the figures derive.
struct Benchmark {
  std::string name;                   ///< The family and the benchmark, as in "rdma/latency".
  std::string summary;                ///< One sentence on what it measures.
  std::vector<std::string> needs;     ///< What it needs of the machine, in words.
  std::vector<Parameter> parameters;  ///< Its own; Catalog adds those that all benchmarks have.
  std::vector<Metric> metrics;        ///< All that it may report.
  std::vector<std::string> headline;  ///< The stored metrics that tables show, main one first.
  std::vector<Check> checks;          ///< It must have at least one.
  std::vector<Figure> figures;        ///< Its default figures.

  /// Optional. Corrects a case that a sweep made and says so, or throws InputError to leave it out.
  std::function<std::optional<std::string>(Params&)> reconcile;
  /// Says which ranks a case needs, and what each takes.
  std::function<Demand(const Params&)> demand;
  /// Makes the fixture in each rank, from the set-up parameters. Throws Unavailable to skip the
  /// cases.
  std::function<std::unique_ptr<Fixture>(Rank&, const Params&)> set_up;
  /// Optional. Conclusions from all the cases of a run that share back ends and fidelity.
  std::function<std::vector<std::string>(std::span<const Point>)> findings;
  /// Optional. The files that a case reads because one of its input files names them. Like the
  /// files that its path parameters name, they may not change during a run.
  std::function<std::vector<std::string>(const Params&)> further_inputs;

  /// The parameter of that name, or null.
  [[nodiscard]] const Parameter* find_parameter(std::string_view key) const;
  /// The metric of that name, or null.
  [[nodiscard]] const Metric* find_metric(std::string_view key) const;
  /// Calls `set_up` with only the set-up parameters of a case.
  [[nodiscard]] std::unique_ptr<Fixture> make_fixture(Rank& rank, const Params& params) const;
  /// Leaves out the parameters that merely form a case's background: those of set-up and warm-up
  /// that are at their default.
  [[nodiscard]] Params notable(const Params& params) const;
  /// Writes a case as users type it, as in "verb=read size=64B".
  [[nodiscard]] std::string describe(const Params& params) const;
};

/// Says how one mode of a system fares on a host.
struct ProbeFact {
  std::string mode;   ///< This names the mode.
  std::string route;  ///< This names what the mode has run on. It is empty if the mode cannot run.
  /// This says why the mode cannot run or, if it has a route, why that is not the hardware's.
  std::string obstacle;
};

/// A system adds such a section to `hetbench probe`.
struct ProbePart {
  std::string name;   ///< This is the section's key in the probe's JSON.
  std::string title;  ///< This stands before each mode in the probe's text.
  /// Tries the system on this host, and changes nothing there. It may open devices, and so only
  /// `hetbench probe` calls it, and no run does.
  std::function<std::vector<ProbeFact>()> survey;
};

/// The benchmarks that a program offers, in order of name.
class Catalog {
 public:
  /// Adds a benchmark, and gives it the parameters that all have. Throws Error if its name is
  /// taken, or if the declaration contradicts itself.
  void add(Benchmark benchmark);
  /// Like add(), but takes the place of any benchmark of the same name. Use it to give a built-in
  /// benchmark a rival of your own.
  void replace(Benchmark benchmark);
  /// Adds a section to the probe. Throws Error if there is one of that name already.
  void add(ProbePart part);

  /// The benchmark of that name, or null.
  [[nodiscard]] const Benchmark* find(std::string_view name) const;
  /// The benchmarks that `pattern` selects. It is a name, a family such as "rdma", or a shell
  /// pattern.
  [[nodiscard]] std::vector<const Benchmark*> match(const std::string& pattern) const;
  /// The names of all the benchmarks.
  [[nodiscard]] std::vector<std::string> names() const;
  /// The sections of the probe, in the order in which they were added.
  [[nodiscard]] const std::vector<ProbePart>& probe_parts() const { return probe_parts_; }

 private:
  std::vector<ProbePart> probe_parts_;
  std::map<std::string, Benchmark, std::less<>> benchmarks_;
};

/// The stored metrics of a distribution: its mean, and the percentiles that it has samples for.
std::map<std::string, double> summarize_distribution(const std::string& name,
                                                     const Histogram& histogram);

namespace param {

/// The length of the timed part. Catalog gives this and the next four to every benchmark that does
/// not declare them itself.
inline constexpr Time kDuration{.name = "duration",
                                .fallback = "200ms",
                                .min = 1e-3,
                                .max = 86400,
                                .help = "Length of the timed part"};
/// The length of the untimed part.
inline constexpr Time kWarmup{.name = "warmup",
                              .fallback = "50ms",
                              .max = 86400,
                              .help = "Length of the untimed part before it"};
/// The limit for one case, from which Rank::deadline follows.
inline constexpr TimeOrWord kTimeout{
    .name = "timeout",
    .fallback = "auto",
    .min = 1e-3,
    .max = 7 * 86400,
    .help = "Limit for one case, set-up included; auto is 30 s plus four times its estimate"};
/// The seed of whatever a benchmark draws at random.
inline constexpr Count kSeed{.name = "seed",
                             .fallback = "1",
                             .max = 4294967295.0,
                             .phase = Phase::kSetup,
                             .help = "Seed of payloads and access orders"};
/// The NUMA node on which the ranks run.
inline constexpr CountOrWord kNuma{
    .name = "numa",
    .fallback = "auto",
    .max = 1023,
    .phase = Phase::kSetup,
    .help = "NUMA node of the cores; auto starts with that of the rank's GPU or adapter"};

/// The threads of each rank. A benchmark that can use several lists it among its parameters.
inline constexpr Count kThreads{.name = "threads",
                                .fallback = "1",
                                .min = 1,
                                .max = 1024,
                                .phase = Phase::kSetup,
                                .help = "Threads in each rank"};

}  // namespace param

}  // namespace hetbench
