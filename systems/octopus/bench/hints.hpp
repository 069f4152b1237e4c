#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>

#include <hetbench/durable.hpp>
#include <hetbench/pmem.hpp>

#include "sdk/ddio_setup.hpp"

/// The hints for remote persistent memory, as steps that each include those before them.
namespace hetbench::octopus {

/// kAuto is no step: it takes every hint that changes no setting of the machine.
enum class Step : std::uint8_t { kAuto, kNone, kSocket, kDdioOff, kAligned, kChained };
inline constexpr std::array<std::string_view, 6> kStepNames = {"auto",     "none",    "socket",
                                                               "ddio_off", "aligned", "chained"};

Step step_of(const Params& params);
inline bool takes(Step step, Step hint) {
  return step == Step::kAuto ? hint != Step::kDdioOff : step >= hint;
}

/// Throws InputError if `flush` or `ddio` contradicts the step.
void validate_hints(const Params& params);

/// From one record to the next, and what a write carries.
std::size_t record_stride(const Params& params);

/// The method that clients ask for. A named one is timed whether or not it is durable.
durable::Flush flush_for(const Params& params, std::span<const durable::Platform> servers);

/// Why the server's adapter and thread are not both on its memory's socket; empty if they are.
std::string obstacle_to_socket(const pmem::Medium& medium, const fabric::Identity& adapter,
                               int node_of_thread);

/// Collective. For a rank that names a node which it is not on, a CPU there that no rank uses.
std::optional<int> spare_cpu_on(Rank& rank, std::optional<int> node);

/// Holds DDIO as the step needs it, where it can.
class DdioStep {
 public:
  /// Throws Unavailable where the record would be of hardware, and yet not of this step.
  DdioStep(Rank& rank, const Params& params, const fabric::Fabric& fabric,
           const pmem::Medium& medium);

  /// Why DDIO is not known to be off; empty if it is.
  [[nodiscard]] const std::string& obstacle() const { return obstacle_; }

 private:
  std::optional<DdioSetting> setting_;
  std::string obstacle_;
};

/// Puts in the record whether a hint that the step takes was in effect, and returns that.
bool record_hint(Outcome& outcome, Step step, Step hint, const std::string& obstacle);

std::vector<std::string> hint_findings(std::span<const Point> points);

}  // namespace hetbench::octopus
