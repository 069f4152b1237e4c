#include "microbench/htm/benchmarks.hpp"
#include "microbench/htm/drive.hpp"
#include "microbench/htm/search.hpp"
#include "microbench/htm/sibling.hpp"
#include "sdk/htm_setup.hpp"

namespace hetbench::microbench {
namespace {

constexpr param::SizeOrWord kRegionFootprint{
    .name = "footprint",
    .fallback = "search",
    .min = kCacheLine,
    .max = kGiB,
    .words = {"search"},
    .help = "Bytes of the lines that a region touches; search finds the capacities"};
constexpr param::Size kLineStride{
    .name = "stride",
    .fallback = "64",
    .min = kCacheLine,
    .max = kMiB,
    .help = "Bytes from one touched line to the next; 4KiB puts all in one set of the L1 cache"};
constexpr param::Choice<CacheState> kCacheState{
    .name = "cache",
    .fallback = "warm",
    .words = kCacheStateNames,
    .help = "The lines were just touched, were flushed, or follow those of earlier regions"};
constexpr param::Choice<> kSibling{.name = "sibling",
                                   .fallback = "idle",
                                   .words = {"idle", "busy"},
                                   .phase = Phase::kSetup,
                                   .help = "What the core's other hardware thread does"};
constexpr param::Count kTrials{
    .name = "trials",
    .fallback = "64",
    .min = 1,
    .max = 1e6,
    .help = "Regions that judge a footprint in a search; the least number otherwise"};
constexpr param::Number kCommitThreshold{
    .name = "threshold",
    .fallback = "0.5",
    .min = 0.001,
    .max = 1,
    .help = "The share of regions that must commit for a footprint to fit"};
constexpr param::Size kArenaSize{.name = "memory",
                                 .fallback = "256MiB",
                                 .min = kMiB,
                                 .max = 64 * kGiB,
                                 .phase = Phase::kSetup,
                                 .help = "Bytes that a region's lines may be spread over"};

void require_rtm(Rank& rank, const Params& params, const htm::Support& support) {
  if (params[param::kHtm] == "software") {
    throw Unavailable("software transactions have no capacity to measure; use htm=rtm");
  }
  if (!support.runs_regions) {
    throw Unavailable("capacity is a property of RTM hardware. {}", support.reason);
  }
  choose_rtm(rank, params, support);
}

void add_abort_causes(Outcome& outcome, const std::string& access, const htm::AbortCounts& counts) {
  outcome.metrics[access + "_capacity_aborts"] = share(counts.capacities, counts.attempts);
  outcome.metrics[access + "_conflict_aborts"] = share(counts.conflicts, counts.attempts);
  outcome.metrics[access + "_other_aborts"] = share(counts.others, counts.attempts);
}

void add_capacity(Outcome& outcome, const std::string& access, const Capacity& found) {
  outcome.metrics["attempts"] += static_cast<double>(found.attempts);
  const std::size_t bytes = found.lines * kCacheLine;
  if (found.at_limit) {
    outcome.notes.insert(
        fmt::format("The {} capacity is at least {}, which is all that was tried; raise memory.",
                    access, format_measured(static_cast<double>(bytes), Unit::kBytes)));
    return;
  }
  add_abort_causes(outcome, access, found.beyond);
  if (found.lines == 0) {
    outcome.notes.insert(
        fmt::format("Even a {} of one line commits too seldom, so no capacity follows.", access));
    return;
  }
  outcome.metrics[access + "_capacity"] = static_cast<double>(bytes);
  if (2 * found.beyond.capacities < found.beyond.aborts()) {
    outcome.notes.insert(fmt::format(
        "Past the {} capacity most aborts are not for capacity: interrupts may be what limits it.",
        access));
  }
}

class CapacityFixture final : public Fixture {
 public:
  CapacityFixture(Rank& rank, const Params& params, const HtmMachine& machine) : rank_(rank) {
    require_rtm(rank, params, machine.support());
    if (params[kSibling] == "busy") sibling_ = sibling_of(rank.cpus.at(0), machine.root);
    arena_.emplace(params[kArenaSize], machine.run_region);
  }

  Outcome measure(const Params& params) override {
    Outcome outcome{.details = {{"pages", arena_->pages().page_kind()}}};
    std::optional<BusySibling> busy;
    if (sibling_) {
      busy.emplace(*sibling_);
      outcome.details["sibling_cpu"] = std::to_string(*sibling_);
    }
    const CacheState cache = params[kCacheState];
    const std::size_t stride = params[kLineStride];
    bool sound = true;
    const auto attempt_of = [&](RegionAccess access) -> RegionAttempt {
      return [&, access](std::size_t lines) {
        return arena_->attempt(access, cache, stride, lines, sound);
      };
    };
    const std::size_t trials = params[kTrials];
    const auto time_regions = [&](RegionAccess access, double seconds) {
      const std::string name(kAccessNames.at(static_cast<std::size_t>(access)));
      if (const auto footprint = params[kRegionFootprint]) {
        const htm::AbortCounts counts =
            repeat(attempt_of(access), *footprint / kCacheLine, seconds, trials);
        outcome.metrics["attempts"] += static_cast<double>(counts.attempts);
        outcome.metrics[name + "_commits"] = share(counts.commits(), counts.attempts);
        add_abort_causes(outcome, name, counts);
      } else {
        // A search takes as long as it takes, whatever the duration.
        const SearchOptions options{arena_->max_lines(stride), trials, params[kCommitThreshold]};
        add_capacity(outcome, name, find_capacity(attempt_of(access), options));
      }
    };
    TimedWindow(rank_, params).on_this_thread([&](const Pass& pass) {
      if (pass.timed) {
        time_regions(RegionAccess::kWrite, pass.seconds / 2);
        time_regions(RegionAccess::kRead, pass.seconds / 2);
      } else {
        repeat(attempt_of(RegionAccess::kWrite), 1, pass.seconds, 1);
      }
    });
    outcome.checks["all_or_nothing"] = sound;
    return outcome;
  }

 private:
  static htm::AbortCounts repeat(const RegionAttempt& attempt, std::size_t lines, double seconds,
                                 std::size_t at_least) {
    const Deadline end = Deadline::after(seconds);
    htm::AbortCounts counts;
    while (counts.attempts < at_least || !end.expired()) counts.record(attempt(lines));
    return counts;
  }

  Rank& rank_;
  std::optional<int> sibling_;
  std::optional<LineArena> arena_;
};

std::optional<std::string> check_capacity_case(Params& params) {
  const std::size_t stride = params[kLineStride];
  const std::size_t footprint = params[kRegionFootprint].value_or(kCacheLine);
  if (stride % kCacheLine != 0 || footprint % kCacheLine != 0) {
    throw InputError("RTM tracks whole lines; make stride and footprint multiples of {}",
                     kCacheLine);
  }
  if (const std::size_t span = footprint / kCacheLine * stride; span > params[kArenaSize]) {
    throw InputError("at this stride the footprint spans {}; raise memory to that",
                     format_exact(span, Unit::kBytes));
  }
  return std::nullopt;
}

Demand capacity_demand(const Params& params) {
  // A search makes some twelve steps near the read capacity, which no cache lets exceed this.
  constexpr std::size_t kMostLines = 64 * kMiB / kCacheLine;
  constexpr double kSecondsForLine = 10e-9;
  const std::size_t memory = params[kArenaSize];
  const auto footprint = params[kRegionFootprint];
  const std::size_t lines = footprint ? 2 * *footprint / kCacheLine
                                      : 6 * std::min(kMostLines, memory / params[kLineStride]);
  return {.ranks = {{.role = "worker", .memory = memory}},
          .extra_seconds = static_cast<double>(memory) / 1e9 +
                           static_cast<double>(lines * params[kTrials]) * kSecondsForLine};
}

std::vector<Metric> capacity_metrics() {
  std::vector<Metric> metrics;
  for (const std::string_view access : kAccessNames) {
    const auto add = [&](std::string_view name, Unit unit, Better better, std::string_view help) {
      metrics.push_back({fmt::format("{}_{}", access, name), unit, better, Combine::kMean,
                         fmt::format("For regions that {}, {}", access, help)});
    };
    add("capacity", Unit::kBytes, Better::kHigher, "the largest footprint that fits");
    add("commits", Unit::kOne, Better::kHigher, "the share that commit at the given footprint");
    add("capacity_aborts", Unit::kOne, Better::kNeither,
        "the share that overflow, at the given footprint or just past the capacity");
    add("conflict_aborts", Unit::kOne, Better::kNeither, "the share that meet a conflict there");
    add("other_aborts", Unit::kOne, Better::kNeither,
        "the share that abort there for another cause, such as an interrupt");
  }
  metrics.push_back({"attempts", Unit::kOne, Better::kNeither, Combine::kSum, "Regions run"});
  return metrics;
}

}  // namespace

Benchmark htm_capacity(const HtmMachine& machine) {
  return {
      .name = "htm/capacity",
      .summary =
          "How much an RTM region can write and read, and its chance to commit by footprint.",
      .needs = {"Intel RTM"},
      .parameters = {kRegionFootprint, kLineStride, kCacheState, kSibling, kTrials,
                     kCommitThreshold, kArenaSize, param::kHtm},
      .metrics = capacity_metrics(),
      .headline = {"write_capacity", "read_capacity", "write_commits", "read_commits"},
      .checks = {{"all_or_nothing",
                  "A region that committed wrote or read every line; one that aborted wrote none"}},
      .figures = {{"write", "Chance to commit by bytes written", FigureKind::kLine, "write_commits",
                   "footprint"},
                  {"read", "Chance to commit by bytes read", FigureKind::kLine, "read_commits",
                   "footprint"},
                  {"write_stride", "Write capacity by stride", FigureKind::kLine, "write_capacity",
                   "stride", true},
                  {"read_stride", "Read capacity by stride", FigureKind::kLine, "read_capacity",
                   "stride", true}},
      .reconcile = check_capacity_case,
      .demand = capacity_demand,
      .set_up =
          [machine](Rank& rank, const Params& params) {
            return std::make_unique<CapacityFixture>(rank, params, machine);
          },
  };
}

}  // namespace hetbench::microbench
