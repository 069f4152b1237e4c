#include <future>
#include <random>

#include "hardware/injected_faults.hpp"
#include "systems/reef/bench/benchmarks.hpp"
#include "tests/reef/support.hpp"
#include "tests/support/in_threads.hpp"
#include "tests/support/sanitized.hpp"
#include "workloads/serving/checking_client.hpp"

namespace hetbench::reef {
namespace {

using enum Urgency;

class Serving : public test::OnEachDevice {
 protected:
  /// Each of its kernels takes about that long.
  [[nodiscard]] CompiledModel slow_line(std::size_t kernels, double seconds) const {
    const double rate = gpu::Timer(*device, in_time()).ticks_per_second();
    return busy_line(kernels, 2, static_cast<std::uint64_t>(seconds * rate),
                     static_cast<std::uint64_t>(1e-5 * rate));
  }
};
INSTANTIATE_TEST_SUITE_P(On, Serving, test::OnEachDevice::all(), test::OnEachDevice::name);

dnn::Graph small_network(std::int64_t side) {
  Builder net(1);
  Builder::Features x{net.input("x", dnn::Type::kFloat, {1, 8, side, side}), 8};
  for (const std::int64_t channels : {70, 8})
    x = net.pool("MaxPool", net.relu(net.convolution(x, channels, {3})), {2, 2, 2});
  return net.finish(net.node("Softmax", {x.name}));
}

TEST_P(Serving, ClientsOnManyThreadsGetTheirOwnOutputsUnderEveryPolicy) {
  const KnownModel urgent(*device, compile(small_network(5)), in_time());
  const KnownModel patient(
      *device, compile(small_network(device->properties().is_gpu() ? 200 : 12)), in_time());
  const int requests = device->properties().is_gpu() ? 500 : test::kSanitized ? 3 : 15;
  bool has_core = true;
  for (const serving::Policy& policy : policies()) {
    if (!policy.serves_best_effort) continue;
    has_core = !has_core;
    serving::Server server(*device, policy, {.has_core = has_core});
    const auto use = [&](Urgency urgency, unsigned seed) {
      CheckingClient client(server, urgency == kRealTime ? urgent : patient, urgency, "client");
      std::mt19937 random(seed);
      for (int i = 0; i < requests; ++i) {
        if (urgency == kRealTime)
          std::this_thread::sleep_for(std::chrono::microseconds(random() % 1500));
        ASSERT_TRUE(client.submit());
        client.collect(in_time());
      }
      EXPECT_TRUE(client.all_identical()) << policy.name;
    };
    const std::array others = {std::jthread(use, kRealTime, 1), std::jthread(use, kBestEffort, 2),
                               std::jthread(use, kBestEffort, 3)};
    use(kRealTime, 4);
  }
}

TEST_P(Serving, ARealTimeRequestStopsAKernelThatWouldRunForMinutes) {
  const ServedModel endless(*device, slow_line(3, 600), in_time(), nullptr);
  const KnownModel quick(*device, slow_line(2, 0), in_time(), nullptr);
  Server server(*device);
  Request victim(endless);
  CheckingClient urgent(server, quick, kRealTime, "urgent");
  ASSERT_TRUE(server.connect(endless, kBestEffort).submit(victim));
  for (int i = 0; i < 3; ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    urgent.submit();
    urgent.collect(in_time());
  }
  EXPECT_TRUE(urgent.all_identical());
  EXPECT_GE(server.stop().preemption.count(), 1U);
  EXPECT_ERROR(victim.wait(in_time()), Error, "the server was stopped");
}

TEST(Overload, FillsABoundedQueueAndIsCountedAndShutdownEndsEveryRequest) {
  const auto device = gpu::open_host();
  const ServedModel endless(*device, busy_line(3, 2, UINT64_MAX / 4, 1000), in_time(), nullptr);
  std::atomic<int> cancelled = 0;
  std::list<Request> requests;
  {
    Server server(*device, {.most_requests = 3});
    Client client = server.connect(endless, kBestEffort);
    Client other = server.connect(endless, kBestEffort);
    for (int i = 0; i < 10; ++i) {
      Request& request =
          requests.emplace_back(endless, [&](Request& /*own*/, Request::Status status) {
            cancelled += status == Request::Status::kCancelled ? 1 : 0;
          });
      EXPECT_EQ(client.submit(request), i < 3);
    }
    EXPECT_EQ(client.dropped(), 7U);
    EXPECT_ERROR(requests.back().wait(in_time()), Error, "never accepted");
    EXPECT_ERROR(requests.front().wait(Deadline::after(0.01)), Timeout, "inference request");
    EXPECT_ERROR(other.submit(requests.front()), Error, "still pending");
    server.stop();
    requests.pop_front();  // While the device may still be at its inputs.
    EXPECT_FALSE(client.submit(requests.back()));
  }
  EXPECT_EQ(cancelled, 3);
}

TEST_P(Serving, StopsAtAnyMomentWithPaddingInFlight) {
  const KnownModel urgent(*device, slow_line(10, 2e-4), in_time());
  const KnownModel patient(*device, slow_line(30, 2e-5), in_time());
  for (int round = 0; round < 20; ++round) {
    std::optional<CheckingClient> first;
    std::optional<CheckingClient> second;
    {
      Server server(*device);
      second.emplace(server, urgent, kRealTime, "urgent");
      first.emplace(server, patient, kBestEffort, "patient").submit();
      second->submit();
      std::this_thread::sleep_for(std::chrono::microseconds(150 * round));
    }
    EXPECT_FALSE(first->is_pending() || second->is_pending());
  }
}

TEST(Callbacks, MaySubmitDuringShutdownAndFailOnlyTheirRequestIfTheyThrow) {
  const auto device = gpu::open_host();
  const ServedModel quick(*device, busy_line(1, 1, 0, 1), in_time(), nullptr);
  const ServedModel endless(*device, busy_line(3, 2, UINT64_MAX / 4, 1000), in_time(), nullptr);
  Server server(*device);
  Client client = server.connect(endless, kBestEffort);
  Request throwing(quick,
                   [](Request& /*own*/, Request::Status /*status*/) { throw Error("no room"); });
  server.connect(quick, kRealTime).submit(throwing);
  EXPECT_ERROR(throwing.wait(in_time()), Error, "its callback threw: no room");
  Request next(endless);
  Request first(endless, [&](Request& /*own*/, Request::Status /*status*/) {
    EXPECT_FALSE(client.submit(next));
  });
  ASSERT_TRUE(client.submit(first));
  server.stop();
  EXPECT_EQ(first.status(), Request::Status::kCancelled);
}

TEST(Overload, ATimeoutEvictsWhatWouldKeepTheServerFromGoing) {
  const auto device = gpu::open_host();
  const ServedModel endless(*device, busy_line(3, 2, UINT64_MAX / 4, 1000), in_time(), nullptr);
  Server server(*device, {.timeout = 0.5});
  Request request(endless);
  server.connect(endless, kBestEffort).submit(request);
  EXPECT_ERROR(request.wait(in_time()), Error, "timed out waiting for any progress on");
}

TEST(Overload, ADeviceThatMakesNoProgressFailsItsRequestsInTime) {
  std::promise<void> release;
  const auto stuck = [opened = release.get_future().share()](std::string_view name,
                                                             unsigned /*block*/) {
    if (name == "busy") opened.wait();
    return false;
  };
  injected_faults().next_device_loses = stuck;
  const auto device = gpu::open_host();
  const ServedModel model(*device, busy_line(1, 1, 0, 1), in_time(), nullptr);
  Server server(*device, {.timeout = 0.5});
  Request request(model);
  server.connect(model, kRealTime).submit(request);
  EXPECT_ERROR(request.wait(in_time()), Error, "timed out waiting for any progress on");
  release.set_value();
}

TEST(ServingBenchmarks, TheirCheckFailsWhenABestEffortBlockIsLost) {
  const Params preemption = {
      {"device", "host"}, {"method", "reset"}, {"kernels", 8}, {"kernel_time", 5e-4}};
  EXPECT_TRUE(test::all_checks_hold(test::run_in_threads(preemption_benchmark(), preemption)));
  EXPECT_FALSE(test::all_checks_hold(test::run_in_threads(preemption_benchmark(), preemption, {},
                                                          test::losing("preemptible_busy"))));
  const Params disb = {{"device", "host"}, {"models", "small"}};
  EXPECT_FALSE(test::all_checks_hold(test::run_in_threads(serving::disb_benchmark(policies()), disb,
                                                          {}, test::losing("preemptible_rows"))));
}

}  // namespace
}  // namespace hetbench::reef
