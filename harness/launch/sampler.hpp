#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "core/process.hpp"
#include "hardware/counters/host_counts.hpp"
#include "hardware/topology/topology.hpp"
#include "harness/launch/connection.hpp"
#include "sdk/placement.hpp"

/// The process that runs a host's counting tools for its first rank. The rank cannot start them
/// itself: a fork after set-up would turn its pages copy-on-write under the measurement.
namespace hetbench::harness {

inline constexpr const char* kSamplerCommand = "counter-sampler";
inline constexpr double kMostSecondsToStartTool = 15;

/// What one host counted in one case.
struct HostCounts {
  counters::Counts counts;
  std::set<std::string> notes;
  std::map<std::string, std::string> versions;  ///< By the name of the tool.
};

/// The CPUs on which the tools disturb the ranks least.
struct SpareCpus {
  std::vector<int> cpus;
  bool measured = false;  ///< There are none but those of busy threads.
};

SpareCpus spare_cpus(std::span<const Cpu> allowed, std::span<const RankDemand> ranks,
                     const Placement& placement);

/// The rank's side. The tools end with it, also if the rank is killed.
class Sampler {
 public:
  /// Returns once each tool counts, or is known not to.
  Sampler(const std::vector<std::string>& tools, const SpareCpus& spare);

  /// Of the samples wholly between two times on the monotonic clock.
  HostCounts between(double from, double until);

 private:
  Sampler(const std::vector<std::string>& tools, const SpareCpus& spare,
          std::pair<FileDescriptor, FileDescriptor> sockets);

  Connection connection_;
  std::optional<ChildProcess> child_;
  bool disturbs_;
};

/// The main function of that process. Both lists have commas between their items.
int serve_as_sampler(const std::string& tools, const std::string& cpus);

}  // namespace hetbench::harness
