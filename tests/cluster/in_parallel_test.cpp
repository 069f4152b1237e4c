#include "harness/launch/in_parallel.hpp"

#include <array>
#include <atomic>
#include <thread>

#include <hetbench/clock.hpp>

#include "tests/support/errors.hpp"

namespace hetbench::harness::launch {
namespace {

TEST(InParallel, RunsDisjointPairsAtOnceAndNeverTwoOnAHost) {
  std::vector<std::vector<std::string>> tasks = {{"0", "1"}, {"2", "3"}, {"4", "5"}};
  for (int i = 0; i < 200; ++i)
    tasks.push_back({std::to_string(i % 8), std::to_string((i % 8 + 1 + i / 8 % 7) % 8)});
  std::array<std::atomic<int>, 8> users{};
  std::atomic<int> first_three = 0;
  std::atomic<std::size_t> done = 0;
  run_on_free_hosts(tasks, 3, [&](std::size_t task) {
    for (const std::string& host : tasks[task]) EXPECT_EQ(++users[std::stoi(host)], 1);
    if (task < 3) ++first_three;
    Waiter(Deadline::after(30), "the start of", "the others").until([&] {
      return first_three == 3;
    });
    std::this_thread::yield();
    for (const std::string& host : tasks[task]) --users[std::stoi(host)];
    ++done;
  });
  EXPECT_EQ(done, tasks.size());
}

TEST(InParallel, AnErrorStopsTheRest) {
  int started = 0;
  const auto fail = [&](std::size_t /*task*/) { throw Error("task {}", ++started); };
  EXPECT_ERROR(run_on_free_hosts({{"a"}, {"a"}, {"a"}}, 3, fail), Error, "task 1");
  EXPECT_EQ(started, 1);
}

}  // namespace
}  // namespace hetbench::harness::launch
