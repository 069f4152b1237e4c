#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <hetbench/fabric.hpp>
#include <hetbench/rank.hpp>

#include "hardware/ddio/hold.hpp"

namespace hetbench {

namespace param {

/// The parameters that with_ddio_parameters() adds.
inline constexpr Choice<> kDdio{.name = "ddio",
                                .fallback = "keep",
                                .words = {"keep", "on", "off"},
                                .phase = Phase::kSetup,
                                .help = "The state of DDIO that the target must be in"};
inline constexpr Flag kSwitchDdio{
    .name = "switch_ddio",
    .fallback = "false",
    .phase = Phase::kSetup,
    .help = "Permits switching DDIO to that state for the case, which takes root"};

}  // namespace param

/// Returns `own`, followed by `ddio` and `switch_ddio`.
std::vector<Parameter> with_ddio_parameters(std::vector<Parameter> own);

/// Collective. Opens the fabric for a benchmark of the adapter's own path to memory. A software
/// fabric can only exercise such a benchmark's method, so this throws Unavailable unless the case
/// names one, and then adds a note. `subject` says, for those messages, what needs the hardware.
std::unique_ptr<fabric::Fabric> open_adapter(Rank& rank, const Params& params,
                                             std::string_view subject);

/// Holds DDIO in the state that the case asks for, on the adapter of a rank that is written to,
/// until it is destroyed. The constructors throw Unavailable if that state cannot be had. A test
/// passes as `root` the folder that holds its stand-in for /sys.
class DdioSetting {
 public:
  DdioSetting(Rank& rank, const Params& params, const fabric::Fabric& fabric,
              const std::string& root = "");

  /// This form serves a GPU too, whose bus address goes in Identity::adapter.
  DdioSetting(Rank& rank, const Params& params, const fabric::Identity& identity,
              const std::string& root = "");

  /// Adds the state in force, with its bits or the reason for having none.
  void add_details(Outcome& outcome) const;

 private:
  std::unique_ptr<ddio::Hold> hold_;
  ddio::Reading reading_;
};

}  // namespace hetbench
