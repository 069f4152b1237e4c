#include <deque>

#include <hetbench/reef.hpp>
#include <hetbench/serving.hpp>

#include "tests/reef/support.hpp"
#include "tests/support/in_threads.hpp"
#include "workloads/serving/checking_client.hpp"

/// These tests give the DISB driver schedulers that use the public interface as an outsider would.
namespace hetbench::reef {
namespace {

enum class Flaw { kNone, kDropsARequest, kNeverConcludes, kSkipsAKernel, kLaunchesTooMuch };

/// Serves one request at a time, in order of arrival, on a stream of its own.
class OwnStream final : public serving::Scheduler {
 public:
  OwnStream(serving::Context& context, Flaw flaw)
      : flaw_(flaw), stream_(context.device().create_stream()) {}

  void on_arrival(ClientQueue& queue) override {
    if (is_flawed(Flaw::kDropsARequest, ++arrivals_)) return;
    order_.push_back(&queue);
  }

  bool step() override {
    if (order_.empty()) return false;
    ClientQueue& queue = *order_.front();
    if (queue.start()) return true;
    if (queue.has_kernels_left()) return queue.has_inputs() && launch(queue);
    if (!queue.is_finishing()) {
      if (!queue.has_caught_up()) return false;
      queue.finish();
      return true;
    }
    if (is_flawed(Flaw::kNeverConcludes, launched_) || !queue.conclude()) return false;
    order_.pop_front();
    return true;
  }

 private:
  /// Only the third request suffers, which is the first after a warm-up of one for each client.
  [[nodiscard]] bool is_flawed(Flaw flaw, int request) const {
    return flaw_ == flaw && request == 3;
  }

  bool launch(ClientQueue& queue) {
    if (is_flawed(Flaw::kSkipsAKernel, ++launched_)) queue.take_kernel();
    while (queue.has_kernels_left()) stream_->launch(queue.take_kernel());
    if (flaw_ == Flaw::kLaunchesTooMuch) queue.launch_kernel();
    queue.watch(*stream_);
    return true;
  }

  Flaw flaw_;
  std::unique_ptr<gpu::Stream> stream_;
  std::deque<ClientQueue*> order_;
  int arrivals_ = 0;
  int launched_ = 0;
};

serving::Policy own_stream(Flaw flaw) {
  return {.name = "own", .make = [flaw](serving::Context& context) {
            return std::make_unique<OwnStream>(context, flaw);
          }};
}

Outcome disb_under(Flaw flaw) {
  return test::run_in_threads(serving::disb_benchmark({reef_policy(), own_stream(flaw)}),
                              {{"device", "host"},
                               {"models", "small"},
                               {"scheduler", "own"},
                               {"warmup", 0},
                               {"duration", 0.5}})[0];
}

TEST(OwnScheduler, PassesTheDriversCheckUnlessItSkipsAKernel) {
  const Outcome sound = disb_under(Flaw::kNone);
  EXPECT_TRUE(sound.checks.at("outputs_identical"));
  EXPECT_GT(sound.distributions.at("rt_latency").count(), 0U);
  EXPECT_FALSE(disb_under(Flaw::kSkipsAKernel).checks.at("outputs_identical"));
}

TEST(OwnScheduler, FailsTheDriversCheckIfItDropsARequest) {
  for (const Flaw flaw : {Flaw::kDropsARequest, Flaw::kNeverConcludes}) {
    const Outcome outcome = disb_under(flaw);
    EXPECT_FALSE(outcome.checks.at("outputs_identical"));
    EXPECT_THAT(outcome.notes,
                ::testing::Contains(::testing::HasSubstr("left a request unserved")));
  }
}

TEST(OwnScheduler, IsToldOfACallOutOfOrder) {
  const auto device = gpu::open_host();
  const ServedModel model(*device, busy_line(2, 1, 0, 1), in_time(), nullptr);
  serving::Server server(*device, own_stream(Flaw::kLaunchesTooMuch));
  Request request(model);
  server.connect(model, Urgency::kRealTime, "camera").submit(request);
  EXPECT_ERROR(request.wait(in_time()), Error,
               "for the client camera, the scheduler asked for a kernel when none was left");
}

TEST(OwnScheduler, NeedsANameOfItsOwn) {
  EXPECT_ERROR(serving::disb_benchmark({reef_policy(), reef_policy()}), Error,
               "two policies are called 'reef'");
  EXPECT_ERROR(serving::disb_benchmark({}), Error, "at least one policy");
}

}  // namespace
}  // namespace hetbench::reef
