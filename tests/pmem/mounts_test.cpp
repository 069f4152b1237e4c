#include "hardware/pmem/mounts.hpp"

#include <fcntl.h>

#include <hetbench/detail/posix.hpp>
#include <hetbench/pmem.hpp>

#include "hardware/pmem/survey.hpp"
#include "tests/pmem/support.hpp"
#include "tests/support/scratch.hpp"

namespace hetbench::pmem {
namespace {

TEST(Backing, IsFollowedDownThroughOverlaysLoopsAndTheDeviceMapper) {
  const test::Scratch root;
  root.write("proc/self/mounts",
             "/dev/sda1 / ext4 rw 0 0\n"
             "tmpfs /run tmpfs rw 0 0\n"
             "/dev/zram0 /zram ext4 rw 0 0\n"
             "/dev/sdb /zram/disk xfs rw 0 0\n"
             "/dev/sdc /hidden ext4 rw 0 0\n"
             "/dev/ram0 /hidden ext4 rw 0 0\n"
             "/dev/loop0 /loop\\040in\\040ram ext4 rw 0 0\n"
             "/dev/loop1 /loop ext4 rw 0 0\n"
             "/dev/dm-0 /joined ext4 rw 0 0\n"
             "overlay /live overlay rw,lowerdir=/a,upperdir=/run/upper,workdir=/run/work 0 0\n"
             "overlay /layered overlay rw,lowerdir=/a,upperdir=/var/upper,workdir=/var/work 0 0\n"
             "overlay /unsynced overlay rw,lowerdir=/a,upperdir=/var/upper,volatile 0 0\n"
             "overlay /container overlay rw,lowerdir=/a,upperdir=/on/the/host 0 0\n"
             "overlay /circle overlay rw,lowerdir=/a,upperdir=/circle/upper 0 0\n"
             "/dev/fuse /fuse fuse rw 0 0\n"
             "server:/home /home nfs4 rw 0 0\n");
  for (const char* file :
       {"run/upper/a", "var/upper/a", "circle/upper/a", "run/image", "var/image",
        "sys/class/block/dm-0/slaves/sda2/a", "sys/class/block/dm-0/slaves/zram1/a"}) {
    root.write(file, "");
  }
  root.write("sys/class/block/loop0/loop/backing_file", "/run/image\n");
  root.write("sys/class/block/loop1/loop/backing_file", "/var/image\n");
  const auto expect = [&](Backing backing, std::initializer_list<std::string> directories) {
    for (const std::string& directory : directories)
      EXPECT_EQ(backing_of(directory + "/log", root.path()), backing) << directory;
  };
  expect(Backing::kDisk, {"/var", "/zram2", "/zram/disk", "/loop", "/layered", "/home"});
  expect(Backing::kMemory, {"/zram", "/hidden", "/loop in ram", "/joined", "/live", "/unsynced"});
  expect(Backing::kUnknown, {"/container", "/circle", "/fuse"});
}

TEST(Backing, OnlyAFileOnADiskIsSaidToSurvivePowerLoss) {
  const test::Scratch root;
  const FileDescriptor file(open(root.write("log", "").c_str(), O_RDWR | O_CLOEXEC));
  const auto medium_under = [&](const std::string& mount) {
    root.write("proc/self/mounts", mount + " 0 0\n");
    return medium_of(file.get(), "it", root.path());
  };
  const Medium disk = medium_under("/dev/sda / ext4 rw");
  if (disk.kind != Kind::kFile) GTEST_SKIP() << "needs temporary files in the page cache";
  EXPECT_EQ(disk.survives(), Survives::kPowerLoss);
  EXPECT_EQ(medium_under("/dev/zram0 / ext4 rw").survives(), Survives::kProcessCrash);
  const Medium unseen = medium_under("overlay / overlay rw,upperdir=/on/the/host");
  EXPECT_EQ(unseen.survives(), Survives::kProcessCrash);
  EXPECT_EQ(unseen.domain, Domain::kDisk);
  EXPECT_MENTIONS(unseen.describe(), "cannot be seen from here");
}

}  // namespace
}  // namespace hetbench::pmem
