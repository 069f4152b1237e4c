#include "hardware/injected_faults.hpp"
#include "microbench/pmlog/benchmarks.hpp"
#include "runtime/durable/protocol.hpp"
#include "tests/log/support.hpp"
#include "tests/support/in_threads.hpp"

namespace hetbench::test {
namespace {

using durable::Flush;
using durable::Landing;
using pmem::Domain;
using pmem::Survives;

TEST(FlushChoice, AReadSufficesOnlyWhereItReachesThePersistenceDomain) {
  const auto chosen = [](Domain domain, Landing landing) {
    return choose_flush(Flush::kAuto, {domain, Survives::kPowerLoss, landing},
                        durable::WeakFlush::kRefuse, "it");
  };
  EXPECT_EQ(chosen(Domain::kMemoryController, Landing::kMemoryController), Flush::kReadBatched);
  EXPECT_EQ(chosen(Domain::kCpuCache, Landing::kCache), Flush::kReadBatched);
  EXPECT_EQ(chosen(Domain::kMemoryController, Landing::kCache), Flush::kCpu);
  EXPECT_EQ(chosen(Domain::kCpuCache, Landing::kUnknown), Flush::kCpu);
  EXPECT_EQ(chosen(Domain::kUnknown, Landing::kMemoryController), Flush::kCpu);
  EXPECT_EQ(chosen(Domain::kDisk, Landing::kMemoryController), Flush::kCpu);
}

TEST(FlushChoice, AMethodThatIsNotDurableIsRefusedOrMarked) {
  const durable::Platform ddio_on{Domain::kMemoryController, Survives::kPowerLoss, Landing::kCache};
  EXPECT_ERROR(choose_flush(Flush::kRead, ddio_on, durable::WeakFlush::kRefuse, "rank 1"),
               InputError, "not durable on rank 1: DDIO");
  EXPECT_ERROR(choose_flush(Flush::kNone, {}, durable::WeakFlush::kRefuse, "it"), InputError,
               "only that the adapter has it");
  EXPECT_EQ(choose_flush(Flush::kRead, ddio_on, durable::WeakFlush::kAllow, "it"), Flush::kRead);
  EXPECT_EQ(survives(Flush::kRead, ddio_on), Survives::kProcessCrash);
  EXPECT_EQ(survives(Flush::kCpu, ddio_on), Survives::kPowerLoss);
}

TEST(FlushChoice, ANamelessPoolIsFlushedLikeANamedOneAndSurvivesNothing) {
  const durable::Platform scratch = durable::platform_of(
      {.kind = pmem::Kind::kFile, .domain = Domain::kDisk, .nameless = true}, {.backend = "shm"});
  EXPECT_EQ(choose_flush(Flush::kAuto, scratch, durable::WeakFlush::kRefuse, "it"), Flush::kCpu);
  EXPECT_ERROR(choose_flush(Flush::kRead, scratch, durable::WeakFlush::kRefuse, "it"), InputError,
               "needs msync");
  for (const Flush flush : {Flush::kRead, Flush::kCpu})
    EXPECT_EQ(survives(flush, scratch), Survives::kNothing);
}

TEST(FlushChoice, SoftwareFabricsAndUnknownPortsCountAsDdioOn) {
  const pmem::Medium adr{.kind = pmem::Kind::kDeviceDax, .domain = Domain::kMemoryController};
  EXPECT_EQ(durable::platform_of(adr, {.backend = "shm"}).landing, Landing::kCache);
  EXPECT_EQ(durable::platform_of(adr, {"verbs", Fidelity::kHardware, "absent0:1"}).landing,
            Landing::kCache);
  EXPECT_EQ(durable::platform_of(adr, {"ofi", Fidelity::kHardware}).landing, Landing::kUnknown);
}

std::vector<Outcome> run_append(Params settings,
                                const std::function<void(fabric::Options&)>& alter = {}) {
  settings.set("path", std::string("dram"));
  settings.set("capacity", 256 * kKiB);
  return run_in_threads(microbench::pmlog_append(), settings, alter);
}

TEST(AppendBenchmark, CountsTheRoundTripsOfEachMethod) {
  for (const auto& [flush, trips] : {std::pair{"read", 2.0}, {"read_batched", 1.0}, {"cpu", 1.0}}) {
    const std::vector<Outcome> outcomes =
        run_append({{"flush", std::string(flush)}, {"replicas", 2}});
    EXPECT_NEAR(outcomes[0].metrics.at("round_trips_per_op"), trips, 0.05 * trips) << flush;
    EXPECT_EQ(outcomes[0].metrics.at("durable"), 0);
    EXPECT_TRUE(all_checks_hold({outcomes[1], outcomes[2]}));
  }
  EXPECT_NEAR(run_append({{"group", 8}})[0].metrics.at("round_trips_per_op"), 0.125, 0.02);
  EXPECT_TRUE(all_checks_hold(run_append({{"replicas", 0}, {"size", 5000}})));
}

TEST(AppendBenchmark, ItsCheckFailsOnAFabricThatDamagesData) {
  const auto corrupt = [](fabric::Options& /*options*/) {
    injected_faults().next_fabric_corrupts = true;
  };
  EXPECT_FALSE(
      run_append({{"fabric", std::string("hostile")}}, corrupt)[1].checks.at("recovered_all"));
}

}  // namespace
}  // namespace hetbench::test
