#pragma once

#include <optional>
#include <span>
#include <string>

#include <hetbench/durable.hpp>
#include <hetbench/pmem.hpp>

#include "sdk/ddio_setup.hpp"
#include "systems/octopus/bench/parameters.hpp"

/// These apply the steps of the parameter `hints` to octopus/io.
namespace hetbench::octopus {

/// Returns whether a step includes a hint.
inline bool takes(Hints step, Hints hint) {
  return step == Hints::kAuto ? hint != Hints::kDdioOff : step >= hint;
}

/// Throws InputError if `flush` or `ddio` contradicts the step.
void validate_hints(const Params& params);

/// Returns the bytes from one record to the next, which is also what a write carries.
std::size_t record_stride(const Params& params);

/// Returns the flush method that clients ask for. A named one is timed whether or not it is
/// durable.
durable::Flush flush_for(const Params& params, std::span<const durable::Platform> servers);

/// Returns why the server's adapter and thread are not both on its memory's socket, or nothing if
/// they are.
std::string obstacle_to_socket(const pmem::Medium& medium, const fabric::Identity& adapter,
                               int node_of_thread);

/// Collective. If this rank names a NUMA node that it is not on, returns a CPU there that no rank
/// uses.
std::optional<int> spare_cpu_on(Rank& rank, std::optional<int> node);

/// Holds DDIO as the step needs it, where it can.
class DdioStep {
 public:
  /// Throws Unavailable if adapter and memory are both hardware and DDIO cannot be put in the
  /// step's state, since the record would then be taken for a figure of that step.
  DdioStep(Rank& rank, const Params& params, const fabric::Fabric& fabric,
           const pmem::Medium& medium);

  /// Returns why DDIO is not known to be off, or nothing if it is.
  [[nodiscard]] const std::string& obstacle() const { return obstacle_; }

 private:
  std::optional<DdioSetting> setting_;
  std::string obstacle_;
};

/// Puts in the record whether a hint that the step takes was in effect, and returns that.
bool record_hint(Outcome& outcome, Hints step, Hints hint, const std::string& obstacle);

std::vector<std::string> hint_findings(std::span<const Point> points);

}  // namespace hetbench::octopus
