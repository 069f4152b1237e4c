#include <gtest/gtest.h>

#include "microbench/pmem/benchmarks.hpp"
#include "microbench/pmem/hints.hpp"
#include "tests/pmem/support.hpp"

namespace hetbench::microbench {
namespace {

class Advice : public ::testing::Test {
 protected:
  void measure(Params settings, double gain) {
    for (const bool follow : {false, true}) {
      settings.set("follow", follow);
      points_.push_back({test::planned(pmem_remote_write(), settings),
                         {{"bandwidth", follow ? gain : 1},
                          {"round_trips_per_op", follow ? 1 : 2},
                          {"partial_lines_per_op", follow ? 0 : 1.5},
                          {"partial_xplines_per_op", follow ? 0 : 2},
                          {"durable", 0}}});
    }
  }
  std::vector<std::string> lines(Fidelity fidelity, const std::string& backends = "") {
    for (Point& point : points_) {
      point.fidelity = fidelity;
      point.backends = backends;
    }
    return advise(points_);
  }

  std::vector<Point> points_;
};

TEST_F(Advice, OnOptaneGivesEachGainAndSaysWhatTheRestNeed) {
  measure({{"hint", "h4"}, {"size", 256}}, 0.95);
  measure({{"hint", "h4"}, {"size", 4096}}, 1.5);
  measure({{"hint", "xpline"}}, 1.02);
  measure({{"hint", "pcie_word"}}, 0.5);
  const std::vector<std::string> all = lines(Fidelity::kHardware, "fabric=verbs media=optane");
  ASSERT_EQ(all.size(), 9U);
  EXPECT_MENTIONS(all[0], "needs hardware: persistent memory on a second socket");
  EXPECT_MENTIONS(all[3],
                  "on this Optane it gave 0.95 to 1.50 times the bandwidth, most at size=4KiB.");
  EXPECT_MENTIONS(all[4], "made no difference (1.02 times");
  EXPECT_MENTIONS(all[5], "did harm (0.50 times");
  EXPECT_MENTIONS(all[5], "partial lines of a write from 1.5 to 0");
  EXPECT_MENTIONS(all[6], "not run; measure it with --set hint=cache_line");
}

TEST_F(Advice, NeverPassesOtherMemoryOffAsOptane) {
  measure({{"hint", "streaming"}}, 3);
  measure({{"hint", "doorbell"}}, 1.8);
  EXPECT_MENTIONS(lines(Fidelity::kHardware, "pmem=devdax").at(3), "which is not Optane");
  const std::vector<std::string> all = lines(Fidelity::kSoftware, "fabric=shm media=optane");
  ASSERT_EQ(all.size(), 9U);
  for (std::size_t i = 0; i < 8; ++i) EXPECT_MENTIONS(all[i], "): needs hardware: ");
  EXPECT_MENTIONS(all[3], "On the stand-in, which is no guide to that, it gave 3.00");
  EXPECT_MENTIONS(all[8], "round trips of a write from 2 to 1");
  EXPECT_MENTIONS(all[8], "does not make a write survive power loss");
  EXPECT_EQ(lines(Fidelity::kModelled).size(), 2U);
}

TEST_F(Advice, ComesOnlyFromPairsThatDiffer) {
  measure({}, 2);
  EXPECT_TRUE(lines(Fidelity::kHardware).empty());
  measure({{"hint", "writers"}, {"threads", 2}}, 2);
  measure({{"hint", "socket"}}, 2);
  points_.pop_back();
  EXPECT_MENTIONS(lines(Fidelity::kSoftware).at(8), "not run");
  const std::vector<std::string> all = lines(Fidelity::kHardware);
  EXPECT_MENTIONS(all.at(0), "not measured");
  EXPECT_MENTIONS(all.at(1), "not measured");
}

TEST(Hints, EachHasTwoCasesThatDifferInFollowAloneAndResolveDifferently) {
  for (const Hint& hint : hints()) {
    const Params followed =
        test::planned(pmem_remote_write(), {{"hint", hint.alias}, {"follow", true}});
    Params ignored = test::planned(pmem_remote_write(), {{"hint", hint.name}, {"follow", false}});
    Params knobs = with_knobs_resolved(ignored);
    knobs.set("follow", true);
    ignored.set("follow", true);
    EXPECT_TRUE(ignored == followed) << hint.name;
    EXPECT_FALSE(knobs == with_knobs_resolved(followed)) << hint.name;
  }
}

TEST(Hints, KeepTheUsersKnobsExceptThoseUnderTest) {
  const Params knobs = with_knobs_resolved(test::planned(pmem_remote_write(), {{"hint", "xpline"},
                                                                               {"follow", true},
                                                                               {"size", 300},
                                                                               {"pad", 8},
                                                                               {"ddio", "off"},
                                                                               {"side", "two"}}));
  EXPECT_EQ(knobs.count("size"), 300U);
  EXPECT_EQ(knobs.count("pad"), 256U);
  EXPECT_EQ(knobs.text("ddio"), "off");
  EXPECT_EQ(knobs.text("flush"), "auto");
}

}  // namespace
}  // namespace hetbench::microbench
