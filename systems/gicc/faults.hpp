#pragma once

#include "systems/gicc/routes/route.hpp"

namespace hetbench::gicc {

/// Throws the fault that a kernel reported, if there was one. Call it after the kernel has ended.
void require_no_fault(const RankState& state, const routes::Route* route = nullptr);

}  // namespace hetbench::gicc
