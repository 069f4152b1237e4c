#include "harness/cluster/fan_out.hpp"

#include <hetbench/command_line.hpp>
#include <hetbench/error.hpp>

#include "tests/support/errors.hpp"

namespace hetbench::harness::cluster {
namespace {

std::vector<HostDevices> numbered_hosts(std::size_t count) {
  std::vector<HostDevices> hosts(count);
  for (std::size_t i = 0; i < count; ++i) hosts[i].host = std::to_string(i);
  return hosts;
}

plan::Plan fanned(const plan::PlanRequest& request, const std::string& each,
                  const std::vector<HostDevices>& hosts) {
  const Catalog catalog = builtin_benchmarks();
  plan::Plan plan = plan::make_plan(catalog, request);
  check_fan_out(catalog, plan, each);
  fan_out(catalog, plan, each, hosts);
  return plan;
}

TEST(FanOut, EveryPairOnceWithEachHostInitiatingHalfOfIts) {
  std::set<std::set<std::string>> pairs;
  std::map<std::string, int> initiated;
  const plan::Plan plan = fanned({{"rdma/latency", "memory/bandwidth"}}, "pair", numbered_hosts(7));
  for (const plan::Case& planned : plan.cases) {
    if (planned.params.find("peer") == nullptr) continue;
    pairs.insert({planned.params.text("host"), planned.params.text("peer")});
    ++initiated[planned.params.text("host")];
  }
  EXPECT_EQ(plan.cases.size(), 21U + 7);
  EXPECT_EQ(pairs.size(), 21U);
  EXPECT_THAT(initiated, ::testing::Each(::testing::Pair(::testing::_, 3)));
}

TEST(FanOut, AHostWithoutAnAdapterStillGetsACase) {
  std::vector<std::string> adapters;
  for (const plan::Case& planned :
       fanned({{"rdma/rpc"}}, "adapter", {{"a", {"x:1", "y:1"}}, {"b"}}).cases) {
    adapters.push_back(planned.params.text("host") + " " + planned.params.text("adapter"));
  }
  EXPECT_THAT(adapters, ::testing::ElementsAre("a x:1", "a y:1", "b all"));
}

TEST(FanOut, EachGpuSetsTheGpuOfABenchmarkThatHasOne) {
  plan::Plan plan{.cases = {{{"any", {{"gpu", "auto"}}}}}};
  fan_out({}, plan, "gpu", {{"a", {}, 2}});
  ASSERT_EQ(plan.cases.size(), 2U);
  EXPECT_EQ(plan.cases[1].params, (Params{{"gpu", 1}, {"host", "a"}}));
}

TEST(FanOut, RefusesWhatMeansNothingOrTooMuch) {
  EXPECT_ERROR(fanned({{"rdma/rpc"}}, "hosts", {}), InputError, "did you mean 'host'");
  EXPECT_ERROR(fanned({{"memory/bandwidth"}}, "adapter", {}), InputError, "the parameter adapter");
  EXPECT_ERROR(fanned({{"rdma/rpc"}, {"adapter=x"}}, "adapter", {}), InputError,
               "sets adapter itself");
  EXPECT_ERROR(fanned({{"rdma/rpc"}}, "pair", numbered_hosts(1)), InputError, "two hosts");
  EXPECT_ERROR(fanned({{"rdma/rpc"}}, "pair", numbered_hosts(1001)), InputError, "the limit is");
}

}  // namespace
}  // namespace hetbench::harness::cluster
