#include "harness/output/outliers.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "core/error.hpp"
#include "core/posix.hpp"
#include "harness/output/places.hpp"
#include "tests/support/scratch.hpp"

namespace hetbench::harness {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

std::string node(int number) { return fmt::format("node{:02}", number); }

/// A made-up run of one case in many places.
class MadeUpRun {
 public:
  /// What a place yields, as a share of the usual bandwidth; these stand for other outcomes.
  static constexpr double kFails = -1;
  static constexpr double kSkips = -2;
  static constexpr double kOnShm = -3;

  explicit MadeUpRun(double noise = 0.01, std::size_t repetitions = 3, unsigned seed = 1)
      : noise_(noise), repetitions_(repetitions), random_(seed) {}

  void add(const Params& params, double share, Better better = Better::kHigher) {
    CaseSummary& result = summary.cases[{"net/test", params}];
    result.position = summary.cases.size();
    if (share == kFails || share == kSkips) {
      result.problems.push_back({share == kFails ? Status::kFailed : Status::kSkipped, "why", 1});
      return;
    }
    Series series{"bandwidth", Unit::kBytesPerSecond, better};
    for (std::size_t i = 0; i < repetitions_; ++i) {
      series.values.push_back(1e10 * std::abs(share) * std::exp(noise_ * normal_(random_)));
    }
    result.measured.push_back({share == kOnShm ? "fabric=shm" : "fabric=verbs",
                               share == kOnShm ? Fidelity::kSoftware : Fidelity::kHardware,
                               repetitions_,
                               false,
                               {series}});
  }
  MadeUpRun& hosts(int count, std::map<int, double> odd = {}, Better better = Better::kHigher) {
    for (int i = 0; i < count; ++i) add({{"host", node(i)}}, odd.contains(i) ? odd[i] : 1, better);
    return *this;
  }
  MadeUpRun& pairs(int count, std::map<int, double> odd = {},
                   std::map<std::pair<int, int>, double> links = {}) {
    for (int i = 0; i < count; ++i) {
      for (int j = i + 1; j < count; ++j) {
        double share = links.contains({i, j}) ? links[{i, j}] : 1;
        for (const int end : {i, j}) share = std::min(share, odd.contains(end) ? odd[end] : 1);
        add({{"host", node(i)}, {"peer", node(j)}}, share);
      }
    }
    return *this;
  }

  [[nodiscard]] std::set<std::string> named() const {
    std::set<std::string> names;
    for (const PlaceComparison& comparison : find_outliers(summary)) {
      for (const Outlier& outlier : comparison.outliers) {
        names.insert(fmt::format("{} {}", describe_place(outlier.place),
                                 kFlawNames.at(static_cast<std::size_t>(outlier.flaw))));
      }
    }
    return names;
  }

  RunSummary summary;

 private:
  double noise_;
  std::size_t repetitions_;
  std::mt19937 random_;
  std::normal_distribution<double> normal_;
};

TEST(Outliers, AUniformClusterNamesNobodyForASmallDifferenceOrForBeingFast) {
  EXPECT_THAT(MadeUpRun(0).hosts(50, {{3, 0.93}, {4, 2}}).named(), IsEmpty());
  EXPECT_THAT(MadeUpRun(0).pairs(12, {{3, 0.93}}).named(), IsEmpty());
}

TEST(Outliers, NoiseAloneSeldomNamesAnybody) {
  for (const std::size_t repetitions : {1, 3, 6}) {
    for (const int count : {2, 3, 4, 6, 8, 16, 40}) {
      int by_host = 0;
      int by_pair = 0;
      for (unsigned seed = 0; seed < 100; ++seed) {
        const double noise = seed % 2 == 0 ? 0.05 : 0.15;
        by_host += MadeUpRun(noise, repetitions, seed).hosts(count).named().empty() ? 0 : 1;
        if (count > 16) continue;
        by_pair += MadeUpRun(noise, repetitions, seed).pairs(count).named().empty() ? 0 : 1;
      }
      const int allowed = repetitions == 1 && count < 8 ? 12 : 3;
      EXPECT_LE(by_host, allowed) << count << " hosts, " << repetitions << " repetitions";
      EXPECT_LE(by_pair, allowed) << count << " hosts, " << repetitions << " repetitions";
    }
  }
}

TEST(Outliers, ASlowHostIsNamedAloneInAClusterOfAnySize) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    for (const int count : {2, 3, 4, 8, 30}) {
      EXPECT_THAT(MadeUpRun(0.02, 6, seed).hosts(count, {{1, 0.7}}).named(),
                  ElementsAre("node01 slow"));
      if (count == 2) continue;
      EXPECT_THAT(MadeUpRun(0.02, 6, seed).pairs(count, {{1, 0.7}}).named(),
                  ElementsAre("node01 slow"));
    }
  }
  EXPECT_THAT(MadeUpRun().hosts(8, {{1, 1.5}, {2, 0.5}}, Better::kLower).named(),
              ElementsAre("node01 slow"));
  EXPECT_THAT(MadeUpRun().hosts(8, {{1, 0}}).named(), ElementsAre("node01 slow"));
}

TEST(Outliers, ManyPeersRevealAHostThatIsWithinTheNoiseOfOnePair) {
  EXPECT_THAT(MadeUpRun(0.08, 1).pairs(100, {{7, 0.82}}).named(), ElementsAre("node07 slow"));
}

TEST(Outliers, BadHostsAndBadLinksAreToldApart) {
  MadeUpRun run;
  run.pairs(12, {{1, 0.5}, {2, 0.6}, {3, MadeUpRun::kFails}},
            {{{5, 6}, 0.5}, {{5, 7}, MadeUpRun::kFails}});
  EXPECT_THAT(run.named(), ElementsAre("node01 slow", "node02 slow", "node03 failed",
                                       "node05 - node06 slow", "node05 - node07 failed"));
  EXPECT_EQ(hosts_to_exclude(find_outliers(run.summary)), "node[01-03]");
  EXPECT_THAT(MadeUpRun().pairs(3, {}, {{{0, 1}, 0.5}}).named(),
              ElementsAre("node00 - node01 slow"));
}

TEST(Outliers, TheLivingAreNotBlamedWhenMostOfTheirPeersAreDead) {
  constexpr double kDead = MadeUpRun::kFails;
  EXPECT_THAT(MadeUpRun().pairs(5, {{2, kDead}, {3, kDead}, {4, kDead}}).named(),
              ElementsAre("node02 failed", "node03 failed", "node04 failed"));
  EXPECT_THAT(MadeUpRun().hosts(2, {{0, kDead}, {1, kDead}}).named(), IsEmpty());
}

TEST(Outliers, AHostThatOnlySendsSlowlyIsAHost) {
  MadeUpRun run;
  for (int i = 0; i < 6; ++i) {
    for (int j = 0; j < 6; ++j) {
      if (i != j) run.add({{"host", node(i)}, {"peer", node(j)}}, i == 4 ? 0.5 : 1);
    }
  }
  EXPECT_THAT(run.named(), ElementsAre("node04 slow"));
}

TEST(Outliers, FailuresSkipsAndWeakerBackEndsAreNamed) {
  EXPECT_THAT(
      MadeUpRun()
          .hosts(8, {{1, MadeUpRun::kFails}, {2, MadeUpRun::kSkips}, {3, MadeUpRun::kOnShm}})
          .named(),
      ElementsAre("node01 failed", "node02 skipped", "node03 backend"));
  EXPECT_THAT(MadeUpRun().pairs(3, {{0, MadeUpRun::kOnShm}}).named(),
              ElementsAre("node00 backend"));
  EXPECT_THAT(MadeUpRun().hosts(3, {{1, MadeUpRun::kSkips}, {2, MadeUpRun::kSkips}}).named(),
              IsEmpty());
}

TEST(Outliers, ADeviceIsComparedWithItsLike) {
  MadeUpRun adapters;
  MadeUpRun gpus;
  for (int i = 0; i < 6; ++i) {
    adapters.add({{"host", node(i)}, {"adapter", "fast0"}}, i == 2 ? 0.5 : 1);
    adapters.add({{"host", node(i)}, {"adapter", "storage0"}}, 0.1);
    gpus.add({{"host", node(0)}, {"gpu", i}}, i == 5 ? 0.5 : 1);
  }
  EXPECT_THAT(adapters.named(), ElementsAre("node02 fast0 slow"));
  EXPECT_THAT(gpus.named(), ElementsAre("node00 gpu 5 slow"));
}

TEST(Outliers, CasesThatHaveNotRunBlameNobody) {
  MadeUpRun run;
  run.hosts(4).summary.cases[{"net/test", {{"host", "late"}}}];
  EXPECT_THAT(run.named(), IsEmpty());
}

TEST(Outliers, TheFileHasTheHostList) {
  const test::Scratch scratch;
  RunDirectory directory(scratch.path());
  save_outliers(directory, MadeUpRun().hosts(9, {{3, 0.5}, {4, 0.5}}).summary);
  EXPECT_THAT(read_file(scratch.path() + "/outliers.json").value(),
              HasSubstr(R"("exclude": "node[03-04]")"));
}

}  // namespace
}  // namespace hetbench::harness
