#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <mutex>

#include <hetbench/group.hpp>

#include "core/log.hpp"
#include "hardware/topology/affinity.hpp"
#include "hardware/topology/topology.hpp"
#include "harness/launch/marked_lines.hpp"
#include "harness/launch/mpi_job.hpp"
#include "harness/launch/worker.hpp"
#include "harness/probe/fingerprint.hpp"

namespace hetbench::harness::launch {
namespace {

// These are global, since signal handlers use them.
int line_descriptor = -1;
std::size_t own_rank = 0;
std::atomic<bool> in_collective = false;
std::array<std::string, NSIG> crash_lines;
std::array<std::string, 2> state_lines;
std::array<struct sigaction, NSIG> earlier_actions;

void say(const std::string& line) { say_line(line_descriptor, line); }

void say_state() { say(state_lines[in_collective ? 1 : 0]); }

/// When one rank dies, the launcher ends the others. Those who say so here are not the lost one.
void on_signal(int number) {
  if (number == SIGTERM) {
    say_state();
  } else {
    say(crash_lines[number]);
  }
  sigaction(number, &earlier_actions[number], nullptr);
  raise(number);
}

void report_signals() {
  state_lines = {marked_line(LineKind::kBusy, own_rank), marked_line(LineKind::kWaiting, own_rank)};
  for (const int number : {SIGTERM, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT}) {
    crash_lines[number] = marked_line(LineKind::kCrashed, own_rank, std::to_string(number));
    struct sigaction action{};
    action.sa_handler = on_signal;
    sigaction(number, &action, &earlier_actions[number]);
  }
}

class WatchedGroup final : public Group {
 public:
  explicit WatchedGroup(Group& inner) : Group(inner.rank(), inner.size()), inner_(inner) {}

  std::vector<std::string> all_gather(std::string_view bytes) override {
    return watch([&] { return inner_.all_gather(bytes); });
  }
  std::vector<std::string> all_to_all(std::span<const std::string> to_each) override {
    return watch([&] { return inner_.all_to_all(to_each); });
  }

 private:
  template <class Collective>
  static std::vector<std::string> watch(Collective collective) {
    in_collective = true;
    std::vector<std::string> all = collective();
    in_collective = false;
    return all;
  }

  Group& inner_;
};

/// Returns false if it was told to stop before the time was up.
bool sleep_through(double seconds, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, std::chrono::duration<double>(seconds),
                                         [] { return false; });
  return !stop.stop_requested();
}

/// Says what this rank is doing just before a case's timeout, and ends it well after, in case the
/// harness and the launcher are both gone.
std::jthread start_watchdog(double timeout) {
  return std::jthread([timeout](const std::stop_token& stop) {
    if (!sleep_through(plan::rank_timeout(timeout), stop)) return;
    say_state();
    if (sleep_through(10, stop)) _exit(1);
  });
}

std::jthread start_pulse(double period) {
  if (period == 0) return {};
  return std::jthread([period](const std::stop_token& stop) {
    const std::string line = marked_line(LineKind::kPulse, own_rank);
    while (sleep_through(period, stop)) say(line);
  });
}

void say_report(std::size_t rank, std::string_view report) {
  static ReportSender sender(line_descriptor, own_rank);
  sender.send(rank, report);
}

[[noreturn]] void give_up(const Report& report) {
  say_report(own_rank, encode(report));
  // Exiting now would have the launcher end the others before they can give their own accounts.
  sleep(10);
  _exit(1);
}

int refuse_to_start(const std::string& why) {
  say(marked_line(LineKind::kFatal, 0, why));
  return 1;
}

/// Some sites set MPICH_GPU_SUPPORT_ENABLED for everyone. Cray MPICH then ends any program that is
/// not linked with its GPU transport layer, and no other MPI is made GPU-aware by it.
void drop_impossible_gpu_support() {
  constexpr const char* kSwitch = "MPICH_GPU_SUPPORT_ENABLED";
  const char* value = std::getenv(kSwitch);
  const auto is_transport_layer = [](dl_phdr_info* library, std::size_t /*size*/, void* /*data*/) {
    return std::string_view(library->dlpi_name).find("libmpi_gtl") != std::string_view::npos ? 1
                                                                                             : 0;
  };
  if (value == nullptr || std::string_view(value) == "0" ||
      dl_iterate_phdr(is_transport_layer, nullptr) != 0) {
    return;
  }
  warn("rank sets {} to 0, since this program is not linked with Cray's libmpi_gtl", kSwitch);
  setenv(kSwitch, "0", 1);
}

void serve_orders(const Catalog& catalog, Group& group) {
  const std::vector<Cpu> cpus = discover_topology().allowed;
  Worker worker(catalog, group, give_up);
  while (true) {
    std::string line;
    if (group.rank() == 0) std::getline(std::cin, line);
    line = group.all_gather(line).front();
    if (line.empty()) return;
    Order order = decode_order(line);
    order.cpus = cpus;
    const std::jthread watchdog = start_watchdog(order.what.timeout);
    // A rank reports only once all have ended the case, so that no output disturbs a timed part.
    const std::vector<std::string> reports = group.all_gather(encode(worker.run(order)));
    for (std::size_t rank = 0; rank < reports.size() && group.rank() == 0; ++rank) {
      say_report(rank, reports[rank]);
    }
  }
}

}  // namespace

std::string complaint_of_other_version() {
  return fmt::format(
      "{} on {} is another version of the program; copy the harness's own file there",
      cluster::own_path(), host_name());
}

int serve_as_mpi_rank(const Catalog& catalog, std::size_t ranks, const std::string& fingerprint,
                      double pulse, MpiThreads threads) {
  CoreWatch::notice_stops();
  line_descriptor = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  if (fingerprint != probe::own_fingerprint()) return refuse_to_start(complaint_of_other_version());
  // Launchers bind a rank to one core by default, and the harness places threads itself.
  unbind_this_thread();
  drop_impossible_gpu_support();
  const std::unique_ptr<Group> world = join_mpi_world(threads);
  if (world->size() != ranks) {
    std::_Exit(refuse_to_start(
        fmt::format("MPI's world has {} of {} ranks, so the launcher does not belong to this "
                    "build's {}; use that "
                    "MPI's mpirun, or for srun put the right --mpi in launcher_args",
                    world->size(), ranks, mpi_library())));
  }
  own_rank = world->rank();
  report_signals();
  unbind_this_thread();  // Some MPI libraries bind while they start.
  say(marked_line(LineKind::kHello, own_rank, std::to_string(getpid())));
  const std::jthread signs_of_life = start_pulse(pulse);
  WatchedGroup group(*world);
  serve_orders(catalog, group);
  say(marked_line(LineKind::kDone, own_rank));
  return 0;
}

}  // namespace hetbench::harness::launch
