#include "tests/support/breakdown.hpp"

#include <gmock/gmock.h>

#include <deque>
#include <map>

#include <hetbench/kv.hpp>

#include "tests/support/errors.hpp"

namespace hetbench::kv {
namespace {

using namespace std::string_literals;

constexpr TimedPhase kLookup{"lookup", "A test"};
constexpr TimedPhase kFlight{"flight", "A test"};
constexpr TimedPhase kNever{"never", "A test"};
constexpr double kLookupSeconds = 20e-6, kFlightSeconds = 400e-6;

/// Looks each request up at once, and lets its result fly for a while, beside the others'. It times
/// the flights itself, since a busy host makes them longer than they are meant to be.
class SlowSession final : public Session {
 public:
  SlowSession(bool marks, double& flown) : marks_(marks), flown_(flown) {}

  std::size_t exchange(std::span<const Request> requests, std::span<Result> results) override {
    for (const Request& request : requests) {
      test::spin_for(kLookupSeconds);
      std::vector<std::byte>& value = pairs_[request.key];
      if (!request.value.empty()) value.assign(request.value.begin(), request.value.end());
      if (marks_) request.timer.enter(kFlight);
      flying_.push_back({request, monotonic_seconds()});
    }
    std::size_t count = 0;
    for (; !flying_.empty() && monotonic_seconds() > flying_[0].since + kFlightSeconds;
         flying_.pop_front()) {
      const auto& [request, since] = flying_.front();
      if (marks_) request.timer.enter(kLookup);
      flown_ += monotonic_seconds() - since;
      results[count++] = {request.tag, Status::kOk, pairs_[request.key]};
    }
    return count;
  }

 private:
  struct Flying {
    Request request;
    double since;
  };

  bool marks_;
  double& flown_;
  std::map<Key, std::vector<std::byte>> pairs_;
  std::deque<Flying> flying_;
};

class SlowStore final : public Store {
 public:
  explicit SlowStore(bool marks) : marks_(marks) {}

  Sessions open(const Case& /*what*/, const Records& /*records*/) override {
    Sessions sessions;
    sessions.push_back(std::make_unique<SlowSession>(marks_, flown_));
    return sessions;
  }
  void start_timing() override { flown_ = 0; }
  void report(const Totals& totals, Outcome& outcome) override {
    outcome.metrics["flown"] = flown_ / totals.operations;
  }

 private:
  bool marks_;
  double flown_ = 0;
};

StoreType slow_store(std::vector<TimedPhase> phases, bool marks = true) {
  return {
      .name = "slow",
      .scans = Scans::kUnsupported,
      .servers = [](const Params& /*params*/) { return Servers{.ranks = 0}; },
      .set_up = [marks](Rank& /*rank*/,
                        const Params& /*params*/) { return std::make_unique<SlowStore>(marks); },
      .phases = std::move(phases)};
}

Outcome run_slow(const StoreType& store, Params settings) {
  settings.set("records", 16);
  return test::run_alone(ycsb_benchmark("test/ycsb", "", {store}), settings);
}

TEST(KvBreakdown, ADelayIsFoundInItsPhase) {
  // The third has two requests for some operations, and the last is an open loop.
  for (Params settings : {Params{{"depth", 1}}, Params{{"depth", 8}}, Params{{"workload", "f"s}},
                          Params{{"depth", 64}, {"rate", 2000}}}) {
    settings.set("breakdown", true);
    const Outcome outcome = run_slow(slow_store({kLookup, kFlight, kNever}), settings);
    test::expect_phases_sum_to_latency(outcome);
    const double flown = outcome.metrics.at("flown");
    EXPECT_NEAR(outcome.metrics.at("time_in_flight"), flown, 0.1 * flown);
    EXPECT_GT(outcome.metrics.at("time_in_lookup"), 0.9 * kLookupSeconds);
    EXPECT_EQ(outcome.metrics.at("time_in_never"), 0);
    EXPECT_EQ(outcome.metrics.at("time_in_queue") > 0, settings.find("rate") != nullptr);
  }
}

TEST(KvBreakdown, AStoreWithoutPhasesHasOne) {
  const Outcome outcome = run_slow(slow_store({}, false), {{"breakdown", true}, {"depth", 1}});
  test::expect_phases_sum_to_latency(outcome);
  EXPECT_GT(outcome.metrics.at("time_in_store"), 0.95 * outcome.metrics.at("flown"));
}

TEST(KvBreakdown, ThereIsNoneUnlessItIsAskedFor) {
  EXPECT_THAT(test::phases_in(run_slow(slow_store({kLookup, kFlight}), {})), testing::IsEmpty());
}

TEST(KvBreakdown, AWrongDeclarationIsRefused) {
  EXPECT_ERROR(run_slow(slow_store({kLookup}), {{"breakdown", true}}), Error,
               "the phase 'flight', which is not declared");
  EXPECT_ERROR(run_slow(slow_store({kLookup, kLookup}), {}), Error, "listed twice");
  EXPECT_ERROR(run_slow(slow_store({{"driver", ""}}), {}), Error, "the driver's own");
  EXPECT_ERROR(run_slow(slow_store({{"Two words", ""}}), {}), Error, "lower-case letters");
  StoreType store = slow_store({kLookup});
  store.metrics = {{"time_in_lookup"}};
  EXPECT_ERROR(run_slow(store, {}), Error, "means something else");
}

}  // namespace
}  // namespace hetbench::kv
