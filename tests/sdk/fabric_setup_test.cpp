#include <hetbench/setup.hpp>

#include "hardware/fabric/agreement.hpp"
#include "tests/support/fabrics.hpp"
#include "tests/support/in_threads.hpp"

namespace hetbench::test {
namespace {

/// What each of two ranks that believe they are on different hosts opens, or why it does not. They
/// make no endpoint, so nothing listens.
std::array<std::string, 2> open_on_two_hosts(const Params& settings) {
  Params params{{"seed", 1}};
  for (const Parameter& parameter : with_fabric_parameters({})) {
    params.set(parameter.name, parameter.parse(parameter.fallback).front());
  }
  for (const auto& [key, value] : settings) params.set(key, value);
  ThreadGroup::Meeting meeting(2);
  std::array<std::string, 2> results;
  const auto open = [&](std::size_t index) {
    ThreadGroup group(index, meeting);
    Rank rank(group);
    rank.hosts = {"a", "b"};
    try {
      open_fabrics(rank, params);
      results[index] =
          rank.conditions.backends["fabric"] + "/" + rank.conditions.backends["provider"];
    } catch (const Unavailable& missing) {
      results[index] = missing.what();
    }
  };
  std::jthread other(open, 1);
  open(0);
  other.join();
  return results;
}

TEST(FabricSetup, ShmIsSkippedAcrossHosts) {
  EXPECT_THAT(open_on_two_hosts({{"fabric", "shm"}}),
              ::testing::Each(::testing::HasSubstr("within one host")));
}

TEST(FabricSetup, AutoIsTcpAcrossHostsWithNothingFaster) {
  const Reach reach = survey({});
  const auto reaches_out = [](const ofi::Provider& provider) { return !provider.one_host; };
  if (reach.verbs || !reach.provider.empty() || !reach.obstacle.empty() ||
      std::ranges::none_of(ofi::list_providers(), reaches_out)) {
    GTEST_SKIP() << "needs libfabric, a network interface and no fast adapter";
  }
  EXPECT_THAT(open_on_two_hosts({}), ::testing::Each("ofi/tcp"));
}

}  // namespace
}  // namespace hetbench::test
