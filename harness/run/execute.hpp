#pragma once

#include "harness/cluster/cluster.hpp"
#include "harness/cluster/host_devices.hpp"
#include "harness/ipc/interrupts.hpp"
#include "harness/output/case_names.hpp"
#include "harness/run/agenda.hpp"
#include "harness/run/commands.hpp"
#include "harness/run/inputs.hpp"
#include "harness/store/run_directory.hpp"

namespace hetbench::harness::run {

struct Execution {
  const Catalog& catalog;
  const cluster::Cluster& cluster;
  const plan::Plan& plan;
  Agenda& agenda;
  InputFiles& inputs;
  const store::Fingerprints& fingerprints;  ///< The input files must keep these fingerprints.
  const std::vector<cluster::HostDevices>& devices;
  CommandCases& commands;
  /// The cases at these positions in the plan are not started, and their records get these reasons.
  const std::map<std::size_t, std::string>& skipped;
  const output::CaseNames& names;
};

/// `devices` has an entry for each host, even before Slurm has chosen them. Unless `are_probed`,
/// nothing is known of their GPUs.
Venue venue_of(const cluster::Cluster& cluster, const plan::Plan& plan,
               const std::vector<cluster::HostDevices>& devices, bool are_probed);

/// Measures what is on the agenda, one repetition of every case before the next of any, and stores
/// each record as it ends. A case that fails takes no other with it. Returns false if a rank ended
/// badly after its last case.
bool execute_plan(const Execution& execution, store::RunDirectory& directory,
                  const ipc::Interrupts& interrupts);

}  // namespace hetbench::harness::run
