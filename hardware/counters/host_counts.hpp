#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <hetbench/units.hpp>

/// What Intel PCM and ipmctl count on a whole host, and the metrics that come of it.
namespace hetbench::counters {

enum class Tool { kPcmPcie, kPcmIio, kPcmMemory, kIpmctl };
inline constexpr std::array<std::string_view, 4> kToolNames = {"pcm-pcie", "pcm-iio", "pcm-memory",
                                                               "ipmctl"};

inline std::string_view to_string(Tool tool) {
  return kToolNames.at(static_cast<std::size_t>(tool));
}

/// Events or bytes in a second. Unlike the ratios among them, these add up over hosts.
using Counts = std::map<std::string, double>;

/// The one count that is no rate: how many were thrown away as impossible.
inline constexpr const char* kRejected = "rejected_counts";

/// One interval of one tool, over all sockets or modules.
struct Sample {
  Counts counts;
  std::size_t rejected = 0;
};

/// Of each count, over the samples that have it.
class Average {
 public:
  void add(const Sample& sample);
  /// Empty without a sample.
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
  const char* numerator = nullptr;  ///< Of a ratio. Any other metric is the count of its name.
  const char* denominator = nullptr;

  [[nodiscard]] bool is_rate() const { return unit != Unit::kOne; }
  /// Absent if it was not counted, or is a ratio of nothing.
  [[nodiscard]] std::optional<double> value_in(const Counts& counts) const;
};

std::span<const CounterMetric> counter_metrics();
bool is_counter_metric(std::string_view name);

}  // namespace hetbench::counters
