#include "hardware/injected_faults.hpp"
#include "systems/octopus/bench/benchmarks.hpp"
#include "systems/octopus/bench/hints.hpp"
#include "systems/octopus/bench/record_file.hpp"
#include "tests/octopus/support.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/in_threads.hpp"
#include "tests/support/power_cut.hpp"
#include "tests/support/scratch.hpp"

namespace hetbench::octopus::test {
namespace {

std::vector<Outcome> run_io(const Params& settings,
                            const std::function<void(fabric::Options&)>& alter_fabric = {}) {
  Params params{{"fabric", "shm"}, {"path", "dram"}, {"file_size", 64 * kKiB}, {"size", 1000}};
  for (const auto& [key, value] : settings) params.set(key, value);
  return hetbench::test::run_in_threads(io_benchmark(), params, alter_fabric);
}

bool has_note(const Outcome& outcome, std::string_view start) {
  return std::ranges::any_of(outcome.notes, [&](const auto& n) { return n.starts_with(start); });
}

TEST(OctopusIo, EachStepCountsWhatItChangesAndSaysWhatItCouldNot) {
  struct Expected {
    const char* step;
    double wire_bytes;
    double round_trips;
    double applied;
    std::size_t missing;
  };
  for (const Expected& expected : {Expected{"none", 1008, 2, 0, 0},
                                   {"socket", 1008, 2, 0, 1},
                                   {"ddio_off", 1008, 2, 0, 2},
                                   {"aligned", 1032, 2, 1, 2},
                                   {"chained", 1032, 1, 2, 2},
                                   {"auto", 1032, 1, 2, 0}}) {
    SCOPED_TRACE(expected.step);
    const std::vector<Outcome> ranks = run_io({{"hints", expected.step}});
    const Outcome& client = ranks[1];
    EXPECT_TRUE(client.checks.at("data_intact"));
    EXPECT_EQ(client.metrics.at("wire_bytes_per_op"), expected.wire_bytes);
    EXPECT_EQ(client.metrics.at("round_trips_per_op"), expected.round_trips);
    EXPECT_EQ(client.metrics.at("hints_applied"), expected.applied);
    EXPECT_EQ(client.metrics.at("bandwidth"), 1000 * client.metrics.at("throughput"));
    EXPECT_EQ(client.metrics.at("durable"), 0);
    EXPECT_EQ(has_note(ranks[0], "The hint socket was not applied"), expected.missing >= 1);
    EXPECT_EQ(has_note(ranks[0], "The hint ddio_off was not applied"), expected.missing >= 2);
  }
}

TEST(OctopusIo, SeveralServersClientsAndThreadsKeepTheirData) {
  for (const char* operation : {"write", "read"}) {
    const std::vector<Outcome> ranks = run_io({{"operation", operation},
                                               {"fabric", "hostile"},
                                               {"ranks", 5},
                                               {"servers", 3},
                                               {"threads", 2},
                                               {"hints", "none"},
                                               {"flush", "cpu"},
                                               {"size", 13},
                                               {"pattern", "scattered"}});
    EXPECT_TRUE(hetbench::test::all_checks_hold({ranks[3], ranks[4]})) << operation;
  }
}

TEST(OctopusIo, TheCheckFailsOnAFabricThatDamagesData) {
  for (const char* operation : {"write", "read"}) {
    const auto ranks =
        run_io({{"operation", operation}, {"fabric", "hostile"}},
               [](fabric::Options& /*options*/) { injected_faults().next_fabric_corrupts = true; });
    EXPECT_FALSE(ranks[1].checks.at("data_intact")) << operation;
  }
}

TEST(OctopusIo, TheCheckSeesAStrayWriteInARecordOrItsPadding) {
  const auto fabric = fabric::open({.backend = "shm"});
  const auto pool = formatted_pool(3, {.files = 3});
  Server server(*fabric, *pool);
  const auto user = user_of(*fabric, server);
  for (const std::size_t offset : {50, 110, 128 * 9}) {
    RecordFile records(*fabric, user->client, std::to_string(offset),
                       {.size = 100, .stride = 128, .records = 10});
    records.write_until(0, Deadline::after(30));
    EXPECT_TRUE(records.is_intact());
    user->write(records.file(), offset, {std::byte{2}});
    EXPECT_FALSE(records.is_intact()) << offset;
  }
}

TEST(OctopusIo, EveryStepIsDurableUnlessAFlushIsNamed) {
  using enum durable::Flush;
  using hetbench::test::SimulatedFabric;
  const auto flush = [](const char* step, const char* wish, const durable::Platform& platform) {
    return durable::choose_flush(flush_for({{"hints", step}, {"flush", wish}}, {&platform, 1}),
                                 platform, durable::WeakFlush::kAllow, "");
  };
  EXPECT_EQ(flush("auto", "auto", SimulatedFabric::kDdioOn), kCpu);
  EXPECT_EQ(flush("none", "auto", SimulatedFabric::kDdioOn), kCpu);
  EXPECT_EQ(flush("chained", "auto", SimulatedFabric::kDdioOn), kCpu);
  EXPECT_EQ(flush("aligned", "auto", SimulatedFabric::kDdioOff), kRead);
  EXPECT_EQ(flush("chained", "auto", SimulatedFabric::kDdioOff), kReadBatched);
  EXPECT_EQ(flush("none", "read", SimulatedFabric::kDdioOn), kRead);
  EXPECT_EQ(flush("chained", "read", SimulatedFabric::kDdioOff), kReadBatched);
  const Outcome unflushed = run_io({{"hints", "chained"}, {"flush", "none"}})[1];
  EXPECT_EQ(unflushed.details.at("survives"), "nothing");
  EXPECT_TRUE(has_note(unflushed, "The hint chained was not applied"));
}

TEST(OctopusIo, TheSocketHintNeedsMemoryAdapterAndThreadOnOneNode) {
  const fabric::Identity adapter{"verbs", Fidelity::kHardware, "mlx5_0:1:0", 1};
  EXPECT_EQ(obstacle_to_socket({.numa = 1}, adapter, 1), "");
  EXPECT_NE(obstacle_to_socket({.numa = 1}, adapter, 0), "");
  EXPECT_NE(obstacle_to_socket({.numa = 0}, adapter, 0), "");
  EXPECT_NE(obstacle_to_socket({}, adapter, 1), "");
}

TEST(OctopusIo, ContradictionsAndAnExistingFileAreRefused) {
  const hetbench::test::Scratch scratch;
  EXPECT_ERROR(run_io({{"path", scratch.write("mine", "text")}}), InputError, "overwrite=true");
  EXPECT_ERROR(run_io({{"servers", 2}}), InputError, "ranks=3");
  EXPECT_ERROR(run_io({{"size", kMiB}}), InputError, "raise file_size");
  EXPECT_ERROR(run_io({{"hints", "none"}, {"flush", "read_batched"}}), InputError, "hints=chained");
  EXPECT_ERROR(run_io({{"hints", "chained"}, {"ddio", "on"}}), InputError, "ddio=keep");
}

TEST(OctopusIo, TheFindingComparesCasesThatDifferOnlyInTheStep) {
  const auto point = [](const char* step, int size, double bandwidth) {
    return Point{{{"hints", step}, {"size", size}, {"flush", "read"}, {"operation", "write"}},
                 {{"bandwidth", bandwidth}, {"hints_applied", 2}}};
  };
  const std::array points = {point("none", 100, 2), point("none", 200, 1), point("aligned", 100, 9),
                             point("chained", 100, 3), point("chained", 300, 9)};
  EXPECT_EQ(hint_findings(points),
            std::vector<std::string>{
                "Writes of 100B with flush=read get 1.50 times their untuned bandwidth from the 2 "
                "of 4 hints that could be applied; their real gain needs hardware."});
}

}  // namespace
}  // namespace hetbench::octopus::test
