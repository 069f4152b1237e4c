#include "harness/run/forecast.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <hetbench/command_line.hpp>

#include "harness/store/run_directory.hpp"

namespace hetbench::harness::run {
namespace {

const Catalog& all_benchmarks() {
  static const Catalog catalog = builtin_benchmarks();
  return catalog;
}

/// Gives stored cases the parameters that their benchmarks have gained since.
plan::Plan runnable_plan(const std::filesystem::path& run) {
  plan::Plan plan = store::read_manifest(run).plan;
  for (plan::Case& planned : plan.cases) {
    const Benchmark& benchmark = *all_benchmarks().find(planned.benchmark);
    for (const Parameter& parameter : benchmark.parameters) {
      if (planned.params.find(parameter.name) == nullptr)
        planned.params.set(parameter.name, parameter.parse(parameter.fallback).front());
    }
    if (benchmark.reconcile) benchmark.reconcile(planned.params);
  }
  return plan;
}

// This prints the table of docs/reference/methods.md.
TEST(Forecast, IsWithinAFactorOfTwoOfEachReferenceRun) {
  for (const auto& [name, device] : std::map<std::string, std::string>{
           {"quick", "host"}, {"h100", "cuda"}, {"h100-reef", "cuda"}, {"h100-gicc", "cuda"}}) {
    const auto run = std::filesystem::path(HETBENCH_REFERENCE_RUNS) / name;
    const plan::Plan plan = runnable_plan(run);
    const Forecast forecast(all_benchmarks(), plan, {.device = device});
    const double estimated = forecast.seconds([&](std::size_t) { return plan.repetitions; });
    double elapsed = 0;
    store::for_each_record(run, [&](store::Record& record) { elapsed += record.elapsed; });
    fmt::print("| `{}` | {:.0f} s | {:.0f} s |\n", name, estimated, elapsed);
    EXPECT_LT(estimated, 2 * elapsed) << name;
    EXPECT_GT(estimated, elapsed / 2) << name;
  }
}

/// The cases have 1 s each, and all that agree in `threads` share a set-up.
plan::Plan plan_of_rpcs(const std::string& threads) {
  return plan::make_plan(all_benchmarks(),
                         {{"rdma/rpc"}, {"duration=1s", "warmup=0", "depth=1,2,4", threads}});
}

TEST(Forecast, LearnsTheSetUpAndEachCaseAndAppliesThemToTheRest) {
  const plan::Plan plan = plan_of_rpcs("threads=1,2");
  Forecast forecast(all_benchmarks(), plan, {});
  std::vector<std::size_t> batch;
  for (std::size_t index = 0; index < plan.cases.size(); ++index) {
    if (plan.cases[index].params.count("threads") == 1) batch.push_back(index);
  }
  const auto once = [](std::size_t) { return 1; };
  EXPECT_NEAR(forecast.seconds(once), 6, 0.3);
  // Each case really takes 3 s, and the set-up 20 s.
  for (const std::size_t index : batch)
    forecast.add(index, index == batch[0] ? 23 : 3, index == batch[0]);
  EXPECT_NEAR(forecast.seconds([&](std::size_t index) { return index == batch[1] ? 2 : 0; }), 46,
              0.1);
  EXPECT_GT(forecast.seconds(once), 57);
  forecast.set_under_way(batch[0], true);
  EXPECT_NEAR(forecast.seconds([&](std::size_t index) { return index == batch[1] ? 1 : 0; }), 3,
              0.1);
}

TEST(Forecast, HostsShareTheWorkButNotOneHostsOwn) {
  plan::Plan plan = plan_of_rpcs("threads=1");
  plan.each = "host";
  for (std::size_t index = 0; index < plan.cases.size(); ++index)
    plan.cases[index].params.set("host", fmt::format("node{}", index));
  const Forecast forecast(all_benchmarks(), plan, {.batches_at_once = 3});
  EXPECT_NEAR(forecast.seconds([](std::size_t) { return 10; }), 10, 1);
  EXPECT_NEAR(forecast.seconds([](std::size_t index) { return index == 0 ? 10 : 0; }), 10, 1);
}

}  // namespace
}  // namespace hetbench::harness::run
