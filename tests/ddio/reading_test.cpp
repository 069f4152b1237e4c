#include "hardware/ddio/ddio.hpp"
#include "hardware/pcie/link.hpp"
#include "hardware/pcie/model.hpp"
#include "tests/ddio/fake_machine.hpp"
#include "tests/ddio/says.hpp"

namespace hetbench::test {
namespace {

using ddio::State;

TEST(DdioReading, IsOffOnlyIfAllThreeBitsSaySo) {
  const FakeMachine machine;
  for (const int flow : {0x00, 0x08, 0x80, 0x88}) {
    for (const int hints : {0, 1, 2, 3}) {
      machine.set_registers(flow | 0x11, hints);
      const ddio::Reading reading = ddio::read_for_adapter("mlx5_0:1:3", machine.path());
      const State expected = flow == 0x80              ? State::kOn
                             : flow == 0 && hints >= 2 ? State::kOff
                                                       : State::kUnknown;
      EXPECT_EQ(reading.state, expected) << flow << " " << hints;
      EXPECT_EQ(reading.reason.empty(), expected != State::kUnknown);
      EXPECT_EQ(reading.bits.value().bit_8, hints % 2 == 1);
    }
  }
}

TEST(DdioReading, BitsThatLookOffMeanNothingWhereTheyAreNotKnownToBeDdio) {
  struct Change {
    std::string file;
    std::string text;
    State state;
    const char* reason;
  };
  const std::string port = FakeMachine::kPort;
  for (const Change& change : std::vector<Change>{
           {port + "/device", "0x347a\n", State::kUnknown, "Ice Lake"},
           {port + "/device", "0x352a\n", State::kUnknown, "8086:352a"},
           {port + "/device", "0x2034\n", State::kUnknown, "8086:2034"},
           {port + "/vendor", "0x1b36\n", State::kUnknown, "1b36:2030"},
           {port + "/vendor", "0x1022\n", State::kNotApplicable, "AMD"},
           {port + "/class", "0x010400\n", State::kUnknown, "no root port"},
           {port + "/config", std::string(64, '\0'), State::kUnknown, "only by root"},
           {port + "/config", std::string(4096, '\xff'), State::kUnknown, "only by root"},
           {"proc/cpuinfo", "flags\t: fpu hypervisor\n", State::kUnknown, "guest"},
           {"sys/class/infiniband/mlx5_0/parent", "eth0\n", State::kNotApplicable, "no PCI"}}) {
    const FakeMachine machine;
    machine.set_registers(0, 2);
    ASSERT_EQ(ddio::read_for_adapter("mlx5_0", machine.path()).state, State::kOff);
    machine.write(change.file, change.text);
    const ddio::Reading reading = ddio::read_for_adapter("mlx5_0", machine.path());
    EXPECT_EQ(reading.state, change.state) << change.reason;
    EXPECT_TRUE(says(reading.reason, change.reason));
    EXPECT_FALSE(reading.bits);
  }
}

TEST(DdioReading, AnAdapterOnTheRootBusHasNoPort) {
  const FakeMachine machine;
  machine.add_adapter("efa_0", "sys/devices/pci0000:00/0000:00:06.0");
  EXPECT_TRUE(says(ddio::read_for_adapter("efa_0-rdm", machine.path()).reason, "no root port"));
  EXPECT_EQ(pcie::link_of_adapter("efa_0-rdm", machine.path()).value().root_port, "");
  EXPECT_FALSE(pcie::link_of_adapter("absent", machine.path()));
  EXPECT_FALSE(pcie::link_of_adapter("", machine.path()));
}

TEST(PcieLink, HasItsSettings) {
  const FakeMachine machine;
  const pcie::Link link = pcie::link_of_adapter("mlx5_0:1", machine.path()).value();
  EXPECT_EQ(link.address, "0000:3b:00.0");
  EXPECT_EQ(link.root_port, "0000:3a:00.0");
  EXPECT_EQ(link.narrowest.value().describe(), "8 GT/s x16");
  EXPECT_EQ(link.max_payload, 256U);
  EXPECT_EQ(link.max_read_request, 512U);
  EXPECT_EQ(link.numa, 1);
  EXPECT_EQ(link.iommu, "off");
  for (const auto& [type, mode] : {std::pair("identity\n", "passthrough"),
                                   {"DMA\n", "strict"},
                                   {"DMA-FQ\n", "lazy"},
                                   {"", "on"}}) {
    machine.set_adapter("iommu_group/type", type);
    EXPECT_EQ(pcie::link_of_adapter("mlx5_0", machine.path()).value().iommu, mode);
  }
}

TEST(PcieLink, LeavesOutWhatCannotBeRead) {
  const FakeMachine machine;
  machine.set_lanes(FakeMachine::kAdapter, "current", "Unknown", "0");
  machine.set_adapter("numa_node", "-1\n");
  // Cut short as for a user, and then a list of capabilities that loops.
  for (const std::size_t readable : {64, 256}) {
    machine.set_adapter("config", std::string(readable, '\x40'));
    const pcie::Link link = pcie::link_of_adapter("mlx5_0", machine.path()).value();
    EXPECT_FALSE(link.current || link.narrowest || link.max_payload || link.numa);
  }
}

TEST(PcieLink, BehindASwitchIsNoFasterThanTheSwitchsOwnLink) {
  const FakeMachine machine;
  const std::string upstream = std::string(FakeMachine::kPort) + "/0000:40:00.0";
  machine.add_adapter("mlx5_1", upstream + "/0000:41:08.0/0000:42:00.0");
  machine.set_lanes(upstream, "current", "8 GT/s", "8");
  const pcie::Link link = pcie::link_of_adapter("mlx5_1", machine.path()).value();
  EXPECT_EQ(link.current.value().width, 16);
  EXPECT_EQ(link.narrowest.value().width, 8);
  EXPECT_EQ(link.narrowest_at, "0000:40:00.0");
  EXPECT_EQ(ddio::read_for_adapter("mlx5_1", machine.path()).state, State::kOn);
}

TEST(PcieLink, AVirtualFunctionHasThatOfItsPhysicalOne) {
  const FakeMachine machine;
  const std::string function = std::string(FakeMachine::kPort) + "/0000:3b:00.2";
  machine.add_adapter("mlx5_2", function);
  machine.set_lanes(function, "current", "Unknown", "0");
  machine.link(function + "/physfn", FakeMachine::kAdapter);
  EXPECT_EQ(pcie::link_of_adapter("mlx5_2", machine.path()).value().current.value().width, 16);
}

TEST(PcieModel, GivesTheFiguresOfPcieBenchForGeneration3) {
  constexpr double kGigabit = 1e9 / 8;
  const pcie::Lanes lanes{8, 8};
  const pcie::Model model = pcie::Model::of(lanes, 256, 512).value();
  EXPECT_NEAR(lanes.raw_bandwidth() / kGigabit, 63.0, 0.05);
  EXPECT_NEAR(model.packet_bandwidth() / kGigabit, 57.9, 0.05);
  EXPECT_NEAR(model.write_bandwidth(64) / kGigabit, 42.1, 0.05);
  EXPECT_NEAR(model.write_bandwidth(256) / kGigabit, 52.9, 0.05);
  EXPECT_NEAR(model.write_bandwidth(257) / kGigabit, 48.8, 0.05);
}

TEST(PcieModel, ReadsAreLimitedByTheBusierDirection) {
  const pcie::Model model = pcie::Model::of({16, 16}, 256, 512).value();
  EXPECT_DOUBLE_EQ(model.read_bandwidth(1) / model.packet_bandwidth(), 1.0 / 24);
  EXPECT_DOUBLE_EQ(model.read_bandwidth(513) / model.packet_bandwidth(), 513.0 / (513 + 60));
  EXPECT_LT(pcie::Model::of({16, 16}, 256, 128).value().read_bandwidth(256),
            model.read_bandwidth(256));
  EXPECT_DOUBLE_EQ((pcie::Lanes{2.5, 4}.raw_bandwidth()), 1e9);
  EXPECT_FALSE(pcie::Model::of({64, 16}, 256, 512));
}

}  // namespace
}  // namespace hetbench::test
