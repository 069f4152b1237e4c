#pragma once

#include <memory>

#include <hetbench/pmem.hpp>
#include <hetbench/rank.hpp>

#include "microbench/pmem/layout.hpp"

namespace hetbench::microbench::nvm {

/// For latency, an access starts only when the one before it is complete.
enum class Goal { kLatency, kBandwidth };

Layout local_layout(const Params& params);

/// Times the CPU's own reads and writes.
std::unique_ptr<Fixture> local_fixture(Rank& rank, Goal goal, std::unique_ptr<pmem::Memory> memory);

}  // namespace hetbench::microbench::nvm
