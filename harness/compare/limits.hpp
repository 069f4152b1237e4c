#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/compare/samples.hpp"

namespace hetbench::harness {

/// A limit held against the median of one case, or against no case if none was there to meet it.
struct LimitCheck {
  std::string origin;  ///< "FILE:LINE"
  CaseKey key;
  std::string metric;
  std::string bounds;  ///< "at most 2us"
  Unit unit = Unit::kOne;
  std::optional<double> value;
  std::string fault;  ///< Empty if the limit is met.

  /// The value as text, also in bits if the bounds are. Empty if there is none.
  [[nodiscard]] std::string measured() const;
};

/// Throws InputError for a file that is wrong, or holds no limit.
std::vector<LimitCheck> check_limits(const std::string& file, const RunSamples& run);

}  // namespace hetbench::harness
