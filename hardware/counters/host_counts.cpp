#include "hardware/counters/host_counts.hpp"

#include <algorithm>
#include <vector>

#include "hardware/gpu_state/load.hpp"

namespace hetbench::counters {

std::vector<std::string> sampled_tools(std::vector<std::string> tools) {
  std::erase(tools, to_string(Tool::kPerf));
  return tools;
}

void Average::add(const Sample& sample) {
  rejected_ = rejected_.value_or(0) + sample.rejected;
  for (const auto& [name, count] : sample.counts) {
    Sum& sum = sums_[name];
    sum.total += count;
    ++sum.samples;
  }
}

Counts Average::counts() const {
  Counts means;
  for (const auto& [name, sum] : sums_) means[name] = sum.total / sum.samples;
  if (rejected_) means[kRejected] = static_cast<double>(*rejected_);
  return means;
}

std::optional<double> CounterMetric::value_in(const Counts& counts) const {
  const auto count = counts.find(numerator != nullptr ? numerator : name);
  if (count == counts.end()) return std::nullopt;
  if (denominator == nullptr) return count->second;
  const auto whole = counts.find(denominator);
  if (whole == counts.end() || whole->second == 0) return std::nullopt;
  return count->second / whole->second;
}

std::span<const CounterMetric> cpu_metrics() {
  static constexpr auto kMetrics = std::to_array<CounterMetric>({
      {"cycles_per_op", Unit::kOne, true, "cycles", "operations"},
      {"instructions_per_op", Unit::kOne, true, "instructions", "operations"},
      {"instructions_per_cycle", Unit::kOne, true, "instructions", "cycles"},
      {"cache_misses_per_op", Unit::kOne, true, "cache_misses", "operations"},
      {"branch_misses_per_op", Unit::kOne, false, "branch_misses", "operations"},
      {"cpu_time_per_op", Unit::kSeconds, true, "cpu_time", "operations"},
      {"page_faults_per_op", Unit::kOne, true, "page_faults", "operations"},
      {"context_switches_per_op", Unit::kOne, true, "context_switches", "operations"},
      {"cycles_per_second", Unit::kOne, true, "cycles", "seconds"},
      {"instructions_per_second", Unit::kOne, false, "instructions", "seconds"},
      {"cache_misses_per_second", Unit::kOne, true, "cache_misses", "seconds"},
      {"branch_misses_per_second", Unit::kOne, false, "branch_misses", "seconds"},
      {"cpu_time_per_second", Unit::kSeconds, true, "cpu_time", "seconds"},
      {"page_faults_per_second", Unit::kOne, true, "page_faults", "seconds"},
      {"context_switches_per_second", Unit::kOne, true, "context_switches", "seconds"},
  });
  return kMetrics;
}

std::span<const CounterMetric> counter_metrics() {
  static constexpr auto kMetrics = std::to_array<CounterMetric>({
      {"ddio_write_hit_rate", Unit::kOne, true, "pcie_write_hits", "pcie_line_writes"},
      {"ddio_read_hit_rate", Unit::kOne, false, "pcie_read_hits", "pcie_line_reads"},
      {"pcie_partial_write_share", Unit::kOne, true, "pcie_partial_writes", "pcie_line_writes"},
      {"pcie_line_writes", Unit::kOpsPerSecond},
      {"pcie_partial_writes", Unit::kOpsPerSecond},
      {"pcie_line_reads", Unit::kOpsPerSecond},
      {"mmio_writes", Unit::kOpsPerSecond},
      {"dma_write_traffic", Unit::kBytesPerSecond, true},
      {"dma_read_traffic", Unit::kBytesPerSecond},
      {"mmio_write_traffic", Unit::kBytesPerSecond},
      {"mmio_read_traffic", Unit::kBytesPerSecond},
      {"dram_read_traffic", Unit::kBytesPerSecond, true},
      {"dram_write_traffic", Unit::kBytesPerSecond, true},
      {"pmem_read_traffic", Unit::kBytesPerSecond},
      {"pmem_write_traffic", Unit::kBytesPerSecond},
      {"pmem_read_amplification", Unit::kOne, true, "media_reads", "read_requests"},
      {"pmem_write_amplification", Unit::kOne, true, "media_writes", "write_requests"},
      {"pmem_reads_per_write", Unit::kOne, false, "read_requests", "write_requests"},
      {kRejected},
  });
  static const std::vector<CounterMetric> with_others = [] {
    std::vector<CounterMetric> all(kMetrics.begin(), kMetrics.end());
    all.insert(all.end(), cpu_metrics().begin(), cpu_metrics().end());
    for (const gpu_state::LoadMetric& metric : gpu_state::load_metrics()) {
      all.push_back({metric.name, metric.unit, metric.headline});
    }
    return all;
  }();
  return with_others;
}

bool is_counter_metric(std::string_view name) {
  return std::ranges::any_of(counter_metrics(),
                             [&](const CounterMetric& metric) { return name == metric.name; });
}

}  // namespace hetbench::counters
