#pragma once

#include <functional>
#include <vector>

#include "harness/plan/plan.hpp"

namespace hetbench::harness::plan {

/// A batch is what one set of processes runs: one repetition of all the cases that share a set-up.
struct Batch {
  std::size_t repetition = 0;
  std::vector<std::size_t> cases;  ///< These are positions in the plan.
};

/// Returns the batches of one repetition, of the cases that `wanted` accepts. Their order and that
/// of the cases differ from one repetition to the next, so that drift does not pass for an effect.
std::vector<Batch> schedule(const Catalog& catalog, const Plan& plan, std::size_t repetition,
                            const std::function<bool(std::size_t)>& wanted);

}  // namespace hetbench::harness::plan
