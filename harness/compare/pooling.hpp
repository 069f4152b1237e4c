#pragma once

#include <span>

#include "harness/compare/comparison.hpp"

namespace hetbench::harness::compare {

/// Sets `pooled` in each row whose noise other rows help to estimate. The rows of one case at many
/// places (hosts, pairs, adapters or GPUs) are pooled with each other. The remaining rows are
/// pooled across cases, and only if they have too few repetitions to be judged alone.
void pool_noise(std::span<MetricRow* const> rows, Criteria criteria);

}  // namespace hetbench::harness::compare
