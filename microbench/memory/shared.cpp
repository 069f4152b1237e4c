#include "microbench/memory/shared.hpp"

#include <benchmark/benchmark.h>

#include <cmath>

#include <hetbench/clock.hpp>
#include <hetbench/error.hpp>
#include <hetbench/rank.hpp>

namespace hetbench::microbench {
namespace {

class StepReporter final : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override {
    seconds = runs.front().real_accumulated_time / static_cast<double>(runs.front().iterations);
  }

  double seconds = 0;
};

}  // namespace

std::vector<Parameter> with_page_parameters(std::vector<Parameter> own) {
  own.push_back({.name = "huge_pages",
                 .type = ParameterType::kFlag,
                 .fallback = "true",
                 .help = "Ask for huge pages, which keep TLB misses out of the figure"});
  own.push_back({.name = "memory_numa",
                 .fallback = "local",
                 .max = 1023,
                 .words = {"local"},
                 .help = "NUMA node of the memory"});
  return own;
}

Pages allocate_pages(std::size_t bytes, const Params& params) {
  PageOptions options{.huge = params.flag("huge_pages"), .populate = false};
  if (const auto node = params.optional_count("memory_numa"))
    options.node = static_cast<int>(*node);
  return Pages(bytes, options);
}

double time_step(Rank& rank, const Params& params, const std::function<void()>& step) {
  // The warm-up sets the count: left to find it, Google Benchmark takes up to thrice the duration.
  const double start = monotonic_seconds();
  double steps = 0;
  double elapsed = 0;
  do {
    step();
    ++steps;
    elapsed = monotonic_seconds() - start;
  } while (elapsed < params.number("warmup"));

  benchmark::ClearRegisteredBenchmarks();
  benchmark::RegisterBenchmark("step",
                               [&](benchmark::State& state) {
                                 for ([[maybe_unused]] auto iteration : state) step();
                               })
      ->Iterations(std::llround(std::ceil(params.number("duration") * steps / elapsed)))
      ->Repetitions(1)
      ->UseRealTime();
  StepReporter reporter;
  const TimedPart timed(rank);
  benchmark::RunSpecifiedBenchmarks(&reporter, "step");
  if (reporter.seconds <= 0) {
    throw Error("Google Benchmark timed nothing; unset any BENCHMARK_* environment variable");
  }
  return reporter.seconds;
}

}  // namespace hetbench::microbench
