#pragma once

#include <memory>

#include <hetbench/benchmark.hpp>

namespace hetbench::octopus {

/// The first `servers` ranks serve, and each thread of the others has a file of its own.
Demand io_demand(const Params& params);
std::unique_ptr<Fixture> set_up_io(Rank& rank, const Params& params);

}  // namespace hetbench::octopus
