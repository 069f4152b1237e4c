#pragma once

#include <hetbench/rank.hpp>

namespace hetbench::microbench::bus {

/// A kernel reads or writes mapped host memory, a group of threads for each transfer.
std::unique_ptr<Fixture> set_up_gpu_initiator(Rank& rank, const Params& params);

}  // namespace hetbench::microbench::bus
