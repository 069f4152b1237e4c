#include "harness/sampling/profiler.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include <hetbench/clock.hpp>

#include "core/names.hpp"
#include "hardware/topology/affinity.hpp"

namespace hetbench::harness::sampling {
namespace {

constexpr double kMostSecondsForPerf = 20;

}  // namespace

void require_perf() {
  if (is_installed("perf")) return;
  throw InputError(
      "--profile needs perf, which is not on PATH; install the package linux-perf, linux-tools or "
      "perf");
}

Profiler::Profiler(const std::filesystem::path& file, std::span<const int> cpus) {
  require_perf();
  {
    auto [ours, theirs] = ipc::socket_pair();
    control_ = std::move(ours);
    const FileDescriptor output = output_.open();
    // Without the last two options perf would copy the program into the home directory, and take a
    // second to exit.
    perf_.emplace(ChildProcess::Command{
        "perf",
        {"perf", "record", fmt::format("--pid={}", getpid()), "--output=" + file.string(),
         "--delay=-1", "--control=fd:3,4", "--no-buildid-cache", "--no-bpf-event"},
        {{1, output.get()}, {2, output.get()}, {3, theirs.get()}, {4, theirs.get()}}});
  }
  if (!cpus.empty()) confine_thread(perf_->pid(), cpus);
  if (order("disable\n")) return;
  throw InputError(
      "--profile cannot record: {}. It needs perf 5.10 or later, kernel.perf_event_paranoid at 2 "
      "or "
      "lower, and in a container CAP_PERFMON",
      last_words());
}

bool Profiler::order(std::string_view command) {
  if (send(control_.get(), command.data(), command.size(), MSG_NOSIGNAL) < 0) return false;
  pollfd answer{control_.get(), POLLIN, 0};
  for (const Deadline deadline = Deadline::after(kMostSecondsForPerf); !deadline.expired();) {
    std::array<char, 16> ack;
    if (poll(&answer, 1, 100) > 0) return recv(control_.get(), ack.data(), ack.size(), 0) > 0;
    output_.collect();
  }
  return false;
}

void Profiler::sample(bool is_on) {
  has_sampled_ |= is_on;
  has_failed_ = has_failed_ || !order(is_on ? "enable\n" : "disable\n");
}

bool Profiler::finish() {
  if (!has_failed_) {
    // Having written its file, perf dies of the signal that stopped it.
    perf_->signal(SIGINT);
    const std::optional<int> status = perf_->wait(kMostSecondsForPerf);
    if (status && (*status == 0 || (WIFSIGNALED(*status) && WTERMSIG(*status) == SIGINT)))
      return has_sampled_;
  }
  throw Error("the profile is not whole: {}", last_words());
}

std::string Profiler::last_words() {
  constexpr std::size_t kLongest = 200;
  const std::optional<int> status = perf_->wait(1);
  perf_.reset();
  output_.collect();
  std::vector<std::string> lines = split(output_.take(), '\n');
  std::erase_if(lines, [](const std::string& line) {
    return line.empty() || line == "Error:" || line == "Events enabled" ||
           line == "Events disabled";
  });
  const std::string said = printable(join(lines, " ").substr(0, kLongest));
  return fmt::format("perf {}{}", status ? describe_exit(*status) : "did not answer",
                     said.empty() ? "" : " (" + said + ")");
}

}  // namespace hetbench::harness::sampling
