#pragma once

#include <hetbench/rank.hpp>

namespace hetbench::microbench {

/// In this fixture a kernel reads or writes mapped host memory, with a group of threads for each
/// transfer.
std::unique_ptr<Fixture> set_up_gpu_initiator(Rank& rank, const Params& params);

}  // namespace hetbench::microbench
