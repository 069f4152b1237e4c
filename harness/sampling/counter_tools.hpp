#pragma once

#include <poll.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <hetbench/clock.hpp>

#include "hardware/counters/host_counts.hpp"

namespace hetbench::harness::sampling {

/// Holds a sample, with times on the monotonic clock that enclose it for certain.
struct TimedSample : counters::Sample {
  double from = 0;
  double until = 0;
};

/// This is one run of a program that reads hardware counters, from its start to its end.
class CounterTool {
 public:
  explicit CounterTool(counters::Tool which) : tool(which) {}
  CounterTool(const CounterTool&) = delete;
  CounterTool& operator=(const CounterTool&) = delete;
  virtual ~CounterTool() = default;

  /// Takes in what it has printed, without waiting.
  virtual void poll_events() = 0;
  virtual void add_interests(std::vector<pollfd>& descriptors) const = 0;
  /// Says whether its next sample will have a known beginning.
  [[nodiscard]] virtual bool is_ready() const = 0;
  /// Says whether it programs the counters of the last-level cache.
  [[nodiscard]] virtual bool uses_cache_counters() const { return false; }
  /// Ends the program, which has until the deadline to restore the counters.
  virtual void stop(Deadline deadline) = 0;

  counters::Tool tool;
  std::vector<TimedSample> samples;
  double period = 0;        ///< A sample spans this many seconds.
  std::string failure;      ///< This says why no more samples will come, such as "is not on PATH".
  double alive_until = 0;   ///< This is the last time at which it was seen running.
  bool has_exited = false;  ///< This is set if it exited by itself after it had begun to count.
};

/// Asks a PCM tool for its version. Ask before any of them counts, since an old release may reset
/// the counters as it exits. Returns nothing for ipmctl, or for a tool that cannot be started.
std::optional<std::string> pcm_version_of(counters::Tool tool);

std::unique_ptr<CounterTool> start_counter_tool(counters::Tool tool);

}  // namespace hetbench::harness::sampling
