#pragma once

#include <string>
#include <vector>

#include <hetbench/rank.hpp>

#include "hardware/counters/cpu_events.hpp"
#include "hardware/topology/topology.hpp"
#include "harness/sampling/sampler.hpp"
#include "harness/store/host_probe.hpp"
#include "harness/store/record.hpp"

/// This is what the harness and its ranks say to each other, whatever carries it.
namespace hetbench::harness::launch {

/// Tells every rank what to do next.
struct Order {
  enum class Kind {
    kMeasure,        ///< Run the case, after setting up if it is the ranks' first.
    kProbe,          ///< Describe the host. Only the case's timeout counts.
    kStartCounting,  ///< Start `counter_tools`, which then count in every later case.
  };

  Kind kind = Kind::kMeasure;
  plan::Case what;
  /// These are the CPUs to place threads on. Asking hwloc in each rank would take longer than the
  /// rest of its start, so a harness on the same host passes them on.
  std::vector<Cpu> cpus;
  /// Each rank uses its entry in place of adapter=auto, unless that is empty.
  std::vector<std::string> adapters;
  std::vector<std::string> inputs;  ///< The probe fingerprints these files.
  std::vector<std::string> counter_tools;
  /// Unless this is empty, each rank adds its entry to the case's parameters.
  std::vector<Params> own_params;
  /// The ranks drop the fixture of their earlier cases, so that one job can run many benchmarks.
  bool sets_up_anew = false;
  std::string command;  ///< For a suite's command, this is an encoded command::Assignment.
  /// Unless this is empty, each rank profiles its timed part into profile_file() of it.
  std::string profile;
};

inline std::string profile_file(const std::string& stem, std::size_t rank) {
  return fmt::format("{}rank{}.data", stem, rank);
}

/// Tells hosts that are machines of their own from containers that pose as hosts.
struct Whereabouts {
  std::string machine;  ///< This names the running kernel.
  std::string network;  ///< This names the network namespace. Its traffic crosses no link.
};

/// Holds one rank's answer.
struct Report {
  store::Status status = store::Status::kOk;
  std::string reason;
  bool during_setup = false;
  std::vector<int> cpus;
  bool oversubscribed = false;  ///< Busy threads were placed on one core.
  Conditions conditions;
  Outcome outcome;
  std::map<std::string, double> reference;
  std::map<std::string, std::uint64_t> counters;
  std::optional<sampling::HostCounts> counted;  ///< Only the first rank of each host has counts.
  std::optional<store::HostProbe> probe;
  CoreLoss loss;  ///< The loss covers the timed part, or the whole case if that marks none.
  std::optional<int> numa;         ///< This is the NUMA node of its first CPU.
  std::string distance;            ///< This is as in store::RankRecord.
  std::vector<std::string> ports;  ///< These are the hardware adapters that it has opened.
  Whereabouts whereabouts;         ///< Only a probe gives this.
  std::string execution;           ///< If it ran a command, this is an encoded command::Execution.
  std::optional<counters::CpuCounts> cpu;  ///< Without a timed part, this has no totals.
  bool profiled = false;
};

std::string encode(const Order& order);
std::string encode(const Report& report);
Order decode_order(std::string_view text);
Report decode_report(std::string_view text);

}  // namespace hetbench::harness::launch
