#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <hetbench/detail/ddio_hold.hpp>
#include <hetbench/fabric.hpp>
#include <hetbench/rank.hpp>

namespace hetbench {

/// `own`, followed by `ddio` (keep, on or off) and `switch_ddio`, which permits a change.
std::vector<Parameter> with_ddio_parameters(std::vector<Parameter> own);

/// Collective. For a benchmark of the adapter's own path to memory, where a software fabric can
/// only exercise the method: throws Unavailable unless the case asks for it by name, and notes it
/// if so. `subject` is what needs the hardware.
std::unique_ptr<fabric::Fabric> open_adapter(Rank& rank, const Params& params,
                                             std::string_view subject);

/// Holds DDIO in the state that the case asks for, on the adapter of a rank that is written to,
/// until it is destroyed. Throws Unavailable if that cannot be had. `root` is for tests.
class DdioSetting {
 public:
  DdioSetting(Rank& rank, const Params& params, const fabric::Fabric& fabric,
              const std::string& root = "");

  /// For a GPU, whose bus address is its adapter.
  DdioSetting(Rank& rank, const Params& params, const fabric::Identity& identity,
              const std::string& root = "");

  /// Adds the state in force, with its bits or the reason for having none.
  void add_details(Outcome& outcome) const;

 private:
  std::unique_ptr<ddio::Hold> hold_;
  ddio::Reading reading_;
};

}  // namespace hetbench
