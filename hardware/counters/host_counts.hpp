#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <hetbench/units.hpp>

/// The events that Intel PCM and ipmctl count on a whole host, and the metrics derived from them.
namespace hetbench::counters {

enum class Tool { kPcmPcie, kPcmIio, kPcmMemory, kIpmctl, kGpu, kPerf };
inline constexpr std::array<std::string_view, 6> kToolNames = {"pcm-pcie", "pcm-iio", "pcm-memory",
                                                               "ipmctl",   "gpu",     "perf"};

inline std::string_view to_string(Tool tool) {
  return kToolNames.at(static_cast<std::size_t>(tool));
}

/// Returns the tools that a sampler runs for a whole host, which are all but perf.
std::vector<std::string> sampled_tools(std::vector<std::string> tools);

/// Rates by name, in events or bytes per second. Unlike their ratios, they can be summed over
/// hosts.
using Counts = std::map<std::string, double>;

/// This is the only count that is not a rate. It says how many counts were dropped as impossible.
inline constexpr const char* kRejected = "rejected_counts";

/// One interval of one tool, over all sockets or modules.
struct Sample {
  Counts counts;
  std::size_t rejected = 0;
};

/// Averages each count over the samples that have it.
class Average {
 public:
  void add(const Sample& sample);
  /// Returns the averages, or nothing if there has been no sample.
  [[nodiscard]] Counts counts() const;

 private:
  struct Sum {
    double total = 0;
    double samples = 0;
  };

  std::map<std::string, Sum> sums_;
  std::optional<std::size_t> rejected_;
};

struct CounterMetric {
  const char* name = "";
  Unit unit = Unit::kOne;
  bool headline = false;
  /// Only a ratio has a numerator. Any other metric is the count with the same name.
  const char* numerator = nullptr;
  const char* denominator = nullptr;

  [[nodiscard]] bool is_rate() const { return unit != Unit::kOne; }
  /// Returns nothing if the metric was not counted, or if its denominator is 0.
  [[nodiscard]] std::optional<double> value_in(const Counts& counts) const;
};

/// These are the metrics of --counters=perf. They divide the totals of CpuCounts by `operations`,
/// or for a benchmark that counts none by `seconds`.
std::span<const CounterMetric> cpu_metrics();
/// These include cpu_metrics(), and the metrics of GPUs, which come from gpu_state::Load.
std::span<const CounterMetric> counter_metrics();
bool is_counter_metric(std::string_view name);

}  // namespace hetbench::counters
