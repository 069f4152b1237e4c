#include <thread>

#include "hardware/gpu/timer.hpp"
#include "systems/gicc/faults.hpp"
#include "systems/gicc/gicc.hpp"
#include "systems/gicc/routes/command_ring.hpp"
#include "systems/gicc/routes/driver.hpp"
#include "systems/gicc/routes/route.hpp"

namespace hetbench::gicc {
namespace {

double rate_of_clock(gpu::Device& device) {
  if (!device.properties().is_gpu()) return 1 / Clock::get().seconds(1);
  return gpu::Timer(device, Deadline::after(60)).ticks_per_second();
}

}  // namespace

class Runtime::Inner {
 public:
  Inner(Group& group, gpu::Device& device, const Plan& plan, const Options& options)
      : ticks_per_second(rate_of_clock(device)),
        site(group, device, plan, options),
        route(site.context.resident ? open_route(site) : nullptr),
        driver(site.context.resident ? nullptr : open_driver(site)),
        ring_(site),
        edges_done_(device.create_event(gpu::Timing::kUntimed)) {
    site.publish();
    // Staging connects to peers, which must not have gone by then.
    group.barrier();
  }

  /// Runs `work` under the deadline. Whatever it throws, no kernel is left running.
  template <class Work>
  void attempt(Deadline deadline, Work work) {
    if (failed_) throw Error("this GICC runtime has failed before; make a new one");
    // Half, so that a wait gives up, and says for what, while there is still time.
    const double patience = std::min(site.options.patience, deadline.seconds_left() / 2);
    site.context.patience = static_cast<std::uint64_t>(std::max(patience, 0.0) * ticks_per_second);
    if (driver) driver->patience = std::max(patience, 1e-3);
    try {
      work();
    } catch (...) {
      failed_ = true;
      abort();
      site.stream->wait(site.set_up_deadline());
      throw;
    }
  }

  void abort() const { std::atomic_ref(site.mailbox->abort) = 1; }

  void run_resident(const Pass& pass, std::uint64_t steps, Deadline deadline) {
    *pass.stretch = {site.context, 0, steps, Part::kWhole};
    // Nobody may write to a window that its owner is still filling, or wait long for a late rank.
    site.group.barrier();
    std::exception_ptr service_error;
    std::jthread service;
    if (route && route->needs_service()) {
      service = std::jthread([&](const std::stop_token& stop) { serve(stop, service_error); });
    }
    site.stream->launch(pass.launch);
    site.stream->wait(deadline);
    // Peers may need this rank's service until they are done too.
    if (std::atomic_ref(site.mailbox->abort) == 0) site.group.barrier();
    service = {};
    if (service_error) std::rethrow_exception(service_error);
    require_no_fault(site, route.get());
    // And none may go while another's monitor is still staging for it.
    if (site.options.mode == Mode::kTriggered) site.group.barrier();
  }

  double run_from_host(const Pass& whole, const Pass& edges, std::uint64_t steps,
                       Deadline deadline) {
    // An MPI program on CPUs calls its loops, and launches nothing.
    const bool is_gpu = site.device.properties().is_gpu();
    const bool in_place = !is_gpu && site.options.mode == Mode::kMpi && whole.launch.blocks == 1;
    const bool overlaps = edges.stretch != nullptr && (is_gpu || in_place);
    *whole.stretch = {site.context, 0, 1, overlaps ? Part::kRest : Part::kWhole};
    if (overlaps) *edges.stretch = {site.context, 0, 1, Part::kEdges};
    line_up();
    const double start = monotonic_seconds();
    for (std::uint64_t step = 0; step < steps; ++step) {
      whole.stretch->first = step;
      if (overlaps) edges.stretch->first = step;
      if (in_place) {
        call_step(whole, overlaps ? &edges : nullptr);
      } else {
        launch_step(whole, overlaps ? &edges : nullptr, deadline);
      }
      require_no_fault(site);
      take_commands(true);
      driver->end_step();
    }
    const double elapsed = monotonic_seconds() - start;
    driver->settle();
    return elapsed;
  }

  void line_up() const {
    site.group.barrier();
    driver->perform({.verb = Verb::kBarrier});
  }

  /// What kernels have counted since the last call.
  Timing take_timing(Deadline deadline) {
    const State state = site.stream->download(site.context.state, 1, deadline).front();
    const auto seconds = [&](std::uint64_t ticks) {
      return static_cast<double>(ticks) / ticks_per_second;
    };
    const Timing timing{seconds(state.ended - state.began),
                        seconds(state.computing - seen_.computing),
                        seconds(state.awaiting_staging - seen_.awaiting_staging)};
    seen_ = state;
    return timing;
  }

  const double ticks_per_second;
  Site site;
  const std::unique_ptr<Route> route;
  const std::unique_ptr<Driver> driver;

 private:
  void serve(const std::stop_token& stop, std::exception_ptr& error) const {
    try {
      if (site.options.on_service_start) site.options.on_service_start();
      // The run's deadline ends it.
      Waiter waiter(Deadline::after(1e9), "work from", "the kernel");
      // A poll may take system calls, so a waiter's spinning would keep the core for long.
      const bool crowded = 2 * site.neighbours > std::thread::hardware_concurrency();
      while (!stop.stop_requested()) {
        if (route->serve()) {
          waiter.progressed();
        } else if (crowded) {
          std::this_thread::yield();
        } else {
          waiter.idle();
        }
      }
    } catch (...) {
      error = std::current_exception();
      abort();
    }
  }

  void call_step(const Pass& rest, const Pass* edges) {
    if (edges != nullptr) {
      gpu::run_here(edges->launch);
      take_commands(false);
    }
    gpu::run_here(rest.launch);
  }

  void launch_step(const Pass& rest, const Pass* edges, Deadline deadline) {
    gpu::Stream& stream = *site.stream;
    if (edges == nullptr) {
      stream.launch(rest.launch);
      return stream.wait(deadline);
    }
    stream.launch(edges->launch);
    stream.record(*edges_done_);
    stream.launch(rest.launch);
    Waiter waiter(deadline, "a kernel on", site.device.properties().name);
    waiter.until([&] { return edges_done_->reached(); });
    take_commands(false);
    waiter.until([&] {
      driver->progress();
      return stream.idle();
    });
  }

  /// While the step is not over, it only starts transfers.
  void take_commands(bool step_is_over) {
    for (const Move* move = ring_.next(); move != nullptr; move = ring_.next()) {
      if (!step_is_over && move->verb != Verb::kPut && move->verb != Verb::kGet) break;
      driver->perform(*move);
      ring_.advance();
    }
    ring_.complete(ring_.taken());
  }

  CommandRing ring_;
  std::unique_ptr<gpu::Event> edges_done_;
  State seen_{};
  bool failed_ = false;
};

Runtime::Runtime(Group& group, gpu::Device& device, const Plan& plan, const Options& options)
    : inner_(std::make_unique<Inner>(group, device, plan, options)) {}

Runtime::~Runtime() = default;

std::byte* Runtime::window() const { return inner_->site.window.data(); }
gpu::Stream& Runtime::stream() const { return *inner_->site.stream; }
const Routing& Runtime::routing() const { return inner_->site.routing; }
Usage Runtime::usage() const { return inner_->route ? inner_->route->usage() : Usage{}; }
double Runtime::ticks_per_second() const { return inner_->ticks_per_second; }
void Runtime::abort() { inner_->abort(); }

unsigned Runtime::resident_blocks(const gpu::Kernel& kernel) const {
  const Site& site = inner_->site;
  const unsigned all = site.device.resident_blocks(kernel);
  // A runtime may make a copy with a kernel of its own, which needs room too.
  const unsigned spared = site.copies_beside_kernels ? gpu::ceil_div(all, 8) : 0;
  return (all - spared) / site.device_sharers / site.options.device_share;
}

Timing Runtime::run_passes(const Pass& whole, const Pass& edges, std::uint64_t steps,
                           Deadline deadline) {
  // Asking also makes a GPU load the kernel, which it could not do beside a peer's spinning one.
  const unsigned most = resident_blocks(*whole.launch.kernel);
  const unsigned blocks = whole.launch.blocks;
  if (blocks == 0 || (inner_->site.context.resident && blocks > most)) {
    throw InputError(
        "{} has {} blocks that wait for each other, and 1 to {} can be resident together; launch "
        "no more than most_blocks()",
        whole.launch.kernel->name, blocks, most);
  }
  Timing timing;
  inner_->attempt(deadline, [&] {
    std::optional<double> on_host;
    if (inner_->driver) {
      on_host = inner_->run_from_host(whole, edges, steps, deadline);
    } else {
      inner_->run_resident(whole, steps, deadline);
    }
    timing = inner_->take_timing(deadline);
    timing.elapsed = on_host.value_or(timing.elapsed);
  });
  return timing;
}

void Runtime::command(const std::function<void(const Commander&)>& work, Deadline deadline) {
  Driver* const driver = inner_->driver.get();
  if (driver == nullptr) throw InputError("only modes host and mpi take commands from the host");
  inner_->attempt(deadline, [&] {
    inner_->line_up();
    work([driver](const Move& move) { driver->perform(move); });
    driver->settle();
  });
}

}  // namespace hetbench::gicc
