#include <fcntl.h>
#include <gtest/gtest.h>

#include <hetbench/detail/posix.hpp>
#include <hetbench/pmem.hpp>

#include "hardware/pmem/survey.hpp"
#include "tests/pmem/support.hpp"
#include "tests/support/scratch.hpp"

namespace hetbench::pmem {
namespace {

/// The parts of sysfs that describe NVDIMMs, laid out as Linux does.
class FakeSysfs : public ::testing::Test {
 protected:
  /// Returns the region's directory, from the root.
  std::string region(int number, const std::string& domain,
                     const std::string& provider = "ACPI.NFIT",
                     const std::string& vendor = "0x8089") {
    const std::string bus = fmt::format("sys/devices/platform/ndbus{}", number);
    std::string directory = fmt::format("{}/region{}", bus, number);
    root_.write(bus + "/provider", provider + "\n");
    root_.write(bus + "/nmem3/nfit/vendor", vendor + "\n");
    root_.write(directory + "/devtype", "nd_pmem\n");
    root_.write(directory + "/mappings", "6\n");
    root_.write(directory + "/mapping0", "nmem3,268435456,135291469824,0\n");
    root_.write(directory + "/numa_node", fmt::format("{}\n", number));
    if (!domain.empty()) root_.write(directory + "/persistence_domain", domain + "\n");
    return directory;
  }
  std::string block_device(const std::string& in_region) {
    root_.write(in_region + "/namespace0.0/block/pmem0/size", "4096\n");
    return in_region + "/namespace0.0/block/pmem0";
  }
  std::string dax_device(const std::string& parent) {
    root_.write(parent + "/dax0.1/align", "1073741824\n");
    root_.write(parent + "/dax0.1/dax0.0/numa_node", "-1\n");
    return parent + "/dax0.1/dax0.0";
  }
  void link(const std::string& name, const std::string& target) {
    const std::filesystem::path path = root_.path() + "/" + name;
    create_directories(path.parent_path());
    std::filesystem::create_symlink(root_.path() + "/" + target, path);
  }
  Medium medium(Kind kind, const std::string& device, Machine machine = Machine::kBareMetal) {
    return medium_of_device(kind, root_.path() + "/" + device, machine);
  }

  test::Scratch root_;
};

TEST_F(FakeSysfs, OptaneWithAdrIsHardwareThatSurvivesPowerLoss) {
  const Medium found = medium(Kind::kDeviceDax, dax_device(region(1, "memory_controller")));
  EXPECT_EQ(found.domain, Domain::kMemoryController);
  EXPECT_EQ(found.fidelity(), Fidelity::kHardware);
  EXPECT_EQ(found.survives(), Survives::kPowerLoss);
  EXPECT_EQ(found.numa, 1);
  EXPECT_EQ(found.modules, 6U);
  EXPECT_EQ(found.alignment, 1U << 30);
  EXPECT_TRUE(found.optane);
}

TEST_F(FakeSysfs, EadrIsFoundUnderAFileSystem) {
  const Medium found =
      medium(Kind::kFileDax, block_device(region(0, "cpu_cache", "ACPI.NFIT", "0x802c")));
  EXPECT_EQ(found.domain, Domain::kCpuCache);
  EXPECT_FALSE(found.optane);
  EXPECT_MENTIONS(found.describe(), "cpu_cache: what is flushed survives power loss.");
}

TEST_F(FakeSysfs, ADomainThatIsAbsentOrStrangeIsUnknown) {
  EXPECT_EQ(medium(Kind::kFileDax, block_device(region(0, ""))).domain, Domain::kUnknown);
  const Medium strange = medium(Kind::kFileDax, block_device(region(1, "battery")));
  EXPECT_EQ(strange.domain, Domain::kUnknown);
  EXPECT_MENTIONS(strange.describe(), "names no persistence domain");
}

TEST_F(FakeSysfs, EmulatedNvdimmsAreNeitherHardwareNorDurable) {
  for (const Medium& found :
       {medium(Kind::kFileDax, block_device(region(0, "", "e820"))),
        medium(Kind::kDeviceDax, dax_device(region(1, "cpu_cache", "nfit_test.0"))),
        medium(Kind::kDeviceDax, dax_device(region(2, "memory_controller")), Machine::kGuest)}) {
    EXPECT_EQ(found.fidelity(), Fidelity::kSoftware);
    EXPECT_EQ(found.survives(), Survives::kSystemCrash);
  }
}

TEST_F(FakeSysfs, AVolatileRegionSurvivesNoMoreThanDram) {
  const std::string directory = region(0, "memory_controller");
  root_.write(directory + "/devtype", "nd_volatile\n");
  EXPECT_EQ(medium(Kind::kFileDax, block_device(directory)).survives(), Survives::kProcessCrash);
}

TEST_F(FakeSysfs, CxlRamIsHardwareButVolatileAndCxlPmemIsPersistent) {
  const std::string device =
      "sys/devices/platform/ACPI0017:00/root0/decoder0.0/region0/dax_region0/dax0.0";
  root_.write(device + "/numa_node", "1\n");
  const Medium ram = medium(Kind::kDeviceDax, device);
  EXPECT_EQ(ram.fidelity(), Fidelity::kHardware);
  EXPECT_EQ(ram.survives(), Survives::kProcessCrash);
  EXPECT_EQ(ram.alignment, 2U << 20);
  EXPECT_FALSE(ram.optane);

  const Medium persistent =
      medium(Kind::kDeviceDax, dax_device(region(0, "memory_controller", "CXL", "")));
  EXPECT_EQ(persistent.survives(), Survives::kPowerLoss);
  EXPECT_FALSE(persistent.optane);
}

TEST_F(FakeSysfs, JoinedDevicesAreAsWeakAsTheWeakest) {
  const std::string joined = "sys/devices/virtual/block/dm-0";
  link(joined + "/slaves/pmem0", block_device(region(0, "cpu_cache")));
  link(joined + "/slaves/pmem1",
       block_device(region(1, "memory_controller", "ACPI.NFIT", "0x802c")));
  root_.write(joined + "/part1/partition", "1\n");
  for (const std::string& device : {joined, joined + "/part1"}) {
    const Medium found = medium(Kind::kFileDax, device);
    EXPECT_EQ(found.domain, Domain::kMemoryController);
    EXPECT_EQ(found.fidelity(), Fidelity::kHardware);
    EXPECT_EQ(found.numa, std::nullopt);
    EXPECT_EQ(found.modules, 0U);
    EXPECT_FALSE(found.optane);
  }
  link(joined + "/slaves/pmem2", block_device(region(2, "", "e820")));
  EXPECT_EQ(medium(Kind::kFileDax, joined).fidelity(), Fidelity::kSoftware);
}

TEST_F(FakeSysfs, DaxOfUnknownOriginIsNotTrusted) {
  root_.write("sys/devices/virtual/block/ram0/size", "1\n");
  for (const Medium& found :
       {medium(Kind::kFileDax, "sys/devices/virtual/block/ram0"), medium(Kind::kFileDax, "absent"),
        medium(Kind::kDeviceDax, "absent")}) {
    EXPECT_EQ(found.fidelity(), Fidelity::kSoftware);
    EXPECT_EQ(found.survives(), Survives::kProcessCrash);
  }
}

TEST_F(FakeSysfs, ACharacterDeviceIsDaxOnlyIfSysfsSaysSo) {
  const FileDescriptor null(open("/dev/null", O_RDONLY | O_CLOEXEC));
  EXPECT_REFUSED(medium_of(null.get(), "it", root_.path()), InputError, "neither a file nor a DAX");
  const std::string device = dax_device(region(0, "cpu_cache"));
  root_.write("sys/bus/dax/uevent", "");
  link(device + "/subsystem", "sys/bus/dax");
  link("sys/dev/char/1:3", device);
  const Medium found = medium_of(null.get(), "it", root_.path());
  EXPECT_EQ(found.kind, Kind::kDeviceDax);
  EXPECT_EQ(found.domain, Domain::kCpuCache);
}

TEST_F(FakeSysfs, PlacesAreDaxDevicesWithAFileAndDaxMounts) {
  EXPECT_TRUE(find_places(root_.path()).empty());
  const std::string device = dax_device(region(0, "cpu_cache"));
  link("sys/bus/dax/devices/dax0.0", device);
  link("sys/bus/dax/devices/dax9.0", device);
  root_.write("dev/dax0.0", "");
  link("sys/class/block/pmem0", block_device(region(1, "memory_controller")));
  root_.write("dev/pmem0", "");
  link("dev/mapper/fast", "dev/pmem0");
  root_.write("mnt/my pmem/file", "");
  root_.write("proc/self/mounts",
              "/dev/sda1 / ext4 rw 0 0\n"
              "/dev/pmem0 /mnt/never xfs rw,dax=never 0 0\n"
              "/dev/mapper/fast /mnt/my\\040pmem xfs rw,dax=always 0 0\n");
  const std::vector<Place> places = find_places(root_.path());
  ASSERT_EQ(places.size(), 2U);
  EXPECT_EQ(places[0].path, "/dev/dax0.0");
  EXPECT_EQ(places[0].medium.domain, Domain::kCpuCache);
  EXPECT_EQ(places[1].path, "/mnt/my pmem");
  EXPECT_EQ(places[1].medium.numa, 1);
  EXPECT_TRUE(places[1].writable);
}

}  // namespace
}  // namespace hetbench::pmem
