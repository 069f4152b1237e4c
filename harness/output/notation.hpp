#pragma once

#include <string>
#include <vector>

#include "core/multiple.hpp"

namespace hetbench::harness::output {

/// Gives the values of a column one unit and one number of decimals, so that they can be read
/// against each other.
class ColumnNotation {
 public:
  /// The middle value gets three significant digits, and the smallest at least two.
  ColumnNotation(std::vector<double> values, Unit unit);

  [[nodiscard]] const std::string& symbol() const { return multiple_.symbol; }
  [[nodiscard]] std::string digits(double value) const;

 private:
  Multiple multiple_;
  int decimals_ = 0;
};

}  // namespace hetbench::harness::output
