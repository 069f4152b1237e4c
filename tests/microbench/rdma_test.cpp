#include <gtest/gtest.h>

#include <hetbench/rpc.hpp>

#include "hardware/injected_faults.hpp"
#include "microbench/rdma/benchmarks.hpp"
#include "microbench/rdma/datagrams.hpp"
#include "microbench/rdma/lane_group.hpp"
#include "microbench/rdma/round_trips.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/in_threads.hpp"

namespace hetbench::microbench {
namespace {

using test::all_checks_hold;
using test::run_in_threads;

void corrupt(fabric::Options& options) {
  options.backend = "hostile";
  injected_faults().next_fabric_corrupts = true;
}

class EachVerb : public ::testing::TestWithParam<const char*> {};

TEST_P(EachVerb, LatencyIsRightOnPlainAndHostileFabrics) {
  for (const char* fabric : {"shm", "hostile"}) {
    for (const int size : {1, 8, 13, 5000}) {
      const auto outcomes = run_in_threads(
          rdma_latency(), {{"verb", GetParam()}, {"fabric", fabric}, {"size", size}});
      EXPECT_TRUE(all_checks_hold(outcomes)) << fabric << " " << size;
      EXPECT_GE(outcomes[0].distributions.at("round_trip").count(), 6U);
      const bool ping_pong =
          GetParam() == std::string("write") || GetParam() == std::string("send");
      EXPECT_EQ(outcomes[0].distributions.contains("one_way"), ping_pong);
    }
  }
}

TEST_P(EachVerb, LatencyOverAModelledLinkIsAWholeRoundTrip) {
  const auto outcomes =
      run_in_threads(rdma_latency(), {{"verb", GetParam()}, {"link_latency", 1e-3}});
  EXPECT_GE(*outcomes[0].distributions.at("round_trip").quantile(0.5), 1.98e-3);
}

TEST_P(EachVerb, BandwidthIsRightInEveryShape) {
  for (Params shape :
       {Params{{"size", 100}, {"depth", 1}},
        Params{{"size", 8}, {"depth", 10}, {"batch", 3}, {"signal_every", 10}},
        Params{{"size", 5000}, {"depth", 4}, {"direction", "both"}, {"queue_pairs", 3}},
        Params{{"size", 64}, {"depth", 8}, {"threads", 2}, {"ranks", 4}}}) {
    for (const char* fabric : {"shm", "hostile"}) {
      shape.set("verb", GetParam());
      shape.set("fabric", fabric);
      const auto outcomes = run_in_threads(rdma_bandwidth(), shape);
      EXPECT_TRUE(all_checks_hold(outcomes)) << rdma_bandwidth().describe(shape);
      EXPECT_GT(outcomes[0].metrics.at("throughput"), 0);
      EXPECT_EQ(outcomes.back().metrics.empty(), shape.find("direction") == nullptr);
    }
  }
}

#ifdef HETBENCH_HAS_OFI
TEST_P(EachVerb, BandwidthIsRightOverTcpWithThreadsInBothDirections) {
  EXPECT_TRUE(all_checks_hold(run_in_threads(rdma_bandwidth(), {{"verb", GetParam()},
                                                                {"provider", "tcp"},
                                                                {"size", 5000},
                                                                {"depth", 6},
                                                                {"batch", 3},
                                                                {"threads", 2},
                                                                {"direction", "both"}})));
}
#endif

TEST_P(EachVerb, BandwidthNeverExceedsTheModelledLink) {
  const auto outcomes = run_in_threads(
      rdma_bandwidth(),
      {{"verb", GetParam()}, {"size", 256}, {"queue_pairs", 2}, {"link_bandwidth", 2e6}});
  EXPECT_LE(outcomes[0].metrics.at("bandwidth"), 2.001e6);
}

TEST_P(EachVerb, TheCheckFailsWhenTheFabricDamagesData) {
  for (const int size : {8, 300}) {
    const Params params = {{"verb", GetParam()}, {"size", size}};
    EXPECT_FALSE(all_checks_hold(run_in_threads(rdma_latency(), params, corrupt)));
    EXPECT_FALSE(all_checks_hold(run_in_threads(rdma_bandwidth(), params, corrupt)));
  }
}

INSTANTIATE_TEST_SUITE_P(Rdma, EachVerb, ::testing::Values("read", "write", "send", "cas", "faa"),
                         [](const auto& verb) { return verb.param; });

/// Returns the case that a plan makes of the defaults and these settings.
Params planned(Benchmark declared, const Params& settings) {
  Catalog catalog;
  const std::string name = declared.name;
  catalog.add(std::move(declared));
  const Benchmark& benchmark = *catalog.find(name);
  Params params;
  for (const Parameter& parameter : benchmark.parameters) {
    params.set(parameter.name, parameter.parse(parameter.fallback).front());
  }
  for (const auto& [key, value] : settings) params.set(key, value);
  benchmark.reconcile(params);
  return params;
}

TEST(RdmaCases, LeaveOutWhatEarlierReleasesLackedWhileItIsAtItsDefault) {
  for (const auto declare : {rdma_latency, rdma_bandwidth}) {
    for (const char* verb : {"write", "send", "faa"}) {
      const Params params = planned(declare(), {{"verb", verb}});
      for (const char* name : {"transport", "shared_receive_queue", "arrival", "words", "mtu",
                               "outstanding_reads", "ack_timeout", "retry_count", "buffers"}) {
        EXPECT_EQ(params.find(name), nullptr) << verb << " " << name;
      }
    }
  }
}

TEST(RdmaCases, AreRefusedIfTheTransportCannotCarryThem) {
  const auto refuses = [](const Params& settings, const char* remedy) {
    EXPECT_ERROR(planned(rdma_latency(), settings), InputError, remedy);
    EXPECT_ERROR(planned(rdma_bandwidth(), settings), InputError, remedy);
  };
  refuses({{"transport", "ud"}, {"verb", "read"}}, "set verb=send");
  refuses({{"shared_receive_queue", true}, {"verb", "write"}}, "set verb=send");
  refuses({{"transport", "ud"}, {"verb", "send"}, {"size", 4097}}, "at most 4KiB");
  refuses({{"transport", "ud"}, {"verb", "send"}, {"size", 300}, {"mtu", 256}}, "at most 256B");
  refuses({{"transport", "ud"}, {"verb", "send"}, {"size", 8}, {"ack_timeout", 20}}, "rc only");
}

TEST(RdmaSends, AreRightOnEachTransportWithOwnAndSharedReceives) {
  for (const char* transport : {"rc", "ud"}) {
    for (const bool shared : {false, true}) {
      Params params = {{"verb", "send"},
                       {"size", 300},
                       {"transport", transport},
                       {"shared_receive_queue", shared}};
      for (const auto declare : {rdma_latency, rdma_bandwidth}) {
        if (declare == rdma_bandwidth) {
          params.set("queue_pairs", 3);
          params.set("depth", 8);
          params.set("direction", shared ? "both" : "one");
        }
        for (const char* fabric : {"shm", "hostile"}) {
          params.set("fabric", fabric);
          const auto outcomes = run_in_threads(declare(), params);
          EXPECT_TRUE(all_checks_hold(outcomes)) << declare().describe(params);
          EXPECT_EQ(outcomes[0].metrics.contains("loss"), transport == std::string("ud"));
        }
        EXPECT_FALSE(all_checks_hold(run_in_threads(declare(), params, corrupt)))
            << declare().describe(params);
      }
    }
  }
}

// The hostile fabric loses one datagram in 64, and a pass sends two laps of 64 on each queue pair.
TEST(RdmaDatagrams, ThatAreLostAreCountedAndLeftOutOfTheRate) {
  const Outcome outcome = run_in_threads(rdma_bandwidth(), {{"verb", "send"},
                                                            {"transport", "ud"},
                                                            {"size", 8},
                                                            {"queue_pairs", 16},
                                                            {"fabric", "hostile"}})[0];
  const double lost = outcome.metrics.at("lost_datagrams");
  ASSERT_GT(lost, 0);
  const double sent = lost / outcome.metrics.at("loss");
  EXPECT_LE(outcome.metrics.at("throughput") * outcome.window.value().seconds(), sent - lost + 0.5);
}

TEST(RdmaDatagrams, ThatComeLateAreNotLostAndAPassWithNoneFails) {
  ThreadGroup::Meeting meeting(1);
  ThreadGroup group(0, meeting);
  Rank rank(group);
  rank.hosts = {"host"};
  rank.deadline = Deadline::after(120);
  DatagramLedger ledger(rank, planned(rdma_latency(), {}));
  std::uint64_t arrived = 0;
  ledger.settle(10, [&] { return arrived = std::min<std::uint64_t>(arrived + 1, 8); });
  Outcome outcome;
  EXPECT_TRUE(ledger.report(outcome));
  EXPECT_EQ(outcome.metrics.at("lost_datagrams"), 2);
  EXPECT_DOUBLE_EQ(outcome.metrics.at("loss"), 0.2);

  ledger.settle(15, [&] { return arrived; });
  EXPECT_FALSE(ledger.report(outcome));
  EXPECT_EQ(outcome.metrics.at("lost_datagrams"), 5);
}

TEST(RdmaAtomics, TakeTheLinesOfAPageInTurnUnlessGivenOneWord) {
  const auto fabric = fabric::open({.backend = "shm"});
  ThreadGroup::Meeting meeting(1);
  ThreadGroup ranks(0, meeting);
  Rank rank(ranks);
  for (const char* verb : {"cas", "faa"}) {
    for (const auto& [settings, words] :
         {std::pair{Params{{"verb", verb}}, 64U},
          {Params{{"verb", verb}, {"words", 1}}, 1U},
          {Params{{"verb", verb}, {"words", 5}, {"batch", 3}}, 5U}}) {
      const LaneShape shape(planned(rdma_bandwidth(), settings));
      const Payloads payloads(rank, nullptr, *fabric, shape.bytes());
      const auto region = payloads.expose();
      LaneGroup group(*fabric, shape, 1);
      Lane& lane = group.add_lane({&payloads, region.get()}, 1);
      lane.endpoint().connect(lane.endpoint().address(), "itself");
      lane.aim_at(lane.offer());
      group.begin_pass(Traffic::kOutgoing);
      group.stop();
      Waiter(Deadline::after(120), "atomics of", "itself").until([&] {
        group.step();
        return group.finished();
      });
      for (std::size_t line = 0; line < 64; ++line) {
        EXPECT_EQ(is_untouched(payloads.visible().subspan(line * kCacheLine, 8)), line >= words);
      }
      EXPECT_TRUE(lane.counts_are_right(lane.posted()));
      EXPECT_FALSE(lane.counts_are_right(lane.posted() + 1));
    }
  }
}

TEST(RdmaLanes, GoToAThreadOnTheirAdaptersNode) {
  using Shares = std::vector<std::vector<std::size_t>>;
  const std::vector<std::optional<int>> adapters = {0, 0, 1, 1};
  EXPECT_EQ(share_out_lanes(adapters, std::array{1, 0, 1, 0}, 1), (Shares{{2}, {0}, {3}, {1}}));
  EXPECT_EQ(share_out_lanes(adapters, std::array{1, 0}, 4), (Shares{{2, 6, 3, 7}, {0, 4, 1, 5}}));
  // With no thread on a node, its lanes still go to somebody.
  EXPECT_EQ(share_out_lanes(adapters, std::array{1, 1}, 2), (Shares{{2, 3}, {0, 1}}));
}

TEST(RdmaLanes, UsePartOfAWideRailButNeverLeaveOutAnAdapterThatWasNamed) {
  EXPECT_EQ(adapters_to_use(planned(rdma_bandwidth(), {}), 4), 1U);
  EXPECT_EQ(adapters_to_use(planned(rdma_bandwidth(), {{"queue_pairs", 3}, {"threads", 2}}), 4),
            4U);
  EXPECT_ERROR(adapters_to_use(planned(rdma_bandwidth(), {{"adapter", "all"}}), 4), Unavailable,
               "set threads=4");
}

TEST(RdmaWrites, AreAnnouncedByWhatTheFabricKeepsInOrder) {
  const fabric::Identity verbs{.backend = "verbs", .fidelity = Fidelity::kHardware};
  const fabric::Identity ofi{.backend = "ofi", .fidelity = Fidelity::kHardware};
  EXPECT_EQ(safe_arrival(verbs, {.max_mtu = 4096}, 4096, {}), Arrival::kLastByte);
  EXPECT_EQ(safe_arrival(verbs, {.max_mtu = 4096}, 4097, {}), Arrival::kImmediate);
  EXPECT_EQ(safe_arrival(verbs, {.max_mtu = 4096}, 4096, 1024), Arrival::kImmediate);
  EXPECT_EQ(safe_arrival(verbs, {.last_byte_lands_last = true}, 4097, {}), Arrival::kLastByte);
  EXPECT_EQ(safe_arrival(ofi, {}, 64, {}), Arrival::kLastByte);
  EXPECT_EQ(safe_arrival(ofi, {}, 65, {}), Arrival::kFlag);
  EXPECT_EQ(safe_arrival(ofi, {.writes_land_once = false}, 8, {}), Arrival::kImmediate);
}

TEST(RdmaWrites, AreRightWithEachWayOfArrivalAndTheRecordNamesIt) {
  for (const std::string arrival : {"auto", "last_byte", "flag", "immediate"}) {
    const Params params = {
        {"verb", "write"}, {"size", 300}, {"arrival", arrival}, {"fabric", "hostile"}};
    const auto outcomes = run_in_threads(rdma_latency(), params);
    EXPECT_TRUE(all_checks_hold(outcomes)) << arrival;
    EXPECT_EQ(outcomes[0].details.at("arrival"), arrival == "auto" ? "flag" : arrival);
    EXPECT_EQ(outcomes[0].notes.size(), arrival == "auto" || arrival == "last_byte" ? 1U : 0U);
    // Only a rank that watches its memory needs PCIe to keep the order of writes.
    EXPECT_EQ(outcomes[0].details.at("relaxed_ordering"),
              arrival == "immediate" ? "true" : "false");
    EXPECT_FALSE(all_checks_hold(run_in_threads(rdma_latency(), params, corrupt))) << arrival;
  }
}

TEST(RdmaBuffers, MayBeOnTheHostAtOneEndAndOnADeviceAtTheOther) {
  for (const std::string buffers : {"host/gpu", "gpu/host"}) {
    for (const char* verb : {"read", "write"}) {
      const Params params = {{"buffers", buffers}, {"device", "host"},       {"fabric", "shm"},
                             {"verb", verb},       {"arrival", "immediate"}, {"size", 100}};
      EXPECT_TRUE(all_checks_hold(run_in_threads(rdma_latency(), params)));
      for (const auto declare : {rdma_bandwidth, rdma_scaling}) {
        const auto outcomes = run_in_threads(declare(), params);
        EXPECT_TRUE(all_checks_hold(outcomes)) << declare().name;
        EXPECT_EQ(outcomes[0].details.at("pages") == "device", buffers == "gpu/host");
        EXPECT_EQ(outcomes[1].details.at("pages") == "device", buffers == "host/gpu");
      }
    }
  }
}

TEST(RdmaBuffers, AnIncastHasOneKindAtItsReceiverAndTheOtherAtEveryOtherRank) {
  for (const std::string buffers : {"host/gpu", "gpu/host"}) {
    for (const char* bystander : {"sender", "receiver"}) {
      const auto outcomes = run_in_threads(rdma_incast(), {{"buffers", buffers},
                                                           {"device", "host"},
                                                           {"fabric", "shm"},
                                                           {"ranks", 4},
                                                           {"bystander", bystander},
                                                           {"size", 100}});
      EXPECT_TRUE(all_checks_hold(outcomes));
      ASSERT_EQ(outcomes.size(), 4U);
      for (std::size_t rank = 0; rank < outcomes.size(); ++rank) {
        EXPECT_EQ(outcomes[rank].details.at("pages") == "device",
                  (rank == 0) == (buffers == "host/gpu"))
            << buffers << ", rank " << rank;
      }
    }
  }
}

/// This passes everything on to shm, and keeps the access that each region was given.
class AccessLog final : public fabric::Fabric {
 public:
  AccessLog() { capabilities_ = shm_->capabilities(); }

  [[nodiscard]] Pages reserve(std::size_t bytes, fabric::PageSize size) const override {
    return shm_->reserve(bytes, size);
  }

  std::vector<fabric::Access> granted;

 private:
  std::unique_ptr<fabric::Region> register_memory(const fabric::ExternalMemory& memory,
                                                  fabric::Access access) override {
    return shm_->wrap(memory, granted.emplace_back(access));
  }
  std::unique_ptr<fabric::Endpoint> make_endpoint(const fabric::EndpointOptions& options) override {
    return shm_->create_endpoint(options);
  }

  std::unique_ptr<fabric::Fabric> shm_ = fabric::open({.backend = "shm"});
};

TEST(RdmaRpc, LetsPcieReorderWhatOnlyACompletionAnnounces) {
  AccessLog fabric;
  const rpc::Client client(fabric);
  ASSERT_EQ(fabric.granted.size(), 1U);
  EXPECT_TRUE(fabric.granted[0].relaxed_ordering);
  EXPECT_FALSE(fabric.granted[0].write);
}

TEST(RdmaRpc, CountsOneRoundTripForALoneCallAndFewerInBatches) {
  for (const char* fabric : {"shm", "hostile"}) {
    const auto lone = run_in_threads(rdma_rpc(), {{"fabric", fabric}, {"reply_size", 500}});
    EXPECT_TRUE(all_checks_hold(lone));
    EXPECT_EQ(lone[1].metrics.at("round_trips_per_op"), 1);
    const auto batched = run_in_threads(
        rdma_rpc(), {{"fabric", fabric}, {"depth", 12}, {"ranks", 3}, {"threads", 2}});
    EXPECT_TRUE(all_checks_hold(batched));
    EXPECT_LT(batched[2].metrics.at("round_trips_per_op"), 1);
  }
}

TEST(RdmaRpc, TheCheckFailsWhenTheFabricDamagesData) {
  EXPECT_FALSE(all_checks_hold(run_in_threads(rdma_rpc(), {}, corrupt)));
}

TEST(RdmaRegistration, TheCheckFailsOnlyWhenTheFabricDamagesData) {
  EXPECT_TRUE(
      all_checks_hold(run_in_threads(rdma_registration(), {{"fabric", "shm"}, {"size", 5000}})));
  EXPECT_FALSE(all_checks_hold(run_in_threads(rdma_registration(), {}, corrupt)));
}

}  // namespace
}  // namespace hetbench::microbench
