#pragma once

#include <string>

#include <hetbench/units.hpp>

namespace hetbench {

/// Describes a multiple of a unit, such as 1e-6 and "us".
struct Multiple {
  double factor = 1;
  std::string symbol;
};

/// Returns the multiple in which format_measured() gives this value.
Multiple multiple_for(double value, Unit unit);

}  // namespace hetbench
