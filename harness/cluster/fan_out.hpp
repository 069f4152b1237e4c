#pragma once

#include <string>
#include <vector>

#include "harness/plan/plan.hpp"

/// `--each` runs the same cases on every host, adapter, GPU or pair of hosts.
namespace hetbench::harness::cluster {

/// The limit allows for all pairs of 1,000 hosts.
inline constexpr std::size_t kMaxFannedCases = 500000;

struct HostDevices {
  std::string host;
  std::vector<std::string> adapters;  ///< Each has the form NAME:PORT.
  std::size_t gpus = 0;
};

/// Throws InputError unless `each` is valid, and means something for these cases.
void check_fan_out(const Catalog& catalog, const plan::Plan& plan, const std::string& each);

/// Adds `host` to every case, and `peer`, `adapter` or `gpu` where its benchmark can use that.
void fan_out(const Catalog& catalog, plan::Plan& plan, const std::string& each,
             const std::vector<HostDevices>& hosts);

/// Returns what a case was before it was fanned out, as far as that can be told.
plan::CaseKey before_fan_out(const plan::CaseKey& fanned, const std::string& each);

}  // namespace hetbench::harness::cluster
