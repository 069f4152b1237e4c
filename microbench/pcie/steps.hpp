#pragma once

#include <optional>

#include "microbench/curves.hpp"

namespace hetbench::microbench {

/// These are the steps in a curve of transfer time by size.
struct Steps {
  /// This is the least power of two, from 64 on, such that a transfer takes a step longer just past
  /// each multiple of it.
  std::optional<std::size_t> granularity;
  double height = 0;  ///< This is the median of those steps, as a share of the time.
  /// The curve's noise explains any relative difference between two sizes that is less than this.
  double resolution = 0;
};

/// `rates` are transfers per second by size. Returns nothing unless they cover four multiples of
/// 64, each with the size before and after it.
std::optional<Steps> find_steps(const Curve& rates);

}  // namespace hetbench::microbench
