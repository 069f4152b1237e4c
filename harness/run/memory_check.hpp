#pragma once

#include <map>
#include <span>
#include <string>

#include "harness/cluster/cluster.hpp"
#include "harness/run/agenda.hpp"
#include "harness/store/host_probe.hpp"

namespace hetbench::harness::run {

/// Holds the open cases against the memory that the probes found. Returns the reason for each
/// point of a default sweep that does not fit, by its position in the plan. Throws InputError for
/// any other such case. `settings` are those of --set.
std::map<std::size_t, std::string> check_memory(const Catalog& catalog,
                                                const cluster::Cluster& cluster,
                                                const plan::Plan& plan, const Agenda& agenda,
                                                std::span<const std::string> settings,
                                                std::span<const store::HostProbe> probes);

}  // namespace hetbench::harness::run
