#include "hardware/htm/support.hpp"

#include "sdk/htm_setup.hpp"
#include "tests/ddio/one_rank.hpp"
#include "tests/htm/simulated.hpp"
#include "tests/support/errors.hpp"

namespace hetbench::htm {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;

TEST(Status, HasOneCauseAndACode) {
  EXPECT_EQ(cause_of(0x73000001), Cause::kExplicit);
  EXPECT_EQ(code_of(0x73000001), 0x73);
  EXPECT_EQ(cause_of(0x6), Cause::kConflict);
  EXPECT_EQ(cause_of(0x8), Cause::kCapacity);
  EXPECT_EQ(cause_of(0xc), Cause::kCapacity);
  for (const unsigned status : {0x0U, 0x2U, 0x10U, 0x20U}) {
    EXPECT_EQ(cause_of(status), Cause::kOther);
  }
}

TEST(Status, IsCountedByCause) {
  AbortCounts counts;
  for (const unsigned status : {kStarted, 0xff000001U, 6U, 4U, 8U, 8U, 8U, 0U, 0U, 0U, 2U}) {
    counts.record(status);
  }
  counts += AbortCounts(counts);
  EXPECT_EQ((std::array{counts.attempts, counts.commits(), counts.explicits, counts.conflicts,
                        counts.capacities, counts.others}),
            (std::array<std::uint64_t, 6>{22, 2, 2, 4, 6, 8}));
}

TEST(RetryPolicy, GivesUpAfterAsManyAbortsAsTheCauseDeserves) {
  const auto aborts_until_fallback = [](unsigned status) {
    int aborts = 1;
    for (RetryPolicy policy; policy.should_retry(status);) ++aborts;
    return aborts;
  };
  EXPECT_EQ(aborts_until_fallback(kConflictBit | kRetryBit), 100);
  EXPECT_EQ(aborts_until_fallback(kRetryBit), 100);
  EXPECT_EQ(aborts_until_fallback(kExplicitBit), 100);
  EXPECT_EQ(aborts_until_fallback(kCapacityBit), 2);
  EXPECT_EQ(aborts_until_fallback(0), 1);
}

TEST(Support, TellsTheReasonsForLackingRtmApart) {
  using enum Availability;
  constexpr unsigned kZen3 = 0xa00f11;
  constexpr unsigned kHaswellEp = 0x306f2;
  constexpr unsigned kBroadwellEp = 0x406f1;
  constexpr unsigned kKabyLake = 0x906e9;
  constexpr unsigned kSkylakeSp = 0x50654;
  constexpr unsigned kCascadeLake = 0x50657;
  constexpr unsigned kIceLakeSp = 0x606a6;
  constexpr unsigned kSapphireRapids = 0x806f8;
  constexpr unsigned kAlderLake = 0x90672;
  const std::string disabled = "Mitigation: TSX disabled";
  const std::string immune = "Not affected";
  struct Host {
    Evidence evidence;
    Availability availability;
    std::string says;
  };
  const auto intel = [](unsigned signature, Evidence evidence) {
    evidence.intel = true;
    evidence.signature = signature;
    return evidence;
  };
  const std::vector<Host> hosts = {
      {{}, kNoRtm, "no RTM"},
      {{.signature = kZen3, .command_line = "tsx=off", .async_abort = immune}, kNoRtm, "Xeon"},
      {{.signature = kZen3, .guest = true}, kNoRtm, "no RTM"},
      {intel(kAlderLake, {.command_line = "tsx=off", .async_abort = immune}), kNoRtm, "no RTM"},
      {intel(kKabyLake, {.async_abort = immune}), kNoRtm, "no RTM"},
      {intel(kBroadwellEp, {.rtm = true, .trial = Trial::kCommitted}), kUsable, "committed"},
      // It has no switch, so the option does nothing.
      {intel(kSkylakeSp, {.rtm = true, .command_line = "tsx=off", .trial = Trial::kCommitted}),
       kUsable, "committed"},
      {intel(kCascadeLake, {.async_abort = disabled}), kOffInKernel, "(its default); boot with"},
      {intel(kCascadeLake, {.command_line = "ro tsx=auto", .async_abort = disabled}), kOffInKernel,
       "(tsx=auto)"},
      {intel(kIceLakeSp, {.command_line = "tsx_async_abort=off", .async_abort = immune}),
       kOffInKernel, "(its default); boot with tsx=on"},
      {intel(kSapphireRapids, {.command_line = "tsx=on quiet tsx=off", .async_abort = immune}),
       kOffInKernel, "(tsx=off)"},
      {intel(kSapphireRapids, {.guest = true, .command_line = "tsx=on"}), kOffInKernel, "host"},
      {intel(kSapphireRapids, {.command_line = "tsx=on"}), kOffInMicrocode, "firmware"},
      {intel(kSkylakeSp, {.command_line = "tsx=off"}), kOffInMicrocode, "firmware"},
      {intel(kHaswellEp, {.async_abort = immune}), kOffInMicrocode, "erratum"},
      {intel(kKabyLake, {.always_abort = true, .force_abort = true, .async_abort = disabled}),
       kOffInMicrocode, "aborts every transaction"},
      {intel(kKabyLake, {.rtm = true, .always_abort = true, .trial = Trial::kAborted}),
       kOffInMicrocode, "aborts every transaction"},
      {intel(kSkylakeSp, {.rtm = true, .force_abort = true, .trial = Trial::kAborted}),
       kAlwaysAborts, "allow_tsx_force_abort"},
      {intel(kCascadeLake, {.guest = true, .rtm = true, .trial = Trial::kAborted}), kAlwaysAborts,
       "boot the host"},
      {{.signature = kZen3, .assumed = true, .trial = Trial::kFaulted}, kNoRtm, "illegal"},
  };
  for (const Host& host : hosts) {
    const Support found = decide(host.evidence);
    EXPECT_EQ(to_string(found.availability), to_string(host.availability)) << found.reason;
    EXPECT_THAT(found.reason, HasSubstr(host.says));
    EXPECT_EQ(found.runs_regions, found.usable()) << found.reason;
    EXPECT_EQ(found.remedy.empty(), found.usable()) << found.reason;
  }
}

TEST(Support, OnThisCpuRegionsCommitAndAbortAsAsked) {
  if (!support().usable()) GTEST_SKIP() << support().reason;
  EXPECT_FALSE(in_region());
  volatile int word = 0;
  bool inside = false;
  unsigned status = 0;
  for (int i = 0; i < 1000 && !inside; ++i) {
    if (begin() != kStarted) continue;
    inside = in_region();
    word = 1;
    end();
  }
  for (int i = 0; i < 1000 && cause_of(status) != Cause::kExplicit; ++i) {
    status = begin();
    if (status != kStarted) continue;
    word = 2;
    abort<0x73>();
  }
  EXPECT_TRUE(inside);
  EXPECT_EQ(code_of(status), 0x73);
  EXPECT_TRUE(word == 1);
}

TEST(ChooseRtm, NamesTheBackEndAndItsFidelity) {
  const Support assumed = decide({.assumed = true, .trial = Trial::kAborted});
  const auto choose = [](const char* wanted, const Support& own) {
    test::OneRank one;
    const bool rtm = choose_rtm(one.rank, {{"htm", std::string(wanted)}}, own);
    EXPECT_EQ(one.rank.conditions.backends.at("htm"), rtm ? "rtm" : "software");
    return std::pair(rtm, one.rank.conditions.fidelity);
  };
  EXPECT_EQ(choose("auto", test::usable_rtm()), std::pair(true, Fidelity::kHardware));
  EXPECT_EQ(choose("software", test::usable_rtm()), std::pair(false, Fidelity::kSoftware));
  EXPECT_EQ(choose("auto", test::no_rtm()), std::pair(false, Fidelity::kSoftware));
  EXPECT_EQ(choose("rtm", assumed), std::pair(true, Fidelity::kSoftware));
  EXPECT_ERROR(choose("rtm", test::no_rtm()), Unavailable, "no RTM; use an Intel Xeon");
}

TEST(ChooseRtm, OneRankWithoutItDecidesForAll) {
  ThreadGroup::Meeting meeting(2);
  const auto choose_in = [&](std::size_t index) {
    ThreadGroup group(index, meeting);
    Rank rank(group);
    rank.hosts = {"new", "old"};
    const Support own = index == 0 ? test::usable_rtm() : test::no_rtm();
    EXPECT_FALSE(choose_rtm(rank, {{"htm", std::string("auto")}}, own));
    if (index == 0) {
      EXPECT_THAT(rank.conditions.notes, Contains(HasSubstr("rank 1 on old")));
    }
    EXPECT_ERROR(choose_rtm(rank, {{"htm", std::string("rtm")}}, own), Unavailable, "no RTM");
  };
  const std::jthread other(choose_in, 1);
  choose_in(0);
}

}  // namespace
}  // namespace hetbench::htm
