#pragma once

#include <set>
#include <string>
#include <vector>

#include "harness/launch/job.hpp"

/// A job ends as a whole when one of its hosts fails. These functions say which host that was.
namespace hetbench::harness::launch {

/// This fault is the launcher's, which dropped or changed part of a report, so it loses no host.
inline constexpr const char* kGarbledReport =
    "sent a report that the launcher garbled; take out options that rewrite its output";

struct Loss {
  std::string host;
  std::string reason;
};

/// Returns those of `hosts` on which Open MPI, Hydra or srun says that it has lost a process or its
/// daemon. The launchers also name the hosts whose ranks they then end, and those do not count.
std::set<std::string> hosts_that_launcher_lost(const std::string& log,
                                               const std::vector<std::string>& hosts);

/// Returns each host that has a rank which crashed, hung or vanished, once.
std::vector<Loss> losses_in(const std::vector<RankResult>& ranks);

}  // namespace hetbench::harness::launch
