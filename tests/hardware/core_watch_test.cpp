#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include <hetbench/clock.hpp>
#include <hetbench/detail/core_watch.hpp>

#include "hardware/topology/affinity.hpp"
#include "hardware/topology/topology.hpp"

namespace hetbench {
namespace {

constexpr double kWatchedSeconds = 0.2;

void spin_for(double seconds) {
  for (const Deadline end = Deadline::after(seconds); !end.expired();) {
  }
}

/// Another process that spins on one CPU for as long as this lives.
class Intruder {
 public:
  explicit Intruder(int cpu) : pid_(fork()) {
    if (pid_ != 0) return;
    pin_this_thread(cpu);
    spin_for(60);
    _exit(0);
  }
  Intruder(const Intruder&) = delete;
  Intruder& operator=(const Intruder&) = delete;
  ~Intruder() {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

 private:
  pid_t pid_;
};

class WatchingCores : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists("/proc/self/schedstat")) {
      GTEST_SKIP() << "this kernel keeps no scheduler statistics";
    }
  }

  int cpu = discover_topology().allowed.back().id;
};

TEST_F(WatchingCores, SeesAnotherProcessTakeTheCoreOfAThreadThatHasEnded) {
  const Intruder intruder(cpu);
  const CoreWatch watch(1);
  std::thread([this] {
    pin_this_thread(cpu);
    spin_for(kWatchedSeconds);
  }).join();
  const CoreLoss loss = watch.so_far();
  EXPECT_GT(loss.lost, 0.2 * kWatchedSeconds);
  EXPECT_TRUE(loss.matters());
  EXPECT_FALSE(loss.stopped);
}

TEST_F(WatchingCores, CountsNoSleepAsLost) {
  const CoreWatch watch(1);
  std::this_thread::sleep_for(std::chrono::duration<double>(kWatchedSeconds));
  const CoreLoss loss = watch.so_far();
  EXPECT_LT(loss.lost, loss.watched - 0.9 * kWatchedSeconds);
}

TEST(CoreLoss, MattersOnlyIfItCouldMoveAFigure) {
  EXPECT_FALSE((CoreLoss{.watched = 1, .lost = 0.04}).matters());
  EXPECT_TRUE((CoreLoss{.watched = 1, .lost = 0.06}).matters());
  EXPECT_FALSE((CoreLoss{.watched = 0.005, .lost = 0.001}).matters());
  EXPECT_TRUE((CoreLoss{.watched = 1, .stopped = true}).matters());
}

}  // namespace
}  // namespace hetbench
