#pragma once

#include <memory>

#include <hetbench/pmem.hpp>
#include <hetbench/rank.hpp>

namespace hetbench::microbench {

/// For latency, an access starts only when the one before it is complete.
enum class Goal { kLatency, kBandwidth };

/// Times the CPU's own reads and writes.
std::unique_ptr<Fixture> local_fixture(Rank& rank, Goal goal, std::unique_ptr<pmem::Memory> memory);

}  // namespace hetbench::microbench
