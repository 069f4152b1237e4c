#pragma once

#include <string>
#include <vector>

#include <hetbench/rank.hpp>

#include "hardware/topology/topology.hpp"
#include "harness/launch/sampler.hpp"
#include "harness/store/record.hpp"

/// What the harness and its ranks say to each other, whatever carries it.
namespace hetbench::harness {

/// Tells every rank to run a case, after setting up if it is their first.
struct Order {
  Case what;  ///< Without a benchmark, it asks for the host's probe.
  /// The CPUs to place threads on. Asking hwloc in each rank would take longer than the rest of
  /// its start, so a harness on the same host passes them on.
  std::vector<Cpu> cpus;
  std::vector<std::string> adapters;  ///< For each rank, what takes the place of adapter=auto.
  std::vector<std::string> inputs;    ///< Files for the probe to fingerprint.
  /// If any, the case is not run: these tools are started, to count in every case from then on.
  std::vector<std::string> counter_tools;
};

/// One rank's answer.
struct Report {
  Status status = Status::kOk;
  std::string reason;
  bool during_setup = false;
  std::string host;
  int pid = 0;
  std::vector<int> cpus;
  bool oversubscribed = false;  ///< Busy threads were placed on one core.
  Conditions conditions;
  Outcome outcome;
  std::map<std::string, double> reference;
  std::map<std::string, std::uint64_t> counters;
  std::optional<HostCounts> counted;  ///< From the first rank of each host.
  CoreLoss loss;  ///< In the timed part, or in the whole case if that marks none.
};

std::string encode(const Order& order);
std::string encode(const Report& report);
std::string encode(const HostCounts& counted);
HostCounts decode_host_counts(std::string_view text);
Order decode_order(std::string_view text);
Report decode_report(std::string_view text);

}  // namespace hetbench::harness
