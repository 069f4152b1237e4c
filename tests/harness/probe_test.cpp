#include "harness/probe/probe.hpp"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

namespace hetbench::harness {
namespace {

TEST(Advice, IsSilentOnAWellTunedHostAndHasARemedyForEachFault) {
  const Json tuned = Json::parse(R"({
    "cpu": {"allowed": [0, 1]}, "governor": "performance", "virtualization": "none",
    "clock": {"cost": 1e-8}, "huge_pages": {"free": 0, "transparent": "madvise"},
    "locked_memory_limit": "unlimited",
    "rdma": {"chosen": "a:1:3", "ports": [
      {"device": "a", "port": 1, "software": false, "link_layer": "Ethernet", "mtu": 4096}]}})");
  EXPECT_TRUE(advise(tuned).empty());
  const std::vector<std::tuple<std::string, Json, std::string>> faults = {
      {"/governor", "powersave", "cpupower"},
      {"/locked_memory_limit", 65536, "limits.conf"},
      {"/huge_pages/transparent", "never", "nr_hugepages"},
      {"/cpu/quota", 0.5, "CPU set"},
      {"/virtualization", "kvm", "bare metal"},
      {"/clock/cost", 1e-6, "tsc"},
      {"/rdma/ports/0/mtu", 1024, "4200"},
      {"/rdma/ports/0/software", true, "fabric=verbs"}};
  for (const auto& [path, value, remedy] : faults) {
    Json probe = tuned;
    probe[Json::json_pointer(path)] = value;
    const Json advice = advise(probe);
    ASSERT_EQ(advice.size(), 1U) << path;
    EXPECT_THAT(advice[0]["remedy"].get<std::string>(), ::testing::HasSubstr(remedy));
  }
}

}  // namespace
}  // namespace hetbench::harness
