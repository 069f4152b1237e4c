#include "microbench/htm/transaction.hpp"

#include "tests/ddio/one_rank.hpp"
#include "tests/htm/simulated.hpp"
#include "tests/support/errors.hpp"

namespace hetbench::microbench {
namespace {

using namespace std::string_literals;
using test::all_checks_hold;
using test::run_in_threads;

/// Begins with the statuses of a script and then always starts. It isolates nothing.
struct ScriptedRtm {
  static unsigned begin() {
    if (next < script.size()) return script[next++];
    return htm::kStarted;
  }
  static void end() { ++commits; }
  static unsigned abort_for_lock() {
    on_abort();
    return htm::kExplicitBit;
  }

  static inline thread_local std::vector<unsigned> script;
  static inline thread_local std::size_t next = 0;
  static inline thread_local std::size_t commits = 0;
  static inline thread_local std::function<void()> on_abort;
};

class Elision : public ::testing::Test {
 protected:
  HtmTally transact(std::vector<unsigned> statuses) {
    ScriptedRtm::script = std::move(statuses);
    ScriptedRtm::next = ScriptedRtm::commits = 0;
    const HtmWork work{.method = UpdateMethod::kRtm, .lines = 2, .deadline = Deadline::after(60)};
    const HtmTally tally = Transactor<ScriptedRtm>(table, work).run(1, 0);
    for (HtmRecord& record : records) EXPECT_EQ(record.value.exchange(0), 1U);
    EXPECT_EQ(ScriptedRtm::commits + tally.fallbacks, 1U);
    EXPECT_FALSE(table.lock.held());
    return tally;
  }

  std::array<HtmRecord, 2> records;
  RecordTable table{records};
};

TEST_F(Elision, RetriesAndFallsBackByThePolicy) {
  const HtmTally retried = transact({htm::kConflictBit, htm::kCapacityBit, htm::kConflictBit});
  EXPECT_EQ(retried.fallbacks, 0U);
  EXPECT_EQ(retried.attempts.attempts, 4U);
  EXPECT_EQ(retried.attempts.conflicts, 2U);
  EXPECT_EQ(transact({0}).fallbacks, 1U);
  EXPECT_EQ(transact({htm::kCapacityBit, htm::kCapacityBit}).fallbacks, 1U);
  EXPECT_EQ(transact(std::vector(100, htm::kConflictBit)).fallbacks, 1U);
}

TEST_F(Elision, NeverCommitsWhileTheFallbackHoldsItsLock) {
  ASSERT_TRUE(table.lock.try_lock());
  ScriptedRtm::on_abort = [&] { table.lock.unlock(); };
  const HtmTally tally = transact({});
  EXPECT_EQ(tally.attempts.explicits, 1U);
  EXPECT_EQ(tally.fallbacks, 0U);
}

TEST(SoftwareTransaction, WaitsForALockedRecordOnlyInTheFallback) {
  std::array<HtmRecord, 2> records;
  RecordTable table{records};
  ASSERT_TRUE(records[1].lock.try_lock());
  const HtmWork work{.method = UpdateMethod::kSoftware, .lines = 2};
  EXPECT_ERROR(run_rtm_batch(table, work, 1, 0), Timeout, "a lock held by another thread");
  EXPECT_EQ(records[0].value + records[1].value, 0U);
}

TEST(Conflict, NoMethodLosesAnUpdateUnderContention) {
  for (const char* htm : {"auto", "software"}) {
    for (const std::string method : {"transaction", "lock", "atomic"}) {
      const auto outcomes = run_in_threads(htm_conflict(), {{"htm", std::string(htm)},
                                                            {"method", method},
                                                            {"threads", 3},
                                                            {"pool", 4},
                                                            {"lines", 3},
                                                            {"hold", 2e-7}});
      EXPECT_TRUE(all_checks_hold(outcomes)) << method;
      EXPECT_EQ(outcomes[0].metrics.contains("abort_rate"), method == "transaction");
    }
  }
}

Params with_remote_writes(const char* aim, const Params& more = {}) {
  // Long transactions, so that writes land inside them even if the ranks take turns on one CPU.
  Params params = {{"remote_writes", std::string(aim)},
                   {"fabric", "shm"s},
                   {"threads", 1},
                   {"pool", 3},
                   {"lines", 3},
                   {"hold", 2e-4},
                   {"duration", 0.1}};
  for (const auto& [key, value] : more) params.set(key, value);
  return params;
}

TEST(Conflict, OneSidedWritesAbortOnlyTransactionsOnTheirLines) {
  const Params software = {{"htm", "software"s}};
  const auto hit = run_in_threads(htm_conflict(), with_remote_writes("same_lines", software));
  EXPECT_TRUE(all_checks_hold({hit[0]}));
  EXPECT_GT(hit[0].metrics.at("abort_rate"), 0);
  EXPECT_GT(hit[1].metrics.at("write_rate"), 0);
  const auto missed = run_in_threads(htm_conflict(), with_remote_writes("other_lines", software));
  EXPECT_TRUE(all_checks_hold({missed[0]}));
  EXPECT_EQ(missed[0].metrics.at("abort_rate"), 0);
  EXPECT_EQ(missed[0].metrics.at("disturbed_rate"), 0);
}

TEST(Conflict, IsolatedFailsIfARegionOutlivesAWrite) {
  const HtmMachine weak{.simulated = test::usable_rtm(),
                        .run_batch = [](RecordTable& table, const HtmWork& work, std::size_t count,
                                        std::uint64_t seed) {
                          return Transactor<ScriptedRtm>(table, work).run(count, seed);
                        }};
  const Outcome outcome = run_in_threads(htm_conflict(weak), with_remote_writes("same_lines"))[0];
  EXPECT_FALSE(outcome.checks.at("isolated"));
  EXPECT_TRUE(outcome.checks.at("no_update_lost"));
}

TEST(Conflict, PayloadIntactFailsOnAFabricThatDamagesData) {
  const Params params = with_remote_writes("other_lines", {{"duration", 0.005}});
  EXPECT_FALSE(
      run_in_threads(htm_conflict(), params, test::damage_data)[0].checks.at("payload_intact"));
}

TEST(Overhead, MeasuresEveryMethodAndAnEmptyTransaction) {
  for (const std::string method : {"transaction", "lock", "atomic"}) {
    for (const int lines : {method == "atomic" ? 1 : 0, 64}) {
      const auto outcomes = run_in_threads(htm_overhead(), {{"method", method}, {"lines", lines}});
      EXPECT_TRUE(all_checks_hold(outcomes)) << method;
      EXPECT_GT(outcomes[0].metrics.at("latency"), 0);
    }
  }
  EXPECT_ERROR(run_in_threads(htm_overhead(), {{"method", "atomic"s}, {"lines", 0}}), InputError,
               "lines=1");
  EXPECT_ERROR(run_in_threads(htm_conflict(), {{"lines", 2}}), InputError, "raise pool to 2");
}

TEST(NoUpdateLost, FailsIfATransactionIsCountedAndNotDone) {
  const HtmMachine forgetful{.run_batch = [](RecordTable& table, const HtmWork& work,
                                             std::size_t count, std::uint64_t seed) {
    HtmTally tally = run_rtm_batch(table, work, count, seed);
    ++tally.operations;
    return tally;
  }};
  EXPECT_FALSE(run_in_threads(htm_overhead(forgetful), {})[0].checks.at("no_update_lost"));
  EXPECT_FALSE(run_in_threads(htm_conflict(forgetful), {})[0].checks.at("no_update_lost"));
}

}  // namespace
}  // namespace hetbench::microbench
