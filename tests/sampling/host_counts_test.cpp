#include <gtest/gtest.h>

#include "core/words.hpp"
#include "hardware/counters/ipmctl.hpp"
#include "hardware/counters/pcm.hpp"
#include "harness/launch/job.hpp"

namespace hetbench::harness::sampling {
namespace {

using counters::Counts;
using counters::Tool;

TEST(PcmReader, GivesASampleWithItsLastRowOnceItKnowsHowManyThereAre) {
  counters::PcmReader reader(Tool::kPcmPcie, 0.5);
  const char* heading = "Skt,PCIRdCur,ItoM,ItoMCacheNear,UCRdF,WiL";
  for (const char* line : {"Update every 0.5 seconds", heading, "0,1,1,1,1,1", "1,1,1,1,1,1"}) {
    EXPECT_FALSE(reader.read(line));
  }
  EXPECT_TRUE(reader.read(heading));
  EXPECT_FALSE(reader.read("0,1,2,3,4,5"));
  EXPECT_EQ(reader.begun(), 2U);
  EXPECT_EQ(reader.read("1,10,20,30,40,50").value().counts, (Counts{{"pcie_line_reads", 22},
                                                                    {"pcie_line_writes", 110},
                                                                    {"pcie_partial_writes", 66},
                                                                    {"mmio_writes", 110}}));
  EXPECT_FALSE(reader.finish());
}

std::string module_text(const char* name, std::uint64_t media, std::uint64_t requests) {
  return fmt::format(
      "---DimmID={0}---\n   MediaReads=0x{3:032x}\n   TotalMediaReads=0x{1:032x}\n"
      "   TotalMediaWrites=0x{1:032x}\n   TotalReadRequests=0x{2:032x}\n"
      "   TotalWriteRequests=0x{2:032x}\n",
      name, media, requests, 7);
}

TEST(Ipmctl, DifferencesAreExactAboveWhatADoubleHolds) {
  constexpr std::uint64_t kOld = std::uint64_t{1} << 60U;
  const auto before = counters::read_ipmctl(module_text("0x1", kOld, 0) + module_text("0x2", 0, 0));
  const auto after =
      counters::read_ipmctl(module_text("0x1", kOld + 3, 1) + module_text("0x2", 5, 1));
  const counters::Sample sample = counters::sample_between(before, after, 2);
  EXPECT_EQ(sample.counts.at("media_writes"), 4);
  EXPECT_EQ(sample.counts.at("write_requests"), 1);
  EXPECT_EQ(sample.rejected, 0U);
}

TEST(Ipmctl, TheMediaReadsThatComeWithWritesAreNoReadAmplification) {
  const auto totals = [](std::uint64_t media_reads, std::uint64_t media_writes) {
    return std::map<std::string, std::uint64_t>{{"media_reads", media_reads},
                                                {"media_writes", media_writes}};
  };
  const counters::Sample sample =
      counters::sample_between({{"a", totals(0, 0)}, {"b", totals(0, 0)}},
                               {{"a", totals(500, 400)}, {"b", totals(30, 40)}}, 1);
  EXPECT_EQ(sample.counts, (Counts{{"media_reads", 100}, {"media_writes", 440}}));
}

TEST(PcmVersion, IsReadFromItsOwnLineOrFromAnOldBanner) {
  using counters::pcm_version_in;
  EXPECT_EQ(pcm_version_in("version: (2023-02-24 ID=abc1234)\n"), "(2023-02-24 ID=abc1234)");
  EXPECT_EQ(pcm_version_in("\n Processor Counter Monitor: Memory  (2021-10-25 ID=f510546)\n"),
            "(2021-10-25 ID=f510546)");
  EXPECT_FALSE(pcm_version_in(" Intel(r) Performance Counter Monitor: PCIe Bandwidth\n"));
}

TEST(Ipmctl, RejectsTotalsThatFallAndModulesThatVanish) {
  const auto before = counters::read_ipmctl(module_text("0x1", 9, 9));
  for (const std::string& text : {module_text("0x1", 8, 10), module_text("0x2", 10, 10)}) {
    const auto sample = counters::sample_between(before, counters::read_ipmctl(text), 1);
    EXPECT_TRUE(sample.counts.empty());
    EXPECT_GT(sample.rejected, 0U);
  }
  EXPECT_THROW(counters::read_ipmctl("No functional DIMMs in the system."), InputError);
  EXPECT_THROW(counters::read_ipmctl("DimmID=0x1\nTotalMediaReads=0x1"), InputError);
  EXPECT_THROW(counters::read_ipmctl("DimmID=0x1\nTotalMediaReads=N/A"), InputError);
}

TEST(SpareCpus, PreferFreeCoresThenSiblingsThenSleepersAndOnlyThenMeasuredCpus) {
  const std::vector<Cpu> cpus = {{0, 0, 0}, {4, 0, 1}, {1, 0, 0}, {5, 0, 1}};
  const std::vector<RankDemand> ranks = {{.busy = true}, {.busy = false}};
  const auto spare = [&](std::vector<int> busy, std::vector<int> idle) {
    return spare_cpus(cpus, ranks, {{std::move(busy), std::move(idle)}});
  };
  EXPECT_EQ(spare({0}, {}).cpus, (std::vector{1, 5}));
  EXPECT_EQ(spare({0}, {1}).cpus, (std::vector{4, 5}));
  EXPECT_EQ(spare({0, 4, 1}, {5}).cpus, (std::vector{5}));
  EXPECT_FALSE(spare({0, 4, 1}, {5}).measured);
  EXPECT_TRUE(spare({0, 4, 1, 5}, {5}).measured);
}

TEST(CounterMetrics, RatiosComeFromCountsAndNoHostIsTakenForZero) {
  const auto host = [](const char* name, const HostCounts& counted) {
    return launch::RankResult{
        .host = name, .report = launch::decode_report(encode(launch::Report{.counted = counted}))};
  };
  const std::vector<launch::RankResult> ranks = {
      host("a", {{{"pcie_line_writes", 900}, {"pcie_write_hits", 900}, {"dram_read_traffic", 5}}}),
      {.host = "a", .report = launch::Report{}},
      host("b", {{{"pcie_line_writes", 100}, {"pcie_write_hits", 0}}, {"No luck."}})};
  store::Record record;
  record.ranks.resize(ranks.size());
  launch::add_counter_metrics({}, ranks, record);
  Counts metrics;
  for (const store::Measurement& metric : record.metrics) metrics[metric.name] = metric.value;
  EXPECT_EQ(metrics, (Counts{{"ddio_write_hit_rate", 0.9}, {"pcie_line_writes", 1000}}));
  EXPECT_EQ(record.ranks[0].metrics.size(), 3U);
  EXPECT_TRUE(record.ranks[1].metrics.empty());
  EXPECT_TRUE(record.notes.contains("b: No luck."));
}

}  // namespace
}  // namespace hetbench::harness::sampling
