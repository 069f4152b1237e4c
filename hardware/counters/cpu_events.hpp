#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include <hetbench/detail/posix.hpp>

#include "hardware/counters/host_counts.hpp"

/// What the CPUs and the kernel count for the threads of this process.
namespace hetbench::counters {

/// Names an event as perf_event_open(2) does.
struct CpuEvent {
  const char* name = "";
  std::uint32_t type = 0;
  std::uint64_t config = 0;
};

/// These are cycles, instructions, misses of the last-level cache, and mispredicted branches.
std::span<const CpuEvent> hardware_events();

/// Returns what to add to a hardware event's config for each kind of core. That is one 0, unless
/// the CPU is hybrid. `devices` has the kernel's event sources.
std::vector<std::uint64_t> core_kinds(const std::filesystem::path& devices);

/// One counter's count, with the nanoseconds for which it was wanted, and for which it counted.
struct EventReading {
  std::uint64_t count = 0;
  std::uint64_t enabled = 0;
  std::uint64_t running = 0;
};

struct EventEstimate {
  double count = 0;
  bool is_scaled = false;  ///< The event had a counter for only a part of the time.
};

/// Estimates an event's count from how far its counter rose on each kind of core. Returns nothing
/// if it never had a counter.
std::optional<EventEstimate> estimate_count(std::span<const EventReading> rises);

/// Holds one process's totals over a stretch of time. What could not be counted is absent.
struct CpuCounts {
  Counts totals;
  double seconds = 0;
  std::set<std::string> notes;
};

/// Counts for every thread of this process, and for the threads and processes that they start
/// later. Beside the events, it gives `cpu_time`, `page_faults` and `context_switches`. Those come
/// from getrusage(2), which needs no privilege: an event that may not count in the kernel would see
/// no context switch at all.
class CpuCounters {
 public:
  explicit CpuCounters(std::span<const CpuEvent> events = hardware_events());

  void start();
  /// Returns the counts since start().
  [[nodiscard]] CpuCounts stop() const;

 private:
  struct Opened {
    std::string name;
    /// For each kind of core, it has a counter for each thread that there was at first.
    std::vector<std::vector<FileDescriptor>> counters;
    std::vector<EventReading> at_start;

    [[nodiscard]] std::vector<EventReading> read_all() const;
  };

  /// Returns 0, or the errno of the first counter that could not be opened.
  int open_event(const CpuEvent& event);

  std::vector<Opened> opened_;
  bool user_only_ = false;
  std::set<std::string> notes_;
  Counts usage_at_start_;
  double started_ = 0;
};

}  // namespace hetbench::counters
