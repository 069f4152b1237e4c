#pragma once

#include <memory>

#include "harness/ipc/interrupts.hpp"
#include "harness/launch/job.hpp"

/// To run ranks on this host, the program starts itself and stays the hub of their collectives.
/// A local job therefore needs no MPI and no open port.
namespace hetbench::harness::launch {

inline constexpr const char* kLocalRankCommand = "local-rank";

/// `adapter` takes the place of adapter=auto, unless it is empty.
std::unique_ptr<Job> start_local_job(std::size_t ranks, const std::vector<Cpu>& cpus,
                                     const std::string& adapter, const ipc::Interrupts& interrupts);

/// This is the main function of one such rank.
int serve_as_local_rank(const Catalog& catalog, std::size_t rank, std::size_t ranks);

}  // namespace hetbench::harness::launch
