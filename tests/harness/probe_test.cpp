#include "harness/probe/probe.hpp"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <filesystem>
#include <fstream>

#include "harness/probe/devices.hpp"
#include "tests/ddio/fake_machine.hpp"
#include "tests/support/scratch.hpp"

namespace hetbench::harness {
namespace {

/// Without what this build lacks, which is the same on every host.
Json advise_on_host(const Json& probe) {
  Json advice = advise(probe);
  std::erase_if(advice.get_ref<Json::array_t&>(),
                [](const Json& entry) { return entry.at("subject") == "Build"; });
  return advice;
}

TEST(Advice, IsSilentOnAWellTunedHostAndHasARemedyForEachFault) {
  const Json tuned = Json::parse(R"({
    "cpu": {"allowed": [0, 1]}, "governor": "performance", "virtualization": "none",
    "clock": {"cost": 1e-8}, "huge_pages": {"free": 0, "transparent": "madvise"},
    "locked_memory_limit": "unlimited",
    "rdma": {"chosen": "a:1:3", "ports": [
      {"device": "a", "port": 1, "software": false, "link_layer": "Ethernet", "mtu": 4096}]}})");
  EXPECT_TRUE(advise_on_host(tuned).empty());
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
    const Json advice = advise_on_host(probe);
    ASSERT_EQ(advice.size(), 1U) << path;
    EXPECT_THAT(advice[0]["remedy"].get<std::string>(), ::testing::HasSubstr(remedy));
  }
}

/// This host's probe, with the adapter and the persistent memory of a fake one.
Json probe_with_devices_of(const test::FakeMachine& machine) {
  Json port = Json::parse(R"({
    "device": "mlx5_0", "port": 1, "software": false, "link_layer": "InfiniBand", "mtu": 4096,
    "state": "active", "rate": 25e9, "firmware": "20.1", "management": false, "gids": []})");
  port.update(probe_bus("mlx5_0", machine.path()));
  Json probe = probe_host();
  probe["rdma"]["ports"] = Json::array({port});
  probe["pmem"] = probe_pmem(machine.path());
  probe["advice"] = advise(probe);
  return probe;
}

TEST(Probe, NamesAnAdaptersBoardOrElseItsChip) {
  const test::Scratch scratch;
  const std::string adapter = scratch.path() + "/sys/class/infiniband/a0";
  std::filesystem::create_directories(adapter + "/device");
  EXPECT_EQ(probe_model("a0", scratch.path()), Json::object());
  std::ofstream(adapter + "/device/vendor") << "0x15b3\n";
  std::ofstream(adapter + "/device/device") << "0x1021\n";
  EXPECT_EQ(probe_model("a0", scratch.path())["model"], "0x15b3:0x1021");
  std::ofstream(adapter + "/board_id") << "MT_0000000838\n";
  EXPECT_EQ(probe_model("a0", scratch.path())["model"], "MT_0000000838");
}

TEST(Probe, ShowsAnAdaptersLinkAndDdio) {
  using ::testing::HasSubstr;
  const test::FakeMachine machine;
  const std::string text = probe_to_text(probe_with_devices_of(machine));
  EXPECT_THAT(text, HasSubstr("NUMA node 1\n"));
  EXPECT_THAT(text, HasSubstr("PCIe 0000:3b:00.0 under 0000:3a:00.0: 8.0 GT/s PCIe x16, MPS 256, "
                              "MRRS 512, IOMMU off\n"));
  EXPECT_THAT(text, HasSubstr("DDIO on: Use_Allocating_Flow_Wr=1 NoSnoopOpWrEn=0 TPHDIS=0"));
  EXPECT_THAT(text, HasSubstr("none. A file in DRAM stands in"));
  EXPECT_THAT(text, ::testing::Not(HasSubstr("PCIe:")));

  machine.set_port("config", std::string(64, '\0'));
  machine.set_adapter("config", std::string(64, '\0'));
  machine.set_lanes(test::FakeMachine::kAdapter, "current", "2.5 GT/s PCIe", "8");
  const std::string as_user = probe_to_text(probe_with_devices_of(machine));
  EXPECT_THAT(as_user, HasSubstr("MPS and MRRS need root"));
  EXPECT_THAT(as_user, HasSubstr("DDIO unknown: the root port's registers can be read only by"));
  EXPECT_THAT(as_user, HasSubstr("runs at 2.5 GT/s PCIe x8 and is capable of 8.0 GT/s PCIe x16"));
}

TEST(Probe, AdvisesOnASlowSwitchAndListsPersistentMemory) {
  using ::testing::HasSubstr;
  const test::FakeMachine machine;
  const std::string upstream = test::FakeMachine::kAdapter;
  std::filesystem::remove(machine.path() + "/sys/class/infiniband/mlx5_0/device");
  machine.add_adapter("mlx5_0", upstream + "/0000:3c:08.0/0000:3d:00.0");
  machine.set_lanes(upstream, "current", "8.0 GT/s PCIe", "4");
  machine.write("dev/dax0.0", "");
  machine.write("sys/devices/ndbus0/region0/dax0.0/numa_node", "1\n");
  machine.link("sys/bus/dax/devices/dax0.0", "sys/devices/ndbus0/region0/dax0.0");
  const std::string text = probe_to_text(probe_with_devices_of(machine));
  EXPECT_THAT(text, HasSubstr("through a slower link, 8 GT/s x4 at 0000:3b:00.0"));
  EXPECT_THAT(text, HasSubstr("/dev/dax0.0: devdax, NUMA node 1. The "));
  EXPECT_THAT(text, ::testing::Not(HasSubstr("stands in")));
}

}  // namespace
}  // namespace hetbench::harness
