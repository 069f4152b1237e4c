#include "microbench/memory/footprint.hpp"

#include <algorithm>

#include <hetbench/rank.hpp>

#include "hardware/topology/caches.hpp"

namespace hetbench::microbench {
namespace {

constexpr const char* kWorkingSet = "working_set";

/// The set-up parameters have no footprint at all in a benchmark that allocates for each case.
bool has_auto_footprint(const Params& params) {
  return params.find(kAnyFootprint.name) != nullptr && !params[kAnyFootprint];
}

Params with_sized_footprint(Params params, std::uint64_t least, std::uint64_t cache) {
  if (has_auto_footprint(params)) {
    const std::uint64_t bytes = std::max(least, round_up(kTimesTheCache * cache, 64 * kMiB));
    params.set(kAnyFootprint.name, static_cast<std::int64_t>(bytes));
  }
  return params;
}

std::uint64_t last_cache_for(const Params& params) {
  constexpr param::CountOrWord kAnyThreads{.name = param::kThreads.name};
  const bool has_threads = params.find(kAnyThreads.name) != nullptr;
  return last_cache_in_reach(has_threads ? params[kAnyThreads].value_or(1) : 1);
}

/// A plan is made before any rank runs, so it has to take the planning host's cache as an estimate.
Params with_estimated_footprint(const Params& params, std::uint64_t least) {
  return with_sized_footprint(params, least, last_cache_for(params));
}

class AutoFootprintFixture final : public Fixture {
 public:
  AutoFootprintFixture(Rank& rank, const Params& params, const decltype(Benchmark::set_up)& set_up,
                       std::uint64_t least, FootprintUse use)
      : holds_memory_(rank.index() == 0),
        least_(least),
        use_(use),
        // Ranks on unlike hosts must agree on the size of the memory, which rank 0 holds.
        cache_(rank.group.all_gather_values(last_cache_for(params)).front()),
        inner_(set_up(rank, with_sized_footprint(params, least_, cache_))) {}

  Outcome measure(const Params& params) override {
    const Params sized = with_sized_footprint(params, least_, cache_);
    Outcome outcome = inner_->measure(sized);
    if (!holds_memory_) return outcome;
    const std::size_t footprint = *sized[kAnyFootprint];
    if (has_auto_footprint(params)) outcome.metrics[kWorkingSet] = static_cast<double>(footprint);
    note_if_cached(outcome, footprint, cache_, use_);
    return outcome;
  }

 private:
  bool holds_memory_;
  std::uint64_t least_;
  FootprintUse use_;
  std::uint64_t cache_;
  std::unique_ptr<Fixture> inner_;
};

}  // namespace

Metric working_set_metric() {
  return {kWorkingSet, Unit::kBytes, Better::kNeither, Combine::kMean,
          "The size that footprint=auto came to on this machine"};
}

std::vector<Point> with_working_sets(std::span<const Point> points) {
  std::vector<Point> sized(points.begin(), points.end());
  for (Point& point : sized) {
    if (!has_auto_footprint(point.params)) continue;
    point.params.set(kAnyFootprint.name, static_cast<std::int64_t>(point.metrics.at(kWorkingSet)));
  }
  return sized;
}

void note_if_cached(Outcome& outcome, std::uint64_t footprint, std::uint64_t cache,
                    FootprintUse use) {
  // Nobody who asks for this much means a cache, though the largest caches hold it.
  constexpr std::uint64_t kMeantForMemory = 64 * kMiB;
  const bool means_memory =
      use == FootprintUse::kMemory || footprint > cache || footprint >= kMeantForMemory;
  if (!means_memory || footprint >= kTimesTheCache * cache) return;
  outcome.notes.insert(fmt::format(
      "A footprint is less than {} times the last-level cache of {}, so its figure may be partly "
      "that of the cache; for the memory's own, use footprint=auto or at least {}.",
      kTimesTheCache, format_exact(cache, Unit::kBytes),
      format_exact(kTimesTheCache * cache, Unit::kBytes)));
}

Benchmark with_auto_footprint(Benchmark benchmark, std::uint64_t least, FootprintUse use) {
  Parameter& footprint =
      *std::ranges::find(benchmark.parameters, kAnyFootprint.name, &Parameter::name);
  footprint.words = {"auto"};
  footprint.help += fmt::format("; auto is {} times the last-level cache, and at least {}",
                                kTimesTheCache, format_exact(least, Unit::kBytes));
  benchmark.metrics.push_back(working_set_metric());
  if (benchmark.reconcile) {
    benchmark.reconcile = [least, inner = benchmark.reconcile](Params& params) {
      const Value asked = *params.find(kAnyFootprint.name);
      params = with_estimated_footprint(params, least);
      std::optional<std::string> remark = inner(params);
      params.set(kAnyFootprint.name, asked);
      return remark;
    };
  }
  benchmark.demand = [least, inner = benchmark.demand](const Params& params) {
    return inner(with_estimated_footprint(params, least));
  };
  benchmark.set_up = [least, use, inner = benchmark.set_up](Rank& rank, const Params& params) {
    return std::make_unique<AutoFootprintFixture>(rank, params, inner, least, use);
  };
  if (benchmark.findings) {
    benchmark.findings = [inner = benchmark.findings](std::span<const Point> points) {
      return inner(with_working_sets(points));
    };
  }
  return benchmark;
}

}  // namespace hetbench::microbench
