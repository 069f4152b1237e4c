#pragma once

#include <string>
#include <vector>

#include "harness/plan/plan.hpp"

/// --each: the same cases on every host, adapter, GPU or pair of hosts.
namespace hetbench::harness {

/// All pairs of 1,000 hosts.
inline constexpr std::size_t kMaxFannedCases = 500000;

struct HostDevices {
  std::string host;
  std::vector<std::string> adapters;  ///< NAME:PORT
  std::size_t gpus = 0;
};

/// Throws InputError unless `each` is valid, and means something for these cases.
void check_fan_out(const Catalog& catalog, const Plan& plan, const std::string& each);

/// Adds `host` to every case, and `peer`, `adapter` or `gpu` where its benchmark can use that.
void fan_out(const Catalog& catalog, Plan& plan, const std::string& each,
             const std::vector<HostDevices>& hosts);

/// What a case was before it was fanned out, as far as that can be told.
CaseKey before_fan_out(const CaseKey& fanned, const std::string& each);

}  // namespace hetbench::harness
