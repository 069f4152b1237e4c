#pragma once

#include <deque>
#include <list>

#include "runtime/serving/dispatcher.hpp"
#include "tests/reef/support.hpp"
#include "tests/reef/virtual_device.hpp"

namespace hetbench::reef {

/// While this is set, monotonic_seconds() gives its value on this thread.
inline thread_local const double* simulated_time = nullptr;

/// A scheduler on a virtual device, with clients that check their outputs.
class Simulation {
 public:
  struct Member {
    Member(Simulation& simulation, const std::string& name, const ServedModel& model,
           Urgency urgency)
        : queue(simulation.dispatcher.context, name, model, urgency, {simulation.device_queue, 8},
                nullptr, in_time()) {
      Instance alone(model);
      for (std::size_t variant = 0; variant < expected.size(); ++variant) {
        set_inputs(alone, {}, variant);
        alone.infer(*simulation.device.create_stream(gpu::Priority::kLow), in_time());
        expected.at(variant).assign(alone.output_bytes().begin(), alone.output_bytes().end());
        set_inputs(requests.emplace_back(
                       model,
                       [&, variant, name](Request& request, Request::Status status) {
                         if (status != Request::Status::kDone) return;
                         ++completed;
                         simulation.wrong +=
                             std::ranges::equal(request.output_bytes(), expected.at(variant)) ? 0
                                                                                              : 1;
                         simulation.order += name;
                       }),
                   {}, variant);
      }
    }

    [[nodiscard]] bool is_idle() const { return submitted == completed; }

    ClientQueue queue;
    std::array<std::vector<std::byte>, 3> expected;
    std::deque<Request> requests;
    std::size_t submitted = 0;
    std::size_t completed = 0;
  };

  Simulation(const serving::Policy& policy, unsigned units, std::size_t queue = 4)
      : device(units), device_queue(queue), dispatcher(device, policy, nullptr) {}
  Simulation(const Simulation&) = delete;
  Simulation& operator=(const Simulation&) = delete;
  ~Simulation() {
    device.before_asking = {};
    while (device.advance()) {
    }
    dispatcher.abandon(Request::Status::kCancelled, "the test is over");
  }

  /// Each round of a kernel is said to take `seconds`.
  Member& add(const std::string& name, CompiledModel compiled, Urgency urgency,
              double seconds = 1) {
    const auto pretend = [&](Instance& instance, Deadline /*deadline*/) {
      return std::vector(instance.kernels().size(),
                         inference::KernelProfile{seconds, {2}, {seconds, 1.5 * seconds}});
    };
    Member& member = members.emplace_back(
        *this, name, models.emplace_back(device, std::move(compiled), in_time(), pretend), urgency);
    dispatcher.scheduler->prepare(member.queue);
    return member;
  }

  Request& submit(Member& member) {
    Request& request = member.requests[member.submitted++ % member.requests.size()];
    simulated_time = &device.now;
    EXPECT_TRUE(serving::Dispatcher::admit(member.queue, request));
    simulated_time = nullptr;
    dispatcher.scheduler->on_arrival(dispatcher.enqueue(request));
    return request;
  }

  bool step() {
    simulated_time = &device.now;
    const bool moved = dispatcher.scheduler->step();
    simulated_time = nullptr;
    return moved;
  }
  [[nodiscard]] const serving::Statistics& statistics() const {
    return dispatcher.context.statistics;
  }

  /// The scheduler does all that it can, and then the device one thing. Returns false if neither
  /// could.
  bool tick() {
    bool moved = false;
    while (step()) moved = true;
    return device.advance() || moved;
  }
  void run_until(const std::function<bool()>& condition) {
    for (const Deadline end = in_time(); !condition();) {
      if (!tick() || end.expired()) throw Error("the simulation is stuck");
    }
  }
  void finish() {
    run_until([&] { return !dispatcher.has_work(); });
  }

  test::VirtualDevice device;
  std::size_t device_queue;
  std::list<ServedModel> models;
  serving::Dispatcher dispatcher;
  std::list<Member> members;
  std::string order;  ///< The names of the clients, as their requests ended.
  std::size_t wrong = 0;
};

/// Kernels that take no time of the CPU's.
inline CompiledModel instant_line(std::size_t kernels, unsigned blocks) {
  return busy_line(kernels, blocks, 0, 1);
}

}  // namespace hetbench::reef
