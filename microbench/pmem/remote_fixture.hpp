#pragma once

#include <memory>

#include <hetbench/rank.hpp>

namespace hetbench::microbench {

/// Rank 0 has the pool, and the others write to it.
std::unique_ptr<Fixture> remote_fixture(Rank& rank, const Params& params);

}  // namespace hetbench::microbench
