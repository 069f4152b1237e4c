#include "hardware/counters/cpu_events.hpp"

#include <gmock/gmock.h>
#include <linux/perf_event.h>
#include <sys/mman.h>

#include <latch>
#include <thread>

#include "harness/launch/job.hpp"
#include "tests/support/scratch.hpp"

namespace hetbench::counters {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr int kPages = 5000;

void fault_pages() {
  for (int i = 0; i < kPages; ++i) {
    void* const page = mmap(nullptr, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *static_cast<volatile char*>(page) = 1;
    munmap(page, 1);
  }
}

// Most machines that run the tests have no hardware counters, so a software event stands in.
TEST(CpuCounters, CountEveryThreadButOnlyWhileStarted) {
  std::latch go(1), done(2), counted(1);
  const auto work = [&] {
    go.wait();
    fault_pages();
    done.count_down();
    counted.wait();
  };
  const std::jthread older(work);
  CpuCounters counters(
      std::to_array<CpuEvent>({{"faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS}}));
  const std::jthread younger(work);
  fault_pages();
  counters.start();
  go.count_down();
  std::jthread(fault_pages).join();
  done.wait();
  const CpuCounts counts = counters.stop();
  counted.count_down();

  const double faults = counts.totals.at("page_faults");
  EXPECT_GE(faults, 3 * kPages);
  if (!counts.totals.contains("faults")) GTEST_SKIP() << *counts.notes.begin();
  EXPECT_NEAR(counts.totals.at("faults"), faults, 0.02 * faults);
}

TEST(CpuCounters, LeaveOutWithOneNoteWhatCannotBeCounted) {
  CpuCounters counters(std::to_array<CpuEvent>(
      {{"unicorns", PERF_TYPE_SOFTWARE, 1000}, {"dragons", PERF_TYPE_HARDWARE, 1000}}));
  counters.start();
  const CpuCounts counts = counters.stop();
  EXPECT_FALSE(counts.totals.contains("unicorns"));
  EXPECT_THAT(counts.notes, ElementsAre(HasSubstr("Not counted (unicorns, dragons)")));
}

TEST(CpuCounters, ScaleUpOnlyTheTimeThatNoKindOfCoreCounted) {
  const auto estimate = [](std::vector<EventReading> rises) {
    const EventEstimate found = estimate_count(rises).value();
    return std::pair(found.count, found.is_scaled);
  };
  EXPECT_EQ(estimate({{300, 100, 100}}), std::pair(300.0, false));
  EXPECT_EQ(estimate({{300, 100, 25}}), std::pair(1200.0, true));
  // On a hybrid CPU, each kind's counter runs for only a part of the time, and nothing is missing.
  EXPECT_EQ(estimate({{300, 100, 75}, {50, 100, 25}}), std::pair(350.0, false));
  EXPECT_EQ(estimate({{300, 100, 50}, {0, 100, 0}}), std::pair(600.0, true));
  EXPECT_FALSE(estimate_count({{{0, 100, 0}}}));
}

TEST(CpuCounters, FindTheKindsOfCoreOfAHybridCpu) {
  const test::Scratch scratch;
  const auto add = [&](const std::string& name, const std::string& list, int type) {
    scratch.write(name + "/" + list, "0-3\n");
    scratch.write(name + "/type", fmt::format("{}\n", type));
  };
  add("uncore_imc", "cpumask", 20);
  add("cpu_core", "cpus", 4);
  EXPECT_THAT(core_kinds(scratch.path()), ElementsAre(0));
  add("cpu_atom", "cpus", 10);
  EXPECT_THAT(core_kinds(scratch.path()), ElementsAre(4ULL << 32, 10ULL << 32));
}

std::map<std::string, double> by_name(const std::vector<harness::store::Measurement>& metrics) {
  std::map<std::string, double> values;
  for (const auto& metric : metrics) values[metric.name] = metric.value;
  return values;
}

TEST(CpuMetrics, AServerHasItsPartOfEachOperationAndNoGapIsSummed) {
  using harness::launch::Report;
  const Benchmark benchmark{.metrics = {{"throughput", Unit::kOpsPerSecond}}};
  const Report server{.cpu =
                          CpuCounts{{{"cycles", 3000}, {"instructions", 1000}}, 2, {"No misses."}}};
  const Report client{
      .outcome = {.metrics = {{"throughput", 5}}, .window = Window{1, 3}},
      .cpu = CpuCounts{{{"cycles", 1000}, {"instructions", 7000}, {"cache_misses", 20}}, 2}};
  harness::store::Record record;
  record.ranks.resize(2);
  harness::launch::add_cpu_metrics(
      benchmark, {{.host = "a", .report = server}, {.host = "b", .report = client}}, record);
  EXPECT_EQ(by_name(record.metrics), (Counts{{"cycles_per_op", 400},
                                             {"instructions_per_op", 800},
                                             {"instructions_per_cycle", 2}}));
  EXPECT_EQ(by_name(record.ranks[0].metrics).at("cycles_per_op"), 300);
  EXPECT_EQ(by_name(record.ranks[1].metrics).at("cache_misses_per_op"), 2);
  EXPECT_THAT(record.notes, ElementsAre("a: No misses."));
}

}  // namespace
}  // namespace hetbench::counters
