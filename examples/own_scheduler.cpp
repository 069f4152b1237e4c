// A GPU scheduler of one's own, under DISB's driver, checks and figures and beside REEF's policies.
// docs/guides/own-scheduler.md explains it.
//
//     example_own_scheduler run reef/disb --set scheduler=shortest_first,reef,sequential

#include <algorithm>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include <hetbench/command_line.hpp>
#include <hetbench/reef.hpp>
#include <hetbench/serving.hpp>

using namespace hetbench;
using serving::ClientQueue;

namespace {

/// Returns the profiled seconds of the kernels that a request has yet to launch.
double seconds_left(const ClientQueue& queue) {
  double seconds = 0;
  for (const auto& kernel : std::span(queue.model().kernels()).subspan(queue.next_kernel()))
    seconds += kernel.seconds;
  return seconds;
}

/// A policy that never throws work away. It keeps only a few best-effort kernels in the device's
/// queue, and launches no more while there is real-time work, so a real-time request shares the
/// device with those few at most. Among best-effort requests, the one nearest its end goes first.
class ShortestFirst final : public serving::Scheduler {
 public:
  void on_arrival(ClientQueue& queue) override {
    if (queue.is_real_time()) {
      real_time_.push_back(&queue);
    } else if (std::ranges::count(best_effort_, &queue) == 0) {
      best_effort_.push_back(&queue);
    }
  }

  bool step() override {
    if (serve_real_time()) return true;
    bool moved = false;
    for (ClientQueue* queue : best_effort_) moved |= look_after(*queue);
    return (real_time_.empty() && launch_best_effort()) || moved;
  }

 private:
  /// Real-time requests run whole, one at a time, in their order of arrival.
  bool serve_real_time() {
    if (real_time_.empty()) return false;
    ClientQueue& oldest = *real_time_.front();
    if (oldest.start()) {
      oldest.launch_rest();
      oldest.finish();
      return true;
    }
    if (!oldest.conclude()) return false;
    real_time_.pop_front();
    return true;
  }

  /// Does all that a best-effort request needs apart from its launches.
  static bool look_after(ClientQueue& queue) {
    bool moved = queue.retire() > 0;
    moved |= queue.conclude();
    moved |= queue.start();
    if (queue.current() != nullptr && !queue.has_kernels_left() && !queue.is_finishing()) {
      queue.finish();  // This policy evicts nothing, so the outputs can follow the kernels at once.
      moved = true;
    }
    return moved;
  }

  /// Launches one kernel, so that the next step can notice a real-time request.
  bool launch_best_effort() {
    ClientQueue* shortest = nullptr;
    for (ClientQueue* queue : best_effort_) {
      if (!queue->has_kernels_left() || !queue->has_room()) continue;
      if (shortest == nullptr || seconds_left(*queue) < seconds_left(*shortest)) shortest = queue;
    }
    if (shortest == nullptr) return false;
    // The flag is never raised. This form of launch is the one that has_room() and retire() count.
    shortest->launch_preemptible(serving::FlagCheck::kAtBlockStart);
    return true;
  }

  std::deque<ClientQueue*> real_time_;  // It has an entry for each request that has not ended.
  std::vector<ClientQueue*> best_effort_;
};

}  // namespace

int main(int argc, char** argv) {
  std::vector<serving::Policy> policies = reef::policies();
  policies.push_back(
      {.name = "shortest_first",
       .make = [](serving::Context& /*context*/) { return std::make_unique<ShortestFirst>(); },
       .device_queue = 2});

  Catalog catalog = builtin_benchmarks();
  catalog.replace(serving::disb_benchmark(policies));
  return harness::run_command_line(argc, argv, catalog);
}
