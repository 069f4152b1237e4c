#include <gmock/gmock.h>

#include <atomic>
#include <chrono>

#include "tests/sdk/ranks.hpp"
#include "tests/support/errors.hpp"

namespace hetbench::test {
namespace {

Params brief_case() { return {{"warmup", 0.002}, {"duration", 0.01}}; }

TEST(TimedWindow, KeepsOnlyTheTimedPassAndMergesItsThreads) {
  on_ranks(2, 3, [](Rank& rank) {
    TimedWindow window(rank, brief_case());
    std::vector<double> prepared;
    window.prepare = [&](const Pass& pass) { prepared.push_back(pass.seconds); };
    const std::size_t sum = window.on_each_thread(
        [](const Pass& pass) { return pass.timed ? pass.thread + 1 : std::size_t{1000}; });
    EXPECT_EQ(sum, 6U);
    EXPECT_THAT(prepared, testing::ElementsAre(0.002, 0.01));

    const Histogram merged = window.on_each_thread([](const Pass& /*pass*/) {
      Histogram own;
      own.record(1);
      return own;
    });
    EXPECT_EQ(merged.count(), 3U);
  });
}

TEST(TimedWindow, StartsNoThreadUntilEveryRankHasFinishedWarmingUp) {
  std::atomic<int> warm = 0;
  on_ranks(3, 2, [&](Rank& rank) {
    TimedWindow(rank, brief_case()).on_each_thread([&](const Pass& pass) {
      if (pass.timed) {
        EXPECT_EQ(warm, 6);
        return;
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(10 * rank.index() + pass.thread));
      ++warm;
    });
  });
}

TEST(TimedWindow, ARateIsOverTheTimeUntilTheLastOperationEnded) {
  on_ranks(1, 2, [](Rank& rank) {
    TimedWindow window(rank, brief_case());
    window.on_each_thread([](Pass& pass) {
      while (!pass.is_over()) std::this_thread::yield();
    });
    EXPECT_GE(window.span().seconds(), 0.00999);

    window.on_each_thread([](Pass& pass) {
      pass.finished = pass.start + pass.clock.ticks(0.25 * static_cast<double>(pass.thread + 1));
    });
    Outcome outcome;
    window.report_rate(outcome, "throughput", 100);
    EXPECT_NEAR(outcome.metrics.at("throughput"), 200, 0.01);
    EXPECT_NEAR(outcome.window.value().seconds(), 0.5, 1e-6);
  });
}

TEST(TimedWindow, TheTimedPartOfATargetLastsAsLongAsTheWork) {
  std::atomic<double> warmed_at = 0;
  std::atomic<double> worked_until = 0;
  on_ranks(2, 1, [&](Rank& rank) {
    TimedWindow window(rank, brief_case());
    if (rank.index() == 0) {
      return window.on_this_thread([&](const Pass& pass) {
        while (!pass.is_over()) std::this_thread::yield();
        (pass.timed ? worked_until : warmed_at) = monotonic_seconds();
      });
    }
    window.attend();
    EXPECT_GE(rank.timed_from, warmed_at);
    EXPECT_GE(rank.timed_until, worked_until);
  });
}

TEST(TimedWindow, AThreadThatIsDoneServesUntilAllRanksAre) {
  // Rank 1 can finish a pass only once each thread of rank 0 has served it after finishing its own.
  std::array<std::atomic<int>, 2> served{};
  on_ranks(2, 2, [&](Rank& rank) {
    TimedWindow window(rank, brief_case());
    window.serve = [&](std::size_t thread) { served.at(thread) += rank.index() == 0 ? 1 : 0; };
    const int passes = window.on_each_thread([&](const Pass& pass) {
      if (rank.index() == 0) return 1;
      const int before = served.at(pass.thread);
      Waiter(rank.deadline, "service from", "rank 0").until([&] {
        return served.at(pass.thread) > before + 10;
      });
      return 1;
    });
    EXPECT_EQ(passes, 2);
  });
}

TEST(TimedWindow, SaysWhereToMakeIt) {
  on_ranks(1, 1, [](Rank& rank) {
    EXPECT_ERROR(TimedWindow(rank, {}).attend(), Error, "make it in measure()");
  });
}

TEST(TimedWindow, ThrowsWhatAThreadThrew) {
  on_ranks(1, 3, [](Rank& rank) {
    const auto body = [](const Pass& pass) {
      if (pass.timed && pass.thread == 2) throw Error("thread 2 gave up");
    };
    TimedWindow window(rank, brief_case());
    EXPECT_ERROR(window.on_each_thread(body), Error, "thread 2 gave up");
    window.serve = [](std::size_t /*thread*/) {};
    EXPECT_ERROR(window.on_each_thread(body), Error, "thread 2 gave up");
  });
}

}  // namespace
}  // namespace hetbench::test
