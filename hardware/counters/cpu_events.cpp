#include "hardware/counters/cpu_events.hpp"

#include <linux/perf_event.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <ctime>

#include <hetbench/clock.hpp>

#include "core/names.hpp"

namespace hetbench::counters {
namespace {

Counts usage_so_far() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  timespec time{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return {{"cpu_time", static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec)},
          {"page_faults", static_cast<double>(usage.ru_minflt + usage.ru_majflt)},
          {"context_switches", static_cast<double>(usage.ru_nvcsw + usage.ru_nivcsw)}};
}

bool is_refusal(int error) { return error == EACCES || error == EPERM; }

std::string why_not_opened(int error) {
  if (error == ENOENT || error == EOPNOTSUPP || error == ENODEV || error == EINVAL)
    return "the kernel has no such counter here, as in most virtual machines";
  if (!is_refusal(error) && error != ENOSYS)
    return fmt::format("perf_event_open failed ({})", std::strerror(error));
  return "perf_event_open is not allowed; it needs kernel.perf_event_paranoid at 2 or lower, and "
         "in "
         "a container CAP_PERFMON";
}

}  // namespace

std::span<const CpuEvent> hardware_events() {
  static constexpr auto kEvents = std::to_array<CpuEvent>({
      {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
      {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
      {"cache_misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
      {"branch_misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
  });
  return kEvents;
}

std::vector<std::uint64_t> core_kinds(const std::filesystem::path& devices) {
  constexpr int kSourceShift = 32;
  std::vector<std::uint64_t> kinds;
  std::error_code absent;
  for (const auto& source : std::filesystem::directory_iterator(devices, absent)) {
    // Only the counters of cores list their `cpus`. Those of the uncore have a `cpumask`.
    if (!read_setting(source.path() / "cpus").empty())
      kinds.push_back(std::stoull(read_setting(source.path() / "type")) << kSourceShift);
  }
  std::ranges::sort(kinds);
  return kinds.size() > 1 ? kinds : std::vector<std::uint64_t>{0};
}

std::optional<EventEstimate> estimate_count(std::span<const EventReading> rises) {
  // Every kind's counter is wanted all the time, but runs only while the thread is on its kind.
  EventReading all;
  for (const EventReading& rise : rises)
    all = {all.count + rise.count, std::max(all.enabled, rise.enabled), all.running + rise.running};
  if (all.running == 0) return std::nullopt;
  const double scale =
      std::max(static_cast<double>(all.enabled) / static_cast<double>(all.running), 1.0);
  return EventEstimate{static_cast<double>(all.count) * scale, scale > 1.01};
}

CpuCounters::CpuCounters(std::span<const CpuEvent> events) {
  std::map<std::string, std::vector<std::string>> left_out;
  for (const CpuEvent& event : events) {
    int error = open_event(event);
    if (is_refusal(error) && opened_.empty() && !std::exchange(user_only_, true))
      error = open_event(event);
    if (error != 0) left_out[why_not_opened(error)].emplace_back(event.name);
  }
  for (const auto& [why, names] : left_out)
    notes_.insert(fmt::format("Not counted ({}): {}.", join(names, ", "), why));
  if (user_only_ && !opened_.empty()) {
    notes_.insert(
        "Cycles, instructions and misses leave out the kernel's work; to count that too, set "
        "kernel.perf_event_paranoid to 1.");
  }
}

int CpuCounters::open_event(const CpuEvent& event) {
  Opened opened{event.name};
  for (const std::uint64_t kind : event.type == PERF_TYPE_HARDWARE
                                      ? core_kinds("/sys/bus/event_source/devices")
                                      : std::vector<std::uint64_t>{0}) {
    perf_event_attr attributes{};
    attributes.size = sizeof attributes;
    attributes.type = event.type;
    attributes.config = event.config | kind;
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attributes.inherit = 1;
    attributes.exclude_kernel = attributes.exclude_hv = user_only_ ? 1 : 0;
    std::vector<FileDescriptor>& counters = opened.counters.emplace_back();
    for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
      const auto counter = static_cast<int>(syscall(SYS_perf_event_open, &attributes,
                                                    std::stoi(thread.path().filename()), -1, -1,
                                                    PERF_FLAG_FD_CLOEXEC));
      if (counter >= 0) counters.emplace_back(counter);
      // A thread may have ended since it was listed.
      if (counter < 0 && errno != ESRCH) return errno;
    }
  }
  opened_.push_back(std::move(opened));
  return 0;
}

std::vector<EventReading> CpuCounters::Opened::read_all() const {
  std::vector<EventReading> sums;
  for (const std::vector<FileDescriptor>& of_kind : counters) {
    EventReading& sum = sums.emplace_back();
    for (const FileDescriptor& counter : of_kind) {
      EventReading own;
      if (read(counter.get(), &own, sizeof own) != sizeof own) return {};
      sum = {sum.count + own.count, sum.enabled + own.enabled, sum.running + own.running};
    }
  }
  return sums;
}

void CpuCounters::start() {
  for (Opened& event : opened_) event.at_start = event.read_all();
  usage_at_start_ = usage_so_far();
  started_ = monotonic_seconds();
}

CpuCounts CpuCounters::stop() const {
  CpuCounts counts{usage_so_far(), monotonic_seconds() - started_};
  for (auto& [name, total] : counts.totals) total -= usage_at_start_.at(name);
  std::vector<std::string> starved;
  for (const Opened& event : opened_) {
    std::vector<EventReading> rises = event.read_all();
    if (rises.size() != event.at_start.size()) rises.clear();
    for (std::size_t kind = 0; kind < rises.size(); ++kind) {
      const EventReading& before = event.at_start[kind];
      rises[kind] = {rises[kind].count - before.count, rises[kind].enabled - before.enabled,
                     rises[kind].running - before.running};
    }
    const std::optional<EventEstimate> estimate = estimate_count(rises);
    // Some hypervisors offer counters that never count, and no process runs without an instruction.
    const bool is_dead = estimate && estimate->count == 0 &&
                         (event.name == "cycles" || event.name == "instructions");
    if (!estimate || is_dead) {
      starved.push_back(event.name);
      continue;
    }
    counts.totals[event.name] = estimate->count;
    if (estimate->is_scaled) {
      counts.notes.insert(
          "The CPU's counters were shared in turns, so their counts are scaled up to the whole "
          "time.");
    }
  }
  if (!starved.empty()) {
    counts.notes.insert(fmt::format("Not counted ({}): no counter of the CPU was free or working.",
                                    join(starved, ", ")));
  }
  counts.notes.insert(notes_.begin(), notes_.end());
  return counts;
}

}  // namespace hetbench::counters
